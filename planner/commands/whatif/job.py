"""One run of a study, as a worker does it. It reads no file."""

from dataclasses import asdict, dataclass
from typing import Any

import planner
from instances.errors import InputError
from instances.formats.caveats import Caveat, caveat_fields, doubt_of, merged
from instances.formats.doubt import Figure
from instances.formats.fields import plain
from instances.formats.schema import Instance
from instances.model.names import some_of
from instances.resolve import resolve
from planner.commands.regret.replays import shuffled
from planner.commands.whatif.report import HEADROOM
from planner.policies.lookup import policy_for
from solvers import Budget, Policy

_SHARE_BESIDE_HEADROOM = 0.6  # Regret gets this share of the time, and headroom the rest.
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
    version: str


def measure(job: StudyJob) -> dict[str, Any]:
    """The run's result, as plain data that the store can save."""
    from planner.commands.regret.measure import measure_regret

    if job.version != planner.__version__:
        raise InputError(f"the worker has planner {planner.__version__}, not {job.version}")
    cloud = resolve(job.instance)
    policy = policy_for(cloud, job.policy)
    if job.seed:
        cloud = shuffled(cloud, job.seed, 0)
    budget = Budget(job.time_limit, workers=1, seed=job.seed)
    share = _SHARE_BESIDE_HEADROOM if job.headroom else 1
    report = measure_regret(cloud, [policy], budget.part(share), whole=True)
    [entry] = report.policies
    headroom, caveats = {}, list(report.caveats)
    unknown = list(entry.outcome.objectives) if report.doubt else []
    unknown_at_best = list(unknown) if doubt_of(report.caveats, _AT_BEST) else []
    if job.headroom:
        from planner.questions.headroom import measure_headroom

        for answer in measure_headroom(cloud, [{f: 1} for f in job.headroom], policy, budget):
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
    return {
        "demand": plain(sum(request.value for request in cloud.requests)),
        "objectives": {name: found.value for name, found in entry.outcome.objectives.items()},
        "status": entry.optimum.status,
        "optimum": {name: asdict(found) for name, found in entry.optimum.objectives.items()},
        "regret": {name: asdict(interval) for name, interval in entry.regret.items()},
        "refusals": [asdict(found) for found in entry.refusals],
        "headroom": headroom,
        "unknown": unknown,
        "unknown_at_best": unknown_at_best,
        **caveat_fields(merged(caveats)),
    }
