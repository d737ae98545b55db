"""The one error that bad input raises, and the parts of its usual messages."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from os import PathLike

_MOST_NAMES_COMPARED = 20_000  # keeps the search for a near name quick


class InputError(ValueError):
    """Something is wrong with what the user gave: in which file, where, and why."""

    def __init__(self, cause: str, place: str = "", file: str | PathLike[str] = "") -> None:
        super().__init__(cause, place, str(file))
        self.cause, self.place, self.file = cause, place, str(file)

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.place, self.cause) if part)


@contextmanager
def located(place: str = "", file: str | PathLike[str] = "") -> Iterator[None]:
    """Add the enclosing place and file to an InputError raised inside."""
    try:
        yield
    except InputError as error:
        if error.file:
            raise
        path = ".".join(part for part in (place, error.place) if part)
        raise InputError(error.cause, path, file) from None


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word of which this one is most likely a misspelling, if any is near."""
    spellings = {name.casefold(): name for name in islice(known, _MOST_NAMES_COMPARED)}
    near = get_close_matches(word.casefold().strip(), spellings, n=1, cutoff=cutoff)
    return spellings[near[0]] if near else None


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A '; did you mean …?' to append to a message, or nothing if no known word is near."""
    return f"; did you mean {near!r}?" if (near := nearest(word, known, cutoff)) else ""


def unknown(kind: str, name: str, known: Iterable[str], place: str = "") -> InputError:
    """The error for a name that refers to nothing."""
    return InputError(f"no {kind} is named {name!r}{suggestion(name, known)}", place)


def spelt_as_known(kind: str, name: str, known: Collection[str], place: str = "") -> str:
    """The one of a few known names that is this one in any letter case. The error lists them."""
    for spelling in known:
        if spelling.casefold() == name.casefold():
            return spelling
    raise InputError(f"{unknown(kind, name, known).cause} (known: {', '.join(known)})", place)


def check_range(option: str, value: float | None, least: int, most: int) -> None:
    if value is not None and not least <= value <= most:
        raise InputError(f"should be from {least} to {most:,}; got {value:,}", option)
