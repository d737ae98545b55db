"""One run of a study, as a worker does it. It reads no file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from instances.formats.caveats import Caveat, caveat_fields, doubt_of, merged
from instances.formats.doubt import Figure
from instances.formats.fields import plain
from instances.formats.json_fields import json_value
from instances.formats.schema import Instance
from instances.model.names import some_of
from instances.resolve import as_it_runs, resolve
from planner.commands.whatif.load import measure_load
from planner.commands.whatif.room import count_room, lose_each_host
from planner.commands.whatif.runs import FATAL, HEADROOM
from planner.policies.lookup import policy_for
from planner.questions.load import unmeasured_caveats
from planner.questions.regret.measure import measure_regret
from planner.questions.replay import figures_of, shuffled
from solvers import Budget, Policy

_AT_BEST = Figure.BEST, Figure.BOUND
_OF_HEADROOM = "policy_fits", "policy_complete", "fits", "bound"


@dataclass(frozen=True)
class StudyJob:
    """All that a worker needs for one run."""

    instance: Instance
    policy: Policy | str
    """A plug-in travels by name, since its functions may not pickle."""
    seed: int
    time_limit: float
    headroom: tuple[str, ...]
    on_volumes: tuple[str, ...]
    """The flavors whose servers mostly boot from a volume in the base."""
    by_room: bool
    """Whether the base has no requests, so that room and lost hosts decide."""
    with_usage: Instance | None
    """The study's base, if it has usage. Servers that became requests have their series there."""
    evicted: Mapping[str, str]
    """The server behind each request that comes from a removed host."""


def measure(job: StudyJob) -> dict[str, Any]:
    """The run's result, as plain data that the store can save."""
    cloud = resolve(job.instance)
    policy = policy_for(cloud, job.policy)
    if job.seed:
        cloud = shuffled(cloud, job.seed, 0)
    today = as_it_runs(resolve(job.with_usage)) if job.with_usage else cloud
    budget = Budget(job.time_limit, workers=1, seed=job.seed)
    times = budget.timetable(
        regret=3,
        losses=2 * job.by_room,
        headroom=2 * bool(job.headroom),
        load=5 if today.measured else 0,
    )
    report = measure_regret(cloud, [policy], times["regret"], whole=True)
    [entry] = report.policies
    headroom, caveats = {}, list(report.caveats)
    unknown = list(entry.outcome.objectives) if report.doubt else []
    unknown_at_best = list(unknown) if doubt_of(report.caveats, _AT_BEST) else []
    valid, running, spare = entry.outcome.valid_placements, cloud, dict[str, Any]()
    if job.by_room:
        running = cloud.commit(valid).with_requests(())
        spare["losses"], of_losses = lose_each_host(running, policy, times["losses"])
        spare["unplaced"] = len(cloud.requests) - len(valid) - entry.outcome.undecided
        caveats += of_losses
        if cloud.requests and (report.doubt or entry.outcome.undecided):
            # All that follows rests on where these guests are.
            figures = [FATAL, *(HEADROOM + flavor for flavor in job.headroom)]
            unknown, unknown_at_best = unknown + figures, unknown_at_best + figures
    if job.headroom:
        for answer in count_room(running, job.headroom, job.on_volumes, policy, times["headroom"]):
            headroom[answer.flavor] = {name: getattr(answer, name) for name in _OF_HEADROOM}
            caveats += answer.caveats
            unknown += [HEADROOM + answer.flavor] if answer.doubt else []
            at_best = doubt_of(answer.caveats, _AT_BEST)
            unknown_at_best += [HEADROOM + answer.flavor] if at_best else []
    if broken := entry.outcome.violations:
        text = f"placements of the policy break a rule and do not count: {len(broken):,}"
        caveats.append(Caveat(text))
    if large := entry.large_guests_refused:
        text = f"the best packing gains only by refusing large guests ({some_of(large.flavors)})"
        caveats.append(Caveat(f"{text}; `value: {large.measure}` weighs guests by their size"))
    load = measure_load(today, cloud, valid, job.evicted, policy, budget) if today.measured else {}
    return {
        "demand": plain(sum(request.value for request in cloud.requests)),
        "objectives": figures_of(entry.outcome),
        "status": entry.optimum.status,
        "optimum": json_value(entry.optimum.objectives),
        "regret": json_value(entry.regret),
        "refusals": json_value(entry.refusals),
        "headroom": headroom,
        "unknown": unknown,
        "unknown_at_best": unknown_at_best,
        **spare,
        **load,
        **caveat_fields(merged(caveats, unmeasured_caveats(today))),
    }
