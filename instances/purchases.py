"""The terms of a dated plan of purchases, and the answers about what to buy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from instances.formats.json_fields import json_fields
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request

Status = Literal["optimal", "feasible", "partial", "impossible", "unknown"]
Cause = Literal["boot", "move", "failure", "reserve", "quorum"]


class Retirement(NamedTuple):
    """Hosts that are gone from this month on."""

    name: str
    hosts: frozenset[str]
    month: int


@dataclass(frozen=True)
class PlanTerms:
    """What a dated plan must keep in every month, from month 0, which is now."""

    arrivals: Sequence[Sequence[Request]]
    """The new guests of each month, up to the horizon. None of them departs."""
    every: int = 1
    """New hosts go into service only in the months that are multiples of this."""
    retirements: Sequence[Retirement] = ()
    reserve: float | None = None
    ceiling: float | None = None
    """The share of the CPUs that measured load may reach."""
    survive_failure: bool = False
    counts_owned_cost: bool = False
    """Whether a retiring host's `cost` is a yearly one, which retiring it early saves."""
    least_majority: int = 0
    """For a cluster's quorum, the nodes that are up must outnumber the others by this many."""

    @property
    def horizon(self) -> int:
        return len(self.arrivals) - 1


@dataclass(frozen=True)
class Order:
    """Hosts of one type for one zone."""

    month: int
    """The month in which they must be in service."""
    order_by: int
    type: str
    count: int
    zone: str | None
    pool: str | None = None


@dataclass(frozen=True)
class EarlyRetirement:
    """Hosts that cost less to replace before their month than to run until then."""

    name: str
    month: int


@dataclass(frozen=True)
class Shortfall:
    """The first month in which a pool lacks something that no purchase was found to give."""

    pool: str
    month: int
    cause: Cause
    """No host takes a new guest, a retired host's or a lost host's, or too little is spare."""
    flavor: str | None = None
    servers: tuple[str, ...] = ()
    """Today's servers that it concerns, if any."""
    zone: str | None = None
    reason: str | None = None
    """Why the hosts on sale do not help, if that is known."""
    left_out: int = 0
    """How many new guests the pool's plan leaves out for it."""
    delayed: int = 0
    """How many new guests wait until a host for them can be in service."""


@dataclass(frozen=True)
class Outlook:
    """A pool's scarcest resource, month by month."""

    resource: str
    demand: tuple[int, ...]
    capacity: tuple[int, ...]
    without_purchases: tuple[int, ...]


@dataclass(frozen=True)
class PoolQuote:
    """One pool's part of a dated plan."""

    name: str
    status: Status
    cost: float | None
    bound: float | None
    outlook: Outlook | None


@dataclass(frozen=True)
class Quote:
    """One purchase, its price, and how much is proven about it."""

    status: Status
    hosts: Mapping[str, int]
    """How many of each type to buy."""
    price: float | None
    bound: float | None
    """Proven: no purchase will do whose `cost` is lower."""
    placements: tuple[Placement, ...]
    homeless: tuple[str, ...]
    """Where no purchase was found: the guests that were last left without a host."""
    cloud: Cloud | None = field(repr=False, compare=False)
    """The cloud after the purchase, with the requests that `placements` places."""
    cost: float | None = None
    """The price, and the running costs up to the horizon."""
    schedule: tuple[Order, ...] = ()
    retire_early: tuple[EarlyRetirement, ...] = ()
    shortfalls: tuple[Shortfall, ...] = ()
    pools: tuple[PoolQuote, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"cloud"})
