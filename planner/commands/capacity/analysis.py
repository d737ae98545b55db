"""The function `planner.capacity`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from instances.errors import InputError, unknown
from instances.formats.caveats import EVERY_FIGURE, Caveat, merged
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.model.relevance import judge_caveats
from planner.boot_options import BootOptions, ImageProperties, Ports
from planner.commands.capacity.report import CapacityReport
from planner.mix import Mix, parse_mix
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.headroom import measure_headroom
from planner.report.words import counted
from planner.run import listed, run, start_budget
from planner.sources import InstanceSource, load, load_running
from solvers import Budget, Policy, admit_by_policy, existing_violations

LARGEST_SET = 10_000  # A mix has at most this many guests.


def capacity(
    instance: InstanceSource,
    flavors: str | Sequence[str] = (),
    *,
    mix: Mix | None = None,
    zone: str | None = None,
    aggregate: str | None = None,
    by: str | None = None,
    with_pending: bool = False,
    boot_from_volume: bool | None = None,
    image_properties: ImageProperties | None = None,
    ports: Ports = (),
    policy: PolicySpec | None = None,
    release: str | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> CapacityReport:
    """How many more of each flavor fit, or how many whole sets of a mix."""
    budget = start_budget(time_limit, workers, seed)
    if flavors and mix is not None:
        raise InputError("give --flavor or --mix, not both")
    cloud = (load if with_pending else load_running)(instance)
    chosen = policy_for(cloud, policy, release)
    boot = BootOptions.parse(boot_from_volume, image_properties, ports)
    usable, refused = cloud.try_flavors(**boot.fields)
    named = listed(flavors)
    mixes = [{name: 1} for name in dict.fromkeys(named or usable)]
    if mix is not None:
        mixes = [parse_mix(mix, [flavor.name for flavor in cloud.flavors], LARGEST_SET)]
    parts = _divisions(cloud, by) if by else {}
    scope = {k: name for k, name in (("zone", zone), ("aggregate", aggregate)) if name is not None}
    closed: set[str] = set()
    for kind, name in scope.items():
        if name not in (known := _divisions(cloud, kind)):
            raise unknown(kind, name, known)
        closed |= cloud.host_index.keys() - {cloud.hosts[index].name for index in known[name]}
    in_demand = (
        [replace(g, name=f"any {g.name}") for g in usable.values()] if len(mixes) == 1 else []
    )

    def measure() -> CapacityReport:
        start, basis, inherited = _starting_point(cloud, chosen, with_pending, budget.part(0.6))
        faults = existing_violations(start)
        start = start.disable_hosts(closed) if closed else start
        answers = measure_headroom(start, mixes, chosen, budget, parts, in_demand, boot, inherited)
        own = (caveat for answer in answers for caveat in answer.caveats)
        unasked = judge_caveats(cloud.with_requests(()), cloud.caveats)
        return CapacityReport(
            cloud.name,
            chosen.name,
            " and ".join(f"{kind} {name}" for kind, name in scope.items()) or "the whole cloud",
            f"{basis} Each new guest has {boot}." if boot else basis,
            tuple(answers),
            merged(unasked, () if named or mix else _left_out(refused), own, faults),
        )

    return run(budget, measure)


def _left_out(refused: Mapping[str, InputError]) -> Iterator[Caveat]:
    for cause in dict.fromkeys(error.cause for error in refused.values()):
        names = (name for name, error in refused.items() if error.cause == cause)
        yield Caveat(f"flavor {some_of(names)} is left out: {cause}")


def _divisions(cloud: Cloud, kind: str) -> dict[str, list[int]]:
    """The hosts of each zone or aggregate."""
    if kind not in ("zone", "aggregate"):
        raise InputError(f"the breakdown is by 'zone' or 'aggregate'; got {kind!r}")
    return cloud.zone_members if kind == "zone" else cloud.aggregate_members


def _starting_point(
    cloud: Cloud, policy: Policy, pending: bool, budget: Budget
) -> tuple[Cloud, str, list[Caveat]]:
    """The cloud that new guests come on top of, a sentence on what it holds, and its caveats."""
    basis = f"On top of {counted(len(cloud.servers), 'running server')}"
    asked = counted(len(cloud.requests), "pending request")
    if not cloud.requests:
        return cloud, f"{basis}.", []
    if not pending:
        return cloud, f"{basis}. Not counted: {asked}, which --with-pending places first.", []
    cloud, end = cloud.under(policy.rules), max(request.arrive for request in cloud.requests)
    replay = admit_by_policy(cloud, policy, budget)
    gone = {r.name for r in cloud.requests if r.depart is not None and r.depart <= end}
    staying = [placement for placement in replay.valid if placement.request not in gone]
    when = "after the last arrival" if replay.complete else "when time ran out"
    placed = f"{len(staying):,} of {asked}, as {policy.name} has them {when}"
    judged = merged(cloud.caveats, replay.caveats, cloud.rules.unapplied(cloud))
    # What may change where the pending requests land may change the room for any flavor.
    inherited = [
        Caveat(c.text, EVERY_FIGURE, c.not_modelled) if c.bears_on else c
        for c in judge_caveats(cloud, judged, replay.valid)
    ]
    return cloud.commit(staying), f"{basis} and {placed}.", inherited
