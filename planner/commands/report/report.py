"""The answer of `planner report`, and its JSON form. None stands for a figure that is unknown."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.doubt import Range
from instances.formats.json_fields import json_fields
from instances.formats.plan import Saving
from planner.questions.effects import PoolState
from planner.questions.growth import PoolGrowth, RunOut
from planner.questions.load import LoadCheck
from planner.questions.ratios import PoolRatios
from planner.questions.rightsizing import Rightsizing


@dataclass(frozen=True)
class PoolResource:
    """One resource of a pool's hosts in service, in Placement's units."""

    name: str
    capacity: int
    free: int
    usable: Range
    """What new guests take of it, if each host is filled with the flavor that takes the most."""


@dataclass(frozen=True)
class ReportedMove:
    """One move of a plan."""

    server: str
    source: str
    target: str
    downtime: bool
    project: str = ""
    downtime_reason: str = ""


@dataclass(frozen=True)
class Remedy:
    """The fewest moves found after which one guest of a flavor fits."""

    status: str
    """As for `planner moves --fit`."""
    moves: tuple[ReportedMove, ...] = ()
    bound: float | None = None


@dataclass(frozen=True)
class FlavorRoom:
    """How many more guests of a flavor fit, if it alone is booted."""

    name: str
    scheduler: Range
    best: Range
    remedy: Remedy | None = None

    @property
    def cannot_boot(self) -> bool:
        return self.scheduler.high == 0


@dataclass(frozen=True)
class UnsurvivedLoss:
    """A host whose loss is not survived, and how many of its guests find no home."""

    host: str
    guests: int
    scheduler: int
    best: int
    bound: int


@dataclass(frozen=True)
class Survival:
    """What the loss of any one of a pool's hosts does under the scheduler."""

    losses: tuple[UnsurvivedLoss, ...]
    undecided: int
    """The hosts that were not tried, or whose loss rests on a missing fact."""

    @property
    def survives(self) -> bool | None:
        return False if self.losses else None if self.undecided else True

    def to_dict(self) -> dict[str, Any]:
        return {"survives": self.survives, **json_fields(self)}


@dataclass(frozen=True)
class AuditError:
    """A finding of the audit whose severity is `error`."""

    code: str
    subject: str
    message: str


@dataclass(frozen=True)
class PoolReport:
    """One pool as it runs today, and its part in the plan that switches hosts off."""

    name: str
    hosts: int
    out_of_service: int
    servers: int
    cost: float
    """That of its hosts that are in service or hold a server."""
    resources: tuple[PoolResource, ...]
    flavors: tuple[FlavorRoom, ...]
    survival: Survival
    runs_out: RunOut | None
    """With a forecast, the early end of the range."""
    errors: tuple[AuditError, ...]
    switch_off: tuple[str, ...]
    cost_freed: float
    survival_after: Survival
    """The same as `survival`, once the plan is carried out."""
    outside_ha: tuple[str, ...] = ()
    """The guests of a Proxmox cluster that HA does not restart. No loss counts them."""
    before: PoolState | None = None
    after: PoolState | None = None
    growth: PoolGrowth | None = None
    """What the history says, if no growth was given."""
    reserve: float | None = None
    """The share that the plan keeps free here."""

    @property
    def blocked(self) -> list[FlavorRoom]:
        return [flavor for flavor in self.flavors if flavor.cannot_boot]


@dataclass(frozen=True)
class Reclaimed:
    """The plan that switches hosts off, over all pools."""

    hosts: int
    cost_freed: float
    most_cost_freed: float | None
    """Proven: no plan on the same terms frees more."""
    keeps_spare: bool | None
    """Whether N+1 holds afterwards, in every pool."""
    moves: tuple[ReportedMove, ...]
    curve: tuple[Saving, ...]
    reserve: float | None
    months: int | None
    """The months of growth for which it keeps room."""
    stopped_guests: tuple[ReportedMove, ...]
    """The stopped guests and templates that must leave too."""
    with_downtime: Saving | None
    by_allocations: float | None
    """A bound on the cost that `--reserve none` frees."""
    limited_by_quorum: bool


@dataclass(frozen=True)
class FigureChange:
    """A figure that differs from the earlier report's. None is a figure that a report lacks."""

    figure: str
    pool: str | None
    subject: str | None
    """The resource or the flavor."""
    before: float | None
    now: float | None


@dataclass(frozen=True)
class Alert:
    """A flavor that can no longer boot, or a host whose loss is no longer survived."""

    kind: Literal["blocked_flavor", "fatal_loss"]
    pool: str
    name: str


@dataclass(frozen=True)
class Comparison:
    """What changed since an earlier report."""

    date: str
    alerts: tuple[Alert, ...]
    changes: tuple[FigureChange, ...]


@dataclass(frozen=True)
class CloudReport(WithCaveats):
    """What a running cloud wastes, and where it is at risk."""

    name: str
    date: str
    policy: str
    cost_unit: str | None
    growth: float | None
    reclaim: Reclaimed | None
    pools: tuple[PoolReport, ...]
    errors: tuple[AuditError, ...]
    """Those that belong to no pool."""
    unfinished: Mapping[str, str]
    """Each part that ran out of time, with a sentence on what it lacks."""
    caveats: tuple[Caveat, ...] = ()
    load: LoadCheck | None = None
    ratios: tuple[PoolRatios, ...] | None = None
    """For each pool whose load is measured. None if no load is."""
    rightsizing: Rightsizing | None = None
    since: Comparison | None = None
    anonymized: bool = False
    is_cluster: bool = False
    horizon: int | None = None
    """For how many months the growth was followed."""
    time: float = field(default_factory=time.time, compare=False)
    """When it was made, in Unix seconds."""

    def to_dict(self) -> dict[str, Any]:
        fields = json_fields(self, omit={"caveats", "is_cluster", "horizon", "time"})
        return fields | caveat_fields(self.caveats)
