"""The one error that bad input raises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from os import PathLike

_MOST_NAMES_COMPARED = 20_000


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


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A '; did you mean …?' to append to a message, or nothing if no known word is near."""
    spellings = {name.casefold(): name for name in islice(known, _MOST_NAMES_COMPARED)}
    near = get_close_matches(word.casefold().strip(), spellings, n=1, cutoff=cutoff)
    return f"; did you mean {spellings[near[0]]!r}?" if near else ""


def unknown(kind: str, name: str, known: Iterable[str], place: str = "") -> InputError:
    """The error for a name that refers to nothing."""
    return InputError(f"no {kind} is named {name!r}{suggestion(name, known)}", place)
