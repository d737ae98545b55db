"""Names for new guests that clash with no other, copies included."""

from collections import Counter
from collections.abc import Iterable

from instances.formats import limits
from instances.model.names import copy_names

_ROOM_FOR_SUFFIX = 10  # A long name is cut by this much, so that a number still fits.


class FreeNames:
    """Hands out names, and remembers them."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._repeats: Counter[str] = Counter()

    def take(self, wish: str, count: int | None = None) -> str:
        """The name itself if it is free, and otherwise NAME.2, NAME.3 and so on."""
        name = wish
        while not self._taken.isdisjoint(copy_names(name, count)):
            self._repeats[wish] += 1
            name = f"{wish[: limits.NAME_LENGTH - _ROOM_FOR_SUFFIX]}.{self._repeats[wish] + 1}"
        self._taken.update(copy_names(name, count))
        return name
