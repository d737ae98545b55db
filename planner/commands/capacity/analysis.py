"""The function `planner.capacity`."""

from collections.abc import Sequence

from instances.errors import InputError
from instances.formats.caveats import Caveat, merged
from instances.model.cloud import Cloud, Request
from planner.commands.capacity.measure import measure_mixes
from planner.commands.capacity.report import CapacityReport
from planner.commands.capacity.scope import divisions, hosts_outside, starting_point
from planner.mix import Mix, parse_mix
from planner.policies.lookup import PolicySpec, find_policy
from planner.run import run, start_budget
from planner.sources import InstanceSource, load
from solvers import existing_violations

LARGEST_SET = 10_000  # A mix has at most so many guests.


def capacity(
    instance: InstanceSource,
    flavors: str | Sequence[str] = (),
    *,
    mix: Mix | None = None,
    zone: str | None = None,
    aggregate: str | None = None,
    by: str | None = None,
    with_pending: bool = False,
    policy: PolicySpec = "nova",
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> CapacityReport:
    """How many more of each flavor fit, or how many whole sets of a mix."""
    budget = start_budget(time_limit, workers, seed)
    if flavors and mix is not None:
        raise InputError("give --flavor or --mix, not both")
    chosen, cloud = find_policy(policy), load(instance)
    usable, refused = _sample_guests(cloud)
    named = [flavors] if isinstance(flavors, str) else flavors
    mixes = [{name: 1} for name in dict.fromkeys(named or usable)]
    if mix is not None:
        mixes = [parse_mix(mix, [flavor.name for flavor in cloud.flavors], LARGEST_SET)]
    parts = divisions(cloud, by) if by else {}
    scope = {k: name for k, name in (("zone", zone), ("aggregate", aggregate)) if name is not None}
    closed = [host for kind, name in scope.items() for host in hosts_outside(cloud, kind, name)]
    in_demand = list(usable.values()) if len(mixes) == 1 else []

    def measure() -> CapacityReport:
        start, basis, doubts = starting_point(cloud, chosen, with_pending, budget.part(0.6))
        start, faults = start.disable_hosts(set(closed)), existing_violations(start)
        answers = measure_mixes(start, mixes, chosen, budget, parts, in_demand)
        own = (caveat for answer in answers for caveat in answer.caveats)
        return CapacityReport(
            cloud.name,
            chosen.name,
            " and ".join(f"{kind} {name}" for kind, name in scope.items()) or "the whole cloud",
            basis,
            tuple(answers),
            merged(cloud.caveats, () if named or mix else refused, doubts, own, faults),
        )

    return run(budget, measure)


def _sample_guests(cloud: Cloud) -> tuple[dict[str, Request], list[Caveat]]:
    """A guest of each flavor that can be booted, and a remark on each other flavor."""
    usable, refused = {}, []
    for name in (flavor.name for flavor in cloud.flavors):
        try:
            usable[name] = cloud.guest(name, name=f"any {name}")
        except InputError as error:
            refused.append(Caveat(f"flavor {name} is left out: {error}"))
    return usable, refused
