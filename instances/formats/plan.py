"""A plan of moves with its JSON form, and what a search for one answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from instances.formats.caveats import Caveat
from instances.formats.json_fields import json_fields
from instances.formats.result import Objective, Placement


@dataclass(frozen=True, slots=True)
class Move:
    """One server goes to another host. It holds its source until it has arrived."""

    source: str
    placement: Placement
    """Where it lands. Its `request` is the server's name."""
    downtime: bool = False
    downtime_reason: str = ""

    @property
    def server(self) -> str:
        return self.placement.request

    @property
    def target(self) -> str:
        return self.placement.host

    def to_dict(self) -> dict[str, Any]:
        held = {k: v for k, v in self.placement.to_dict().items() if k not in ("request", "host")}
        ends = {"server": self.server, "from": self.source, "to": self.target}
        reason = self.downtime_reason or None
        return ends | held | {"downtime": self.downtime, "downtime_reason": reason}


@dataclass(frozen=True, slots=True)
class Wave:
    """Hosts that are upgraded together, once some of the plan's moves have drained them."""

    hosts: tuple[str, ...]
    moves: range
    """The positions of the moves that come after the previous wave and before this one."""
    stopped: tuple[str, ...] = ()
    """The servers that are left on these hosts. They keep holding their resources."""

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self) | {"moves": [self.moves.start, self.moves.stop]}


@dataclass(frozen=True)
class Ceilings:
    """The shares of a host that its guests' measured use may reach. None sets no limit."""

    cpu: float | None = 0.85
    memory: float | None = None


@dataclass(frozen=True)
class Plan:
    """Moves in order, and what holds after the last one."""

    moves: tuple[Move, ...] = ()
    emptied: tuple[str, ...] = ()
    """The hosts on which no server is left."""
    flavor: str | None = None
    placements: tuple[Placement, ...] = ()
    """Where new guests of that flavor then fit."""
    max_fill: float = 1
    """No arrival takes its host's CPUs or memory past this share of their capacity."""
    waves: tuple[Wave, ...] = ()
    """In a plan for an upgrade, every host is in one of these."""
    wave_size: int | None = None
    """The most hosts that a wave may have."""
    boot_from_volume: bool = False
    """Whether the new guests have a root volume."""
    switches_off: bool = False
    """Whether the emptied hosts are then switched off, and so no longer vote."""
    stopped_guests: tuple[Move, ...] = ()
    """The moves of the stopped guests and templates that are on the emptied hosts."""
    ceilings: Ceilings = Ceilings()
    """Where load is measured, no arrival takes its host past these in any interval."""
    relieved: tuple[str, ...] = ()
    """The hosts that end under the ceilings in every interval."""

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit=["switches_off"])


@dataclass(frozen=True)
class Saving:
    """A plan that was found on the way: what it moves, and the hosts and cost that it frees."""

    moves: int
    memory_mb: int
    hosts_freed: int
    cost_freed: float


@dataclass(frozen=True)
class HotHost:
    """A host whose load is over a ceiling today, and what a plan makes of it."""

    host: str
    verdict: Literal["relieved", "hot", "unknown"]
    """It is `unknown` if only servers that count at their full size keep it over the ceiling."""
    resource: Literal["cpu", "memory"]
    peak: float
    """The highest load of its measured servers today, as a share of what it has."""
    peak_after: float
    reason: str
    """Why it is not relieved."""


@dataclass(frozen=True)
class MoveOutcome:
    """Without a plan, the status is `impossible` if that is proven, and `unknown` otherwise.

    The same holds for a plan that relieves only some of the hot hosts.
    """

    status: Literal["optimal", "feasible", "impossible", "unknown"]
    objectives: Mapping[str, Objective]
    """In rank order. `moves` and `memory_mb` count a parked server twice."""
    plan: Plan = field(default_factory=Plan)
    reason: str = ""
    """Why there is no plan."""
    caveats: tuple[Caveat, ...] = ()
    largest_safe_wave: Objective | None = None
    curve: tuple[Saving, ...] = ()
    """After `reclaim`: the most cost found to be freed, as more moves are allowed."""
    cut_short: bool = False
    """Whether time ran out in the midst of the search, so that more of it may find far more."""
    staying: Mapping[str, str] = field(default_factory=dict)
    """The guests that cannot leave the hosts to be emptied or drained, each with the reason."""
    hot_hosts: tuple[HotHost, ...] = ()

    @property
    def has_plan(self) -> bool:
        return self.objectives["moves"].value is not None
