"""`planner.layouts`."""

import time

from instances.errors import InputError, located
from instances.formats import limits
from instances.formats.fields import plain
from instances.formats.result import Objective, Result
from instances.formats.schema import RequestSpec
from instances.mig_layouts import idle_cards, relaid, relaid_instance
from instances.model.cloud import Cloud
from instances.resolve import resolve
from planner.commands.layouts.report import Admitted, CardChange, LayoutReport
from planner.mix import Mix, parse_mix
from planner.policies.lookup import PolicySpec, find_policy
from planner.run import run, start_budget
from planner.sources import InstanceSource, load
from solvers import Budget, Policy, check, simulate
from solvers.model.caveats import caveats
from solvers.sizing.mig.advice import Admission, best_layouts


def layouts(
    instance: InstanceSource,
    mix: Mix | None = None,
    *,
    policy: PolicySpec = "nova",
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> LayoutReport:
    """The best MIG layout for each idle card. A `mix` of flavors replaces the requests."""
    budget = start_budget(time_limit, workers, seed)
    chosen, cloud = find_policy(policy), load(instance)
    if mix is not None:
        cloud = _with_mix(cloud, mix)
    with located(file=cloud.source):
        if not any(host.hardware.cards for host in cloud.hosts):
            raise InputError("no host lists a card under `gpus`, so there is nothing to lay out")
        if not cloud.requests:
            raise InputError("there are no requests; give a mix of flavors, such as small=4,big=1")
        return run(budget, lambda: _advise(cloud.under(chosen.rules), chosen, budget))


def _with_mix(cloud: Cloud, mix: Mix) -> Cloud:
    """The flavors arrive in turn, each spread evenly over the whole."""
    mix = parse_mix(mix, [flavor.name for flavor in cloud.flavors], limits.GUESTS)
    turns = sorted(((n + 0.5) / mix[name], name, n + 1) for name in mix for n in range(mix[name]))
    requests = tuple(RequestSpec(name=f"{name[:240]}-{n}", flavor=name) for _, name, n in turns)
    return resolve(cloud.instance.model_copy(update={"requests": requests}), cloud.source)


def _advise(cloud: Cloud, policy: Policy, budget: Budget) -> LayoutReport:
    started = time.monotonic()
    before = simulate(cloud, policy, budget.seed)
    for_the_end = 2 * (time.monotonic() - started)  # another replay, and the verifier
    part = budget.part(0.9, most=max(0, budget.remaining - for_the_end))
    advice = best_layouts(cloud, part, [before.placements])
    changed = relaid(cloud, advice.changes)
    after = simulate(changed, policy, budget.seed) if advice.changes else before
    idle, unapplied = idle_cards(cloud), {c.not_modelled: c.text for c in caveats(cloud)}
    changes = tuple(
        CardChange(host, card.name, card.model, card.partitions, layouts[card.name])
        for host, layouts in advice.changes.items()
        for card in idle[host]
        if card.name in layouts
    )
    advised = _admitted(changed, after, advice.advised)
    proven = advised.best.value == advised.best.bound and len(changes) == advice.fewest_changes
    return LayoutReport(
        "optimal" if proven else "feasible",
        policy.name,
        plain(sum(request.value for request in cloud.requests)),
        sum(len(host.hardware.cards) for host in cloud.hosts),
        sum(map(len, idle.values())),
        _admitted(cloud, before, advice.today),
        advised,
        changes,
        advice.fewest_changes,
        tuple(dict.fromkeys((*before.warnings, *unapplied.values()))),
        tuple(dict.fromkeys((*before.not_modelled, *unapplied))),
        relaid_instance(cloud, advice.changes),
    )


def _admitted(cloud: Cloud, replay: Result, found: Admission) -> Admitted:
    """A search that was cut short may have found less than the scheduler does."""
    own = check(cloud, replay.placements)
    placements = own.valid if own.admitted > found.value else found.placements
    best = Objective(plain(max(found.value, own.admitted)), plain(found.bound))
    return Admitted(plain(own.admitted), best, placements)
