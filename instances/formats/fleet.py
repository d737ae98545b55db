"""The fleet that a policy needs, as data. docs/developers/fleet.md explains the figures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from math import inf
from typing import Any, Literal

from instances.formats.caveats import Caveat
from instances.formats.json_fields import json_fields

FEWEST_ORDERS = 5  # Fewer orders than this give neither a range nor a confidence interval.


@dataclass(frozen=True)
class FleetSize:
    """The fleet of a policy, that of the best packing found, and a bound on any packing's.

    All three are the first hosts of an order, so another mix of hosts may beat the bound.
    A figure is None where no fleet was found that gives the service.
    """

    hosts: int | None
    cost: float | None
    best_hosts: int | None
    best_cost: float | None
    bound_hosts: int | None
    bound_cost: float | None


@dataclass(frozen=True)
class CurvePoint:
    """The share of a pool's requests, by their worth, that is refused on a number of hosts."""

    hosts: int
    refused: float


@dataclass(frozen=True)
class BestPoint(CurvePoint):
    """The same for the best packing found. No packing refuses less than `bound`."""

    bound: float


@dataclass(frozen=True)
class RefusalCurves:
    """Refusals against hosts, in the first order."""

    allowed: float
    policy: tuple[CurvePoint, ...]
    optimum: tuple[BestPoint, ...]


@dataclass(frozen=True)
class PoolFleet(FleetSize):
    """One pool's medians over the orders."""

    name: str
    owned_hosts: int
    service: float
    """The share of its requests, by their worth, that a fleet must serve."""
    first_refused: str | None
    """The flavor that the policy most often refuses first, on a fleet that is too small."""
    refusals: Mapping[str, int]
    """What the policy refuses on the fleet that it needs, by flavor. The greatest loss is first."""
    curves: RefusalCurves


@dataclass(frozen=True)
class FleetNeeded(FleetSize):
    """The medians over the orders. With no `runs`, time ran out and every figure is None."""

    service: float | None
    """The share of all requests that is served if each pool gets its own service."""
    measure: Literal["size", "value"]
    """What a request is worth in that share."""
    owned_hosts: int
    """The hosts in service, with which the fleets can be compared."""
    owned_cost: float
    cost_unit: str | None
    runs: tuple[FleetSize, ...]
    """The sum over the pools, for each order."""
    pools: tuple[PoolFleet, ...]
    left_out: int
    """How many guests no empty host can take. They are not part of the demand."""
    caveats: tuple[Caveat, ...]
    left_out_names: frozenset[str] = frozenset()
    """Two fleets serve the same demand only if these are equal."""
    is_todays_service: bool = False
    """Whether the first policy's replay on today's fleet set the level of service."""

    @property
    def spread(self) -> dict[str, dict[str, float | None]]:
        """The `least`, `median` and `most` of each figure over the orders."""
        ranked = {name: _ranked(getattr(run, name) for run in self.runs) for name in _NAMES}
        return {
            name: {"least": each[0], "median": getattr(self, name), "most": each[-1]}
            for name, each in ranked.items()
            if each
        }

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"caveats", "left_out_names"}) | {"spread": self.spread}


_NAMES = tuple(field.name for field in fields(FleetSize))


def medians(sizes: Sequence[FleetSize]) -> dict[str, Any]:
    """Of an even number it is the higher middle one, so that some order really has each figure."""
    return {
        name: _ranked(getattr(size, name) for size in sizes)[len(sizes) // 2] if sizes else None
        for name in _NAMES
    }


def total(sizes: Sequence[FleetSize]) -> FleetSize:
    columns: dict[str, Any] = {n: [getattr(size, n) for size in sizes] for n in _NAMES}
    sums: dict[str, Any] = {n: None if None in c else round(sum(c), 6) for n, c in columns.items()}
    return FleetSize(**sums)


def _ranked(figures: Iterable[float | None]) -> list[float | None]:
    return sorted(figures, key=lambda figure: inf if figure is None else figure)
