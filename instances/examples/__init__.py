"""Small instances that ship with the package. Each one's `description` says what it shows."""

from os import PathLike
from pathlib import Path

from instances.errors import spelt_as_known

_FOLDER = Path(__file__).parent
EXAMPLE_PREFIX = "example:"


def locate(source: str | PathLike[str]) -> str | PathLike[str]:
    """The file behind `example:NAME`, or behind `-` for standard input. A Path is only a path."""
    if isinstance(source, str) and source.startswith(EXAMPLE_PREFIX):
        return example_path(source.removeprefix(EXAMPLE_PREFIX))
    return "/dev/stdin" if source == "-" else source


def example_names() -> list[str]:
    return _names(".json")


def example_path(name: str) -> Path:
    """The file of an example, named with or without `.json`."""
    return _path("example", name, ".json")


def study_names() -> list[str]:
    return _names(".yaml")


def study_path(name: str) -> Path:
    """The file of a shipped study, named with or without `.yaml`."""
    return _path("study", name, ".yaml")


def folder_names() -> list[str]:
    """The folders of saved files on which to try an importer."""
    return sorted(path.name for path in _FOLDER.glob("*-files"))


def folder_path(name: str) -> Path:
    return _FOLDER / spelt_as_known("example", name, folder_names())


def _names(suffix: str) -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob(f"*{suffix}"))


def _path(kind: str, name: str, suffix: str) -> Path:
    stem = spelt_as_known(kind, name.lower().removesuffix(suffix), _names(suffix))
    return _FOLDER / f"{stem}{suffix}"
