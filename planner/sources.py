"""The short names that may stand for a file."""

from os import PathLike

EXAMPLE_PREFIX = "example:"


def locate(source: str | PathLike[str]) -> str | PathLike[str]:
    """The file behind `example:NAME`, or behind `-` for standard input. A Path is only a path."""
    if isinstance(source, str) and source.startswith(EXAMPLE_PREFIX):
        from instances.examples import example_path

        return example_path(source.removeprefix(EXAMPLE_PREFIX))
    return "/dev/stdin" if source == "-" else source
