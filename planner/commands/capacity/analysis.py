"""`planner.capacity`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from instances.errors import InputError
from instances.formats.caveats import texts
from instances.model.cloud import Cloud, Request
from planner.commands.capacity.measure import measure_mixes, sample_guests
from planner.commands.capacity.report import CapacityReport, Headroom, Part
from planner.commands.capacity.scope import divisions, only, starting_point, within
from planner.mix import parse_mix
from planner.policies.lookup import PolicySpec, find_policy
from planner.run import run, start_budget
from planner.sources import InstanceSource, load
from solvers import Budget, Policy, Survey, existing_violations
from solvers.sizing.headroom import MOST_GUESTS, totals

LARGEST_SET = 10_000


def capacity(
    instance: InstanceSource,
    flavors: str | Sequence[str] = (),
    *,
    mix: str | Mapping[str, int] | None = None,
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
    usable, refused = _catalogue(cloud)
    named = [flavors] if isinstance(flavors, str) else flavors
    mixes = [{name: 1} for name in dict.fromkeys(named or usable)]
    if mix is not None:
        mixes = [parse_mix(mix, [flavor.name for flavor in cloud.flavors], LARGEST_SET)]
    parts = divisions(cloud, by) if by else {}
    cloud, basis = starting_point(cloud, chosen, budget.seed, with_pending)
    scope = {k: name for k, name in (("zone", zone), ("aggregate", aggregate)) if name is not None}
    for kind, name in scope.items():
        cloud = within(cloud, kind, name)

    def measure() -> list[Headroom]:
        answers = measure_mixes(cloud, mixes, chosen, budget.part(0.5 if parts else 1))
        if len(answers) == 1:
            answers = [_with_stranded(answers[0], list(usable.values()), chosen)]
        return list(_with_parts(answers, parts, chosen, budget))

    answers = run(budget, measure)
    own = (warning for answer in answers for warning in answer.warnings)
    skipped = () if named or mix else refused
    return CapacityReport(
        cloud.name,
        chosen.name,
        " and ".join(f"{kind} {name}" for kind, name in scope.items()) or "the whole cloud",
        basis,
        tuple(answers),
        tuple(dict.fromkeys((*cloud.warnings, *skipped, *own, *texts(existing_violations(cloud))))),
        tuple(dict.fromkeys(what for answer in answers for what in answer.not_modelled)),
    )


def _catalogue(cloud: Cloud) -> tuple[dict[str, Request], list[str]]:
    """A guest of each flavor that can be booted, and a warning for each other flavor."""
    usable: dict[str, Request] = {}
    refused = []
    for flavor in cloud.flavors:
        try:
            usable |= sample_guests(cloud, [flavor.name])
        except InputError as error:
            refused.append(f"flavor {flavor.name} is left out: {error}")
    return usable, refused


def _with_stranded(answer: Headroom, catalogue: Sequence[Request], policy: Policy) -> Headroom:
    if answer.fits * sum(answer.mix.values()) > MOST_GUESTS:
        return answer
    cloud, placements = answer.packing()
    samples = (replace(guest, name=f"any {guest.name}") for guest in catalogue)
    survey = Survey(replace(cloud, requests=(*cloud.requests, *samples)).under(policy.rules))
    return replace(answer, stranded=survey.stranded(placements))


def _with_parts(
    answers: Sequence[Headroom], parts: Mapping[str, list[int]], policy: Policy, budget: Budget
) -> Iterator[Headroom]:
    left = len(answers) * len(parts)
    for answer in answers:
        shares = {host: share for share in answer.count.shares or () for host in share.hosts}
        found = []
        for name, hosts in parts.items():
            if shares:
                own = totals(((shares[host], 1) for host in hosts), answer.count.shared_limit)
                found.append(Part(name, *own, answer.policy_complete))
            else:
                cloud, turn = only(answer.cloud, set(hosts)), budget.part(1 / left)
                [a] = measure_mixes(cloud, [answer.mix], policy, turn)
                found.append(Part(name, a.policy_fits, a.fits, a.bound, a.policy_complete))
            left -= 1
        yield replace(answer, parts=tuple(found))
