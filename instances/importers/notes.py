"""Notes that name what they are about, one line for each kind."""

from collections import defaultdict
from collections.abc import Iterable

from instances.formats import limits
from instances.model.names import some_of


class Notes:
    def __init__(self) -> None:
        self._subjects: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def add(self, text: str, subject: str = "") -> None:
        self._subjects[text].update({subject: None} if subject else {})

    def lines(self) -> list[str]:
        return [
            f"{text}: {some_of(subjects)}" if subjects else text
            for text, subjects in self._subjects.items()
        ]


class Names:
    """Nova lets names repeat, and an instance does not."""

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
