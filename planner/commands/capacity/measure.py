"""Headroom on top of a cloud's running servers. Its requests are left out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from instances.errors import located
from instances.formats.schema import RequestSpec
from instances.model.cloud import Cloud, Request
from instances.resolve import Catalogue
from planner.commands.capacity.report import Headroom
from solvers import Budget, Policy
from solvers.model.caveats import caveats
from solvers.sizing.free_capacity import asked_by
from solvers.sizing.headroom import Filler


def measure_headroom(
    cloud: Cloud, flavors: Iterable[str], policy: Policy, budget: Budget
) -> list[Headroom]:
    """Of each flavor, if it alone were booted."""
    return measure_mixes(cloud, [{flavor: 1} for flavor in flavors], policy, budget)


def measure_mixes(
    cloud: Cloud, mixes: Sequence[Mapping[str, int]], policy: Policy, budget: Budget
) -> list[Headroom]:
    with located(file=cloud.source):
        guests = sample_guests(cloud, (flavor for mix in mixes for flavor in mix))
        cloud = replace(cloud, requests=tuple(guests.values())).under(policy.rules)
        filler = Filler(cloud, policy, budget.seed)
    # Most take far less than an even share of the time, so each may take several.
    return [
        _answer(filler, {guests[f]: n for f, n in mix.items()}, budget.part(min(1, 3 / (left + 2))))
        for left, mix in zip(range(len(mixes), 0, -1), mixes, strict=True)
    ]


def sample_guests(cloud: Cloud, flavors: Iterable[str]) -> dict[str, Request]:
    catalogue = Catalogue(cloud.instance, cloud.hosts)
    specs = (RequestSpec.model_construct(name=flavor, flavor=flavor) for flavor in flavors)
    return {spec.name: Request(spec.name, catalogue.demand(spec)) for spec in specs}


def _answer(filler: Filler, mix: Mapping[Request, int], budget: Budget) -> Headroom:
    count, room, scheduler = filler.count(mix, budget), filler.room, filler.scheduler
    if count.found > count.bound:
        raise RuntimeError(f"the bound on headroom is wrong: {count.bound}, {count.found}")
    named = {request.name: size for request, size in mix.items()}
    plain = list(named.values()) == [1]
    label = next(iter(named)) if plain else ",".join(f"{f}={n}" for f, n in named.items())
    omitted = {c.not_modelled: c.text for c in caveats(filler.cloud)} | {
        what: f"{what} (flavor {request.name}) is not modelled"
        for request in mix
        for what in request.demand.not_modelled
    }
    warnings = [*scheduler.warnings(), *omitted.values()]
    if count.fault:
        warnings.append(f"{label}: the scheduler goes on, but breaks a rule {count.fault}")
    if not count.replayed:
        warnings.append(f"{label}: the replay was cut short, so the scheduler may place more")
    return Headroom(
        label,
        named,
        count.by_policy,
        count.found,
        count.bound,
        count.replayed,
        *room.first_out(mix),
        {name: room.free(name) - n * count.found for name, n in asked_by(mix).items()},
        tuple(warnings),
        (*scheduler.not_modelled(), *omitted),
        filler.cloud,
        count,
    )
