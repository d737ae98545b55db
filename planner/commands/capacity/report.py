"""The answers of `planner capacity`, and their JSON form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.doubt import Doubt, Figure, Range
from instances.formats.json_fields import json_fields
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from solvers import HeadroomCount, Stranded

UNKNOWN = "unknown"  # What runs out first, for a flavor that time did not reach.


@dataclass(frozen=True)
class PartHeadroom:
    """The headroom of one zone or aggregate, if it alone took the new guests."""

    name: str
    policy_fits: int
    fits: int
    bound: int | None
    policy_complete: bool


@dataclass(frozen=True)
class Headroom(WithCaveats):
    """How many more guests of one flavor fit, or how many whole sets of a mix."""

    flavor: str
    mix: Mapping[str, int]
    policy_fits: int
    fits: int
    bound: int | None
    """It holds whatever facts are missing. None if they leave no bound."""
    policy_complete: bool
    """False if the replay was cut short, so that the scheduler may place more."""
    runs_out_first: str | None
    """None if no host could take the guest even when empty, and `UNKNOWN` if time ran out."""
    hosts_stopped_by: Mapping[str, int]
    left: Mapping[str, int]
    """What is still free of each resource class asked for, after the best packing."""
    caveats: tuple[Caveat, ...]
    cloud: Cloud = field(repr=False)
    count: HeadroomCount = field(repr=False)
    stranded: tuple[Stranded, ...] | None = None
    parts: tuple[PartHeadroom, ...] = ()
    assured: Mapping[Figure, int] = field(default_factory=dict, repr=False)
    """The least that a figure in doubt can be, from the hosts that no missing fact concerns."""

    def packing(self) -> tuple[Cloud, tuple[Placement, ...]]:
        """The cloud with `fits` new guests or sets as its requests, and where they go."""
        return self.count.packing(self.cloud)

    def to_dict(self) -> dict[str, Any]:
        scheduler, best = ranges(self, self.doubt)
        status = "optimal" if best.is_exact else "feasible"
        if not best.is_exact and (Figure.BEST in self.doubt or Figure.BOUND in self.doubt):
            status = "unknown"
        fields = json_fields(self, omit={"caveats", "cloud", "count", "assured"})
        guests = map(self.cloud.request_named.__getitem__, self.mix)
        fields["on_volumes"] = [guest.name for guest in guests if guest.demand.boot_from_volume]
        known = {"policy_range": asdict(scheduler), "range": asdict(best)}
        return {"status": status, **fields, **known, "depends_on": list(self.doubt.facts)}


def ranges(answer: Headroom | PartHeadroom, doubt: Doubt) -> tuple[Range, Range]:
    """How many the scheduler really places, and how many fit at best."""
    limits = answer.bound or 0, answer.bound
    scheduler = doubt.scheduler(answer.policy_fits, *limits)
    if not answer.policy_complete:
        scheduler = Range(scheduler.low, answer.bound)
    best = doubt.best(answer.fits, *limits)
    least = answer.assured if isinstance(answer, Headroom) else {}
    return (
        replace(scheduler, low=max(scheduler.low, least.get(Figure.SCHEDULER, 0))),
        replace(best, low=max(best.low, least.get(Figure.BEST, 0))),
    )


@dataclass(frozen=True)
class CapacityReport(WithCaveats):
    """The headroom of each flavor that was asked about."""

    name: str
    policy: str
    scope: str
    basis: str
    """What the new guests come on top of."""
    answers: tuple[Headroom, ...]
    caveats: tuple[Caveat, ...]

    def to_dict(self) -> dict[str, Any]:
        answers = [answer.to_dict() for answer in self.answers]
        return {
            **(answers[0] if len(answers) == 1 else {}),
            "policy": self.policy,
            "scope": self.scope,
            "basis": self.basis,
            "flavors": answers,
            **caveat_fields(self.caveats),
        }
