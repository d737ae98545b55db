"""An importer's notes on what it could not carry over, and the names that it hands out."""

from collections import defaultdict
from collections.abc import Iterable

from instances.formats import limits
from instances.model.names import some_of


def note_on(text: str, subjects: Iterable[str]) -> list[str]:
    """A note that names a few of its subjects, or no note if there is no subject."""
    found = dict.fromkeys(subjects)
    return [f"{text}: {some_of(found)}"] if found else []


class Notes:
    """Gathers notes, and gives one line for all that have the same text."""

    def __init__(self) -> None:
        self._subjects: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, text: str, subject: str) -> None:
        self._subjects[text].append(subject)

    def lines(self) -> list[str]:
        return [line for text, named in self._subjects.items() for line in note_on(text, named)]


class UniqueNames:
    """Hands out distinct names, since Nova lets names repeat and an instance does not."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._last: dict[str, int] = {}

    def unique(self, name: str, tag: str = "") -> str:
        found = name[: limits.NAME_LENGTH]
        stem = f"{name[: limits.NAME_LENGTH - 50]}-{tag[:36]}".strip("-")
        if not found or found in self._taken:
            found = stem
        while not found or found in self._taken:
            self._last[stem] = self._last.get(stem, 1) + 1
            found = f"{stem}-{self._last[stem]}"
        self._taken.add(found)
        return found
