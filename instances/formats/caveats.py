"""Caveats: what a reader must know before trusting an answer, and which figures it affects."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any


class Figure(StrEnum):
    """The three kinds of figure that answers hold."""

    SCHEDULER = "scheduler"
    """What a policy does in a replay."""
    BEST = "best"
    """The best packing found."""
    BOUND = "bound"
    """The proven limit on any packing."""


EVERY_FIGURE = tuple(Figure)
# A rule that is left out may forbid a packing, but it cannot allow a better one than the bound.
PACKINGS = Figure.SCHEDULER, Figure.BEST
REPLAY = (Figure.SCHEDULER,)


@dataclass(frozen=True, slots=True)
class Caveat:
    """One warning that travels with an answer."""

    text: str
    bears_on: tuple[Figure, ...] = ()
    """The figures that may be wrong because of it. A mere remark bears on none."""
    not_modelled: str = ""
    """The short name of the rule or fact that is left out, if that is the cause."""
    flavors: tuple[str, ...] = ()
    """The flavors whose figures it affects. Empty stands for all of them."""

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> "Caveat":
        figures = tuple(map(Figure, entry["bears_on"]))
        return cls(entry["text"], figures, entry["not_modelled"] or "", tuple(entry["flavors"]))

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "bears_on": [figure.value for figure in self.bears_on],
            "not_modelled": self.not_modelled or None,
            "flavors": list(self.flavors),
        }


def merged(*sources: Iterable[Caveat]) -> tuple[Caveat, ...]:
    """The caveats in order. Those that say the same become one, which bears on all they did."""
    found: dict[tuple[str, str], Caveat] = {}
    for caveat in (caveat for source in sources for caveat in source):
        first = found.setdefault(key := (caveat.text, caveat.not_modelled), caveat)
        figures = tuple(f for f in Figure if f in (*first.bears_on, *caveat.bears_on))
        flavors = (*first.flavors, *caveat.flavors) if first.flavors and caveat.flavors else ()
        found[key] = replace(first, bears_on=figures, flavors=tuple(dict.fromkeys(flavors)))
    return tuple(found.values())


def texts(caveats: Iterable[Caveat]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(caveat.text for caveat in caveats))


def omissions(caveats: Iterable[Caveat]) -> tuple[str, ...]:
    """The names of what is not modelled."""
    return tuple(dict.fromkeys(caveat.not_modelled for caveat in caveats if caveat.not_modelled))


def caveat_fields(caveats: tuple[Caveat, ...]) -> dict[str, Any]:
    """The keys with which every answer's JSON ends."""
    return {
        "warnings": list(texts(caveats)),
        "not_modelled": list(omissions(caveats)),
        "caveats": [caveat.to_dict() for caveat in caveats],
    }


class WithCaveats:
    """The base of an answer that has the field `caveats`. It adds two plain views of them."""

    caveats: tuple[Caveat, ...]

    @property
    def warnings(self) -> tuple[str, ...]:
        return texts(self.caveats)

    @property
    def not_modelled(self) -> tuple[str, ...]:
        return omissions(self.caveats)
