"""Small instances that ship with the package. Each one's `description` says what it shows."""

from pathlib import Path

from instances.errors import InputError, unknown

_FOLDER = Path(__file__).parent


def example_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.json"))


def example_path(name: str) -> Path:
    """The file of an example, named with or without `.json`."""
    stem, known = name.lower().removesuffix(".json"), example_names()
    if stem not in known:
        raise InputError(f"{unknown('example', name, known).cause} (known: {', '.join(known)})")
    return _FOLDER / f"{stem}.json"


def study_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def study_path(name: str) -> Path:
    """The file of a shipped study, named with or without `.yaml`."""
    stem, known = name.lower().removesuffix(".yaml"), study_names()
    if stem not in known:
        raise InputError(f"{unknown('study', name, known).cause} (known: {', '.join(known)})")
    return _FOLDER / f"{stem}.yaml"
