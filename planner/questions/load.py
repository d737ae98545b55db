"""What a plan does to measured load, and how its method fares on days that it has not seen.

A trial plans on the earlier days, and is replayed on the later ones. The advice is then planned on
all days, since a plan must not overload a host on a day that is known.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from math import floor
from typing import Any, NamedTuple

from instances.errors import InputError
from instances.formats.caveats import Caveat
from instances.formats.json_fields import json_fields
from instances.formats.plan import Ceilings, MoveOutcome, Plan
from instances.model.cloud import Cloud
from instances.model.measurements import DAY, Resource, allocated
from instances.model.names import some_of
from instances.model.overload import LoadReplay, Overload
from planner.questions.shares import parse_share
from solvers import Budget, MoveLimits, Standing

TOLERATED = 0.005
"""Advice counts as safe if hosts are overloaded in no more than this share of their intervals."""

Search = Callable[[Cloud, Standing, MoveLimits, Budget], MoveOutcome]


def parse_ceilings(cpu: float | str | None, memory: float | str | None = None) -> Ceilings:
    """Each is a share such as `0.8` or `80%`, the word `none`, or None for the default."""
    given = {"cpu": cpu, "memory": memory}
    shares = {name: parse_share("a ceiling", s) for name, s in given.items() if s is not None}
    if 0 in shares.values():
        raise InputError("a ceiling must be above 0; none leaves measured load out")
    return Ceilings(**shares)


def require_load(cloud: Cloud, option: str) -> None:
    """Refuse an option that needs measured load if the cloud has none."""
    if not cloud.measured:
        lack = "no server has a day of samples" if cloud.measurements else "this instance has none"
        raise InputError(
            f"{option} needs measured load, and {lack}; "
            "attach it with `planner reshape INSTANCE --usage SOURCE -o FILE`"
        )


def ceilings_for(cloud: Cloud, cpu: float | str | None, memory: float | str | None) -> Ceilings:
    """A ceiling that the user gives is refused if there is no load to hold it against."""
    ceilings = parse_ceilings(cpu, memory)
    if cpu is not None and ceilings.cpu:
        require_load(cloud, "--ceiling")
    if ceilings.memory:
        require_load(cloud, "--memory-ceiling")
    return ceilings


@dataclass(frozen=True)
class Coverage:
    """How much of a cloud is measured."""

    servers: int
    """Those that share CPUs. A server with only pinned CPUs needs no measurement."""
    measured: int
    days: float
    later_days: float
    """The last days, which a trial holds out. It is 0 if the series is too short for one."""
    last_day: str


def coverage_of(cloud: Cloud) -> Coverage | None:
    """None unless the cloud is measured."""
    if not (found := cloud.measured):
        return None
    sharing = [server for server in cloud.servers if allocated(server, "cpu")]
    later = found.first_later and len(found.times) - found.first_later
    return Coverage(
        len(sharing),
        sum(map(found.is_measured, sharing)),
        round(found.days, 2),
        round(later * found.step / DAY, 2),
        datetime.fromtimestamp(found.times[-1], UTC).date().isoformat(),
    )


def unmeasured_caveats(cloud: Cloud, resource: Resource = "cpu") -> Iterator[Caveat]:
    """The servers that count at their full size in a cloud whose load is measured."""
    if found := cloud.measured:
        holding = (server for server in cloud.servers if allocated(server, resource))
        if names := [s.name for s in holding if not found.is_measured(s, resource)]:
            what = "CPU" if resource == "cpu" else resource
            text = f"servers with under a day of {what} samples count at their full size"
            yield Caveat(f"{text}: {some_of(names)}")
    elif cloud.measurements:
        yield Caveat("no server has a day of samples, so measured load is left out")


def later_days(cloud: Cloud, resource: Resource = "cpu") -> LoadReplay:
    """The replay of a measured cloud on the days that a trial holds out, or else on all."""
    assert cloud.measurements
    return LoadReplay(cloud, cloud.measurements.first_later, resource)


@dataclass(frozen=True)
class LoadState:
    """The CPU load of one placement of the servers, on the later days."""

    hosts: int
    """Those that run a server."""
    running: Overload
    lost_host: str | None
    """The worst loss among the busiest hosts. None if no loss was tried."""
    one_host_lost: Overload | None
    replay: LoadReplay = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"replay"})


def load_state(standing: Standing, budget: Budget) -> LoadState:
    """The scheduler restarts a lost host's guests, and knows nothing of their load."""
    replay, losses = later_days(standing.cloud), dict[str, Overload]()
    for host in replay.busiest():
        if not budget.remaining:
            losses.clear()
            break
        losses[host] = replay.after_losing([host], standing.restarts(host))
    worst = max(losses, key=lambda h: (losses[h].share, losses[h].hottest_peak), default=None)
    hosts = sum(map(bool, standing.cloud.server_indices.values()))
    return LoadState(hosts, replay.overload(), worst, losses[worst] if worst else None, replay)


class Trial(NamedTuple):
    """How a plan that saw only the earlier days fared, and the limits for the real plan."""

    state: LoadState | None
    limits: MoveLimits


def try_on_earlier_days(
    cloud: Cloud, today: Standing, limits: MoveLimits, search: Search, budget: Budget, adapt: bool
) -> Trial:
    """With `adapt`, the ceiling falls by as much as the trial's targets were overloaded."""
    measured, ceiling = cloud.measured, limits.ceilings.cpu
    if not (measured and measured.first_later and ceiling):
        return Trial(None, limits)
    budget.announce("a trial on the earlier days")
    earlier, times = replace(cloud, measurements=measured.earlier), budget.timetable(plan=9, load=1)
    outcome = search(earlier, Standing(earlier, today.policy, today.seed), limits, times["plan"])
    if not outcome.has_plan:
        return Trial(None, limits)
    state = load_state(today.after(outcome.plan), times["load"])
    level = state.replay.level({move.target for move in outcome.plan.moves}, 1 - TOLERATED)
    if adapt and level > 1:
        lower = max(1, floor(100 * ceiling / level)) / 100
        limits = replace(limits, ceilings=replace(limits.ceilings, cpu=lower))
    return Trial(state, limits)


@dataclass(frozen=True)
class LoadCheck:
    """Measured load today, after a plan, and after its trial."""

    coverage: Coverage
    ceilings: Ceilings
    before: LoadState
    after: LoadState | None
    trial: LoadState | None


def check_load(
    today: Standing, plan: Plan | None, trial: Trial, budget: Budget
) -> LoadCheck | None:
    """None unless the cloud is measured."""
    if not (coverage := coverage_of(today.cloud)):
        return None
    budget.announce("replaying the measured load")
    before = load_state(today, budget.part(0.5))
    after = (
        None if plan is None else load_state(today.after(plan), budget) if plan.moves else before
    )
    return LoadCheck(coverage, trial.limits.ceilings, before, after, trial.state)
