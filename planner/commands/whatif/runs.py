"""One run of a study, and the figures in its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, texts
from instances.formats.result import Interval
from instances.model.overload import Overload
from instances.studies.sweeps import Point, point_label

SIDES = ("policy", "optimum")
HEADROOM = "headroom:"
FATAL = "fatal_losses"
STAGES = ("placed", "filled")
"""Load is replayed after the requests are placed, and again once the room is filled."""


@dataclass(frozen=True)
class Run(WithCaveats):
    """One scenario at one point of its sweep, with one seed."""

    scenario: str
    point: Point
    seed: int
    policy: str
    displaced: float
    """The value of the servers that lost their host, and count as requests."""
    notes: tuple[str, ...]
    result: Mapping[str, Any] | None = None
    error: str | None = None
    reused: bool = False
    new_faults: tuple[Caveat, ...] = ()
    """What the running servers break only after the change. The notes tell of these."""
    misplaced: Mapping[str, str] = field(default_factory=dict)
    """Each running server that the changed aggregates would refuse on its host, and why."""
    removed_hosts: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.scenario} ({point_label(self.point)})" if self.point else self.scenario

    @property
    def status(self) -> str:
        """The status of its best packing, or `failed`, or `not_run`."""
        return self.result["status"] if self.result else "failed" if self.error else "not_run"

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:  # type: ignore[override]
        saved = map(Caveat.from_dict, self.result["caveats"] if self.result else ())
        noted = texts(self.new_faults)
        return (*map(Caveat, self.notes), *(c for c in saved if c.text not in noted))

    @property
    def load(self) -> Mapping[str, Any]:
        """It is empty unless the base is measured."""
        return self.result.get("load", {}) if self.result else {}

    @property
    def losses(self) -> Mapping[str, Any]:
        """What the loss of each host does. It is empty if the base has requests."""
        return self.result.get("losses", {}) if self.result else {}

    @property
    def unplaced(self) -> int:
        """How many of the guests that it adds or displaces are refused, if the base has none."""
        return self.result.get("unplaced", 0) if self.result else 0

    @property
    def flavors(self) -> list[str]:
        """The flavors whose room was counted."""
        return list(self.result["headroom"]) if self.result else []

    def room(self, flavor: str, side: str = "policy") -> Interval | None:
        """None if it depends on a missing fact."""
        name = HEADROOM + flavor
        return self.figures(side)[name] if self.settled(side, name) else None

    def overload(self, stage: str, when: str = "running") -> Overload | None:
        """None if it is unknown. `when` is `running` or `one_host_lost`."""
        state = self.load.get(stage)
        return Overload(**state[when]) if state and state[when] else None

    def overloaded(self, stage: str) -> float:
        """The share of time that hosts are known to be overloaded."""
        return overload.share if (overload := self.overload(stage)) else 0

    def unknown_on(self, side: str) -> Sequence[str]:
        """The names of the figures that depend on a missing fact.

        A fact that only the scheduler reads, such as a weigher's, leaves the optimum known.
        """
        key = "unknown" if side == "policy" else "unknown_at_best"
        return self.result[key] if self.result else ()

    def figures(self, side: str) -> dict[str, Interval]:
        """Each lies between what was found and its bound. A finished replay's figures are exact."""
        if self.result is None:
            return {}
        result, ends = self.result, {}
        for name, value in result["objectives"].items():
            ends[name] = [value] if side == "policy" else list(result["optimum"][name].values())
        for flavor, counts in result["headroom"].items():
            found = counts["policy_fits" if side == "policy" else "fits"]
            complete = side == "policy" and counts["policy_complete"]
            ends[HEADROOM + flavor] = [found, found if complete else counts["bound"] or found]
        if self.losses:
            fatal = len(self.losses[side]["fatal"])
            ends[FATAL] = [fatal, fatal + len(self.losses[side]["open"])]
        return {name: Interval(min(pair), max(pair)) for name, pair in ends.items()}

    def settled(self, side: str, name: str) -> bool:
        """Whether the figure's interval holds. For an objective, higher ones must be proven."""
        figures = self.figures(side)
        if name not in figures or name in self.unknown_on(side):
            return False
        alone = name == FATAL or name.startswith(HEADROOM)
        above = [] if alone else list(figures)[: list(figures).index(name)]
        return all(figures[other].low == figures[other].high for other in above)
