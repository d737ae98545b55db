"""What `explain` answers. docs/operators/explain.md describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from instances.formats.caveats import REPLAY, Caveat, WithCaveats, caveat_fields
from instances.formats.json_fields import json_fields
from instances.formats.plan import Move
from instances.formats.result import Placement, Rejection
from instances.nova.commands import Command
from solvers import Attempt, Blocker, Weighing


@dataclass(frozen=True)
class FunnelStage:
    """How many hosts there were before one stage, and how many it left."""

    stage: str
    before: int
    left: int


@dataclass(frozen=True)
class LikeHosts:
    """Hosts that have the same blockers."""

    hosts: tuple[str, ...]
    blockers: tuple[Blocker, ...]


@dataclass(frozen=True)
class Cause:
    """One kind of blocker, with the hosts on which it stops the guest."""

    stage: str
    kind: str
    subject: str
    summary: str
    hosts: int
    only: int
    """The number of hosts on which nothing else is in the way."""
    groups: tuple[LikeHosts, ...]
    """The nearest to fitting comes first."""


@dataclass(frozen=True)
class Fix:
    """A change after which more guests land in a replay."""

    kind: str
    summary: str
    placed: int
    """How many of the `wanted` guests land in the replay with the fix."""
    wanted: int
    host: str
    """Where the last of them lands."""
    commands: tuple[Command, ...] = ()
    moves: tuple[Move, ...] = ()
    """The moves of running servers that it takes, in order."""


@dataclass(frozen=True)
class RankedHost:
    """One host's weight, weigher by weigher."""

    host: str
    rank: int
    weight: float
    weighers: Mapping[str, Weighing]
    lost_by: str | None
    """The weigher that costs it the most against the best host; None if it is as good."""


@dataclass(frozen=True)
class HostChoice:
    """Why a guest lands where it does."""

    summary: str
    decided_by: str | None
    """None where no weigher did: one host was left, or the best are tied."""
    hosts: tuple[RankedHost, ...]


@dataclass(frozen=True)
class BatchConflict:
    """Whether any packing takes the whole batch, and if none does, the requests that conflict."""

    summary: str
    requests: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    proven: bool = False
    minimal: bool = False


@dataclass(frozen=True)
class LogEntry:
    """What a log says of one request."""

    request_id: str | None
    stage: str | None
    summary: str
    funnel: tuple[FunnelStage, ...] = ()
    details: tuple[str, ...] = ()
    disagreements: tuple[str, ...] = ()
    compared: bool = False
    """Whether it was compared with a snapshot."""
    operation: str | None = None
    causes: tuple[Cause, ...] = ()
    """The reasons that the log gives. One that is about the whole request has no hosts."""
    unknown_lines: tuple[str, ...] = ()
    """Messages that look like refusals and are not known."""


@dataclass(frozen=True)
class Explanation(WithCaveats):
    """Why guests land where they do, or find no host."""

    summary: str
    fits: bool | None
    """None if only a log was read, if time ran out before a refusal, or if a fact is missing."""
    release: str
    policy: str | None = None
    asked: int = 0
    placed: int = 0
    request: str | None = None
    """The guest that the rest is about: the first to be refused, or else the first."""
    flavor: str | None = None
    needs: str = ""
    stage: str | None = None
    reason: str | None = None
    funnel: tuple[FunnelStage, ...] = ()
    main_cause: str | None = None
    closest: LikeHosts | None = None
    causes: tuple[Cause, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    fixes: tuple[Fix, ...] = ()
    fixes_cut_short: bool = False
    """Time ran out, so there may be other fixes, or smaller ones."""
    cannot_help: tuple[str, ...] = ()
    choice: HostChoice | None = None
    conflict: BatchConflict | None = None
    placements: tuple[Placement, ...] = ()
    rejected: tuple[Rejection, ...] = ()
    log: tuple[LogEntry, ...] = ()
    commands: tuple[Command, ...] = ()
    undecided: int = 0
    """How many of the guests the replay did not reach in time."""
    caveats: tuple[Caveat, ...] = ()

    figure_kinds = REPLAY
    operation: str | None = None
    """`boot`, `migration`, `evacuation` or `resize`. From a log alone, what its lines show."""
    source: str | None = None
    """The host of the server that moves."""
    resources: Mapping[str, int] = field(default_factory=dict)
    """What the guest asks of Placement."""
    settings: tuple[str, ...] = ()
    """The settings that cause a shortfall."""

    def noting(self, *notes: str) -> "Explanation":
        """The same answer, with these remarks before its caveats."""
        return replace(self, caveats=(*map(Caveat, notes), *self.caveats))

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self) | caveat_fields(self.caveats, self.doubt)
