"""Caveats: what a reader must know before trusting an answer, and which figures it affects."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from instances.formats.doubt import Doubt
from instances.formats.doubt import Figure as Figure
from instances.formats.json_fields import json_fields, json_value

EVERY_FIGURE = tuple(Figure)
# A rule that is left out may forbid a packing, but it cannot allow a better one than the bound.
PACKINGS = Figure.SCHEDULER, Figure.BEST
# Capacity that is left out may beat the bound, but it leaves every packing valid.
BOUNDS = Figure.SCHEDULER, Figure.BOUND
REPLAY = (Figure.SCHEDULER,)
HINTS = "hints"
"""Among the `needs` of a note, it says that the guests it concerns have scheduler hints."""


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
    hosts: tuple[str, ...] = ()
    """The hosts that it is about. Empty stands for all of them."""
    needs: tuple[str, ...] = ()
    """It affects only guests that need one of these: `cells`, say, or a resource class.

    With neither `needs` nor `flavors`, a caveat on the bound puts even the inventories in doubt.
    """
    aside: bool = False
    """Whether it is known to change nothing in this answer."""

    @property
    def is_missing_fact(self) -> bool:
        """Whether its figures are unknown. Those that time cut short say so themselves."""
        return bool(self.not_modelled and self.bears_on)

    def set_aside(self) -> "Caveat":
        return replace(self, bears_on=(), aside=True)

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> "Caveat":
        scopes = {key: tuple(entry[key]) for key in ("flavors", "hosts", "needs")}
        figures, fact = tuple(map(Figure, entry["bears_on"])), entry["not_modelled"] or ""
        return cls(entry["text"], figures, fact, aside=entry["aside"], **scopes)

    def to_dict(self) -> dict[str, Any]:
        figures = [figure.value for figure in self.bears_on]
        return json_fields(self) | {"bears_on": figures, "not_modelled": self.not_modelled or None}


def merged(*sources: Iterable[Caveat]) -> tuple[Caveat, ...]:
    """The caveats in order. Those that say the same become one, which bears on all they did."""
    found: dict[tuple[str, str], Caveat] = {}
    for caveat in (caveat for source in sources for caveat in source):
        first = found.setdefault(key := (caveat.text, caveat.not_modelled), caveat)
        if first.aside != caveat.aside:
            found[key] = caveat if first.aside else first
            continue
        figures = tuple(f for f in Figure if f in (*first.bears_on, *caveat.bears_on))
        flavors = (*first.flavors, *caveat.flavors) if first.flavors and caveat.flavors else ()
        hosts = first.hosts if first.hosts == caveat.hosts else ()
        needs = first.needs if first.needs == caveat.needs else ()
        flavors = tuple(dict.fromkeys(flavors))
        found[key] = replace(first, bears_on=figures, flavors=flavors, hosts=hosts, needs=needs)
    return tuple(found.values())


def doubt_of(caveats: Iterable[Caveat], figures: Iterable[Figure] = EVERY_FIGURE) -> Doubt:
    """What the missing facts among these caveats leave unknown of an answer with these figures."""
    held = set(figures)
    return Doubt.of((caveat.not_modelled, held.intersection(caveat.bears_on)) for caveat in caveats)


def texts(caveats: Iterable[Caveat]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(caveat.text for caveat in caveats))


def omissions(caveats: Iterable[Caveat]) -> tuple[str, ...]:
    """The names of what is not modelled, unless that changes nothing."""
    return tuple(dict.fromkeys(c.not_modelled for c in caveats if c.not_modelled and not c.aside))


def caveat_fields(caveats: tuple[Caveat, ...], doubt: Doubt | None = None) -> dict[str, Any]:
    """The keys with which every answer's JSON ends."""
    unknown = doubt_of(caveats) if doubt is None else doubt
    return {
        "in_doubt": [figure.value for figure in unknown.figures],
        "warnings": list(texts(caveats)),
        "not_modelled": list(omissions(caveats)),
        "caveats": json_value(caveats),
    }


class WithCaveats:
    """The base of an answer that has the field `caveats`. It adds plain views of them."""

    caveats: tuple[Caveat, ...]
    figure_kinds: ClassVar[tuple[Figure, ...]] = EVERY_FIGURE
    """The kinds of figure that such an answer holds."""

    @property
    def doubt(self) -> Doubt:
        """What missing facts leave unknown. If anything, the headline says so, and it exits 3."""
        return doubt_of(self.caveats, self.figure_kinds)

    @property
    def warnings(self) -> tuple[str, ...]:
        return texts(self.caveats)

    @property
    def not_modelled(self) -> tuple[str, ...]:
        return omissions(self.caveats)
