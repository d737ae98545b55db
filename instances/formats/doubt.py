"""What is left of a figure when a missing fact bears on it. Every command asks this module."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum


class Figure(StrEnum):
    """The three kinds of figure that answers hold."""

    SCHEDULER = "scheduler"
    """What a policy does in a replay."""
    BEST = "best"
    """The best packing found."""
    BOUND = "bound"
    """The proven limit on any packing."""


@dataclass(frozen=True, slots=True)
class Range:
    """Where a figure lies, whatever the missing facts are."""

    low: float
    high: float | None
    """None if nothing that is known limits it."""

    @property
    def is_exact(self) -> bool:
        return self.low == self.high


@dataclass(frozen=True, slots=True)
class Doubt:
    """The figures that missing facts bear on. It is false if there are none.

    A restriction that is left out may forbid a packing, and leaves the bound valid. Capacity that
    is left out may beat the bound, and leaves a packing valid. Either may change a replay.
    """

    figures: tuple[Figure, ...] = ()
    facts: tuple[str, ...] = ()
    """The short names of what is missing."""

    @classmethod
    def of(cls, missing: Iterable[tuple[str, Collection[Figure]]]) -> "Doubt":
        """From each fact's name and the figures that it bears on."""
        found = [(fact, figures) for fact, figures in missing if fact and figures]
        figures = tuple(f for f in Figure if any(f in own for _, own in found))
        return cls(figures, tuple(dict.fromkeys(fact for fact, _ in found)))

    def __bool__(self) -> bool:
        return bool(self.figures)

    def __contains__(self, figure: Figure) -> bool:
        return figure in self.figures

    def best(self, found: float, bound: float, ceiling: float | None = None) -> Range:
        """How much fits at best. The `ceiling` is a bound that needs none of the missing facts."""
        return Range(0 if Figure.BEST in self else found, self.bound(bound, ceiling))

    def scheduler(self, replayed: float, bound: float, ceiling: float | None = None) -> Range:
        """How much a scheduler admits."""
        if Figure.SCHEDULER in self:
            return Range(0, self.bound(bound, ceiling))
        return Range(replayed, replayed)

    def bound(self, bound: float, ceiling: float | None = None) -> float | None:
        return ceiling if Figure.BOUND in self else bound

    def fits_at_best(self, fits: bool | None) -> bool | None:
        """Whether everything fits. A yes rests on a packing, and a no on a bound."""
        return None if (Figure.BEST if fits else Figure.BOUND) in self else fits

    def fits_by_scheduler(self, fits: bool | None, at_best: bool | None = None) -> bool | None:
        """Whether a scheduler places everything. None does where no packing can."""
        if Figure.SCHEDULER not in self:
            return fits
        return False if self.fits_at_best(at_best) is False else None
