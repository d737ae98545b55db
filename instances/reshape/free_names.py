"""Names for new requests that clash with no other, copies included."""

from collections import Counter
from collections.abc import Iterable

from instances.formats import limits
from instances.formats.schema import GuestSpec
from instances.model.names import copy_names

_ROOM_FOR_SUFFIX = 10


class FreeNames:
    def __init__(self, guests: Iterable[GuestSpec]) -> None:
        self._taken = {name for guest in guests for name in copy_names(guest.name, guest.count)}
        self._repeats: Counter[str] = Counter()

    def take(self, wish: str, count: int | None) -> str:
        """The name itself if it is free, and otherwise NAME.2, NAME.3 and so on."""
        name = wish
        while not self._taken.isdisjoint(copy_names(name, count)):
            self._repeats[wish] += 1
            name = f"{wish[: limits.NAME_LENGTH - _ROOM_FOR_SUFFIX]}.{self._repeats[wish] + 1}"
        self._taken.update(copy_names(name, count))
        return name
