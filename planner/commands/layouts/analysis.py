"""The function `planner.layouts`."""

from instances.errors import InputError, located
from instances.export import as_instance
from instances.formats import limits
from instances.formats.caveats import doubt_of, merged
from instances.formats.doubt import Figure
from instances.formats.fields import plain
from instances.formats.result import Objective
from instances.formats.schema import RequestSpec
from instances.mig_layouts import idle_cards, relaid
from instances.model.cloud import Cloud
from instances.model.relevance import judge_caveats
from instances.model.values import ValueSpec, valued
from instances.resolve import resolve
from planner.commands.layouts.report import Admitted, CardChange, LayoutReport
from planner.mix import Mix, interleaved, parse_mix
from planner.policies.lookup import PolicySpec, policy_for
from planner.run import run, start_budget
from planner.sources import InstanceSource, load
from solvers import Budget, Policy, Standing, admit_by_policy, best_layouts, existing_violations


def layouts(
    instance: InstanceSource,
    mix: Mix | None = None,
    *,
    policy: PolicySpec | None = None,
    release: str | None = None,
    value: ValueSpec | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> LayoutReport:
    """The best MIG layout for each idle card. A `mix` of flavors replaces the requests."""
    budget = start_budget(time_limit, workers, seed)
    cloud = load(instance)
    chosen = policy_for(cloud, policy, release)
    if mix is not None:
        cloud = _with_mix(cloud, mix)
    cloud = valued(cloud, value)
    with located(file=cloud.source):
        if not any(host.hardware.cards for host in cloud.hosts):
            raise InputError("no host lists a card under `gpus`, so there is nothing to lay out")
        if not cloud.requests:
            raise InputError("there are no requests; give a mix of flavors, such as small=4,big=1")
        return run(budget, lambda: _advise(cloud.under(chosen.rules), chosen, budget))


def _with_mix(cloud: Cloud, mix: Mix) -> Cloud:
    """The flavors arrive in turn, each spread evenly over the whole."""
    mix = parse_mix(mix, [flavor.name for flavor in cloud.flavors], limits.GUESTS)
    order = interleaved([(name, n + 1) for n in range(mix[name])] for name in sorted(mix))
    requests = tuple(RequestSpec(name=f"{name[:240]}-{n}", flavor=name) for name, n in order)
    return resolve(as_instance(cloud).model_copy(update={"requests": requests}), cloud.source)


def _advise(cloud: Cloud, policy: Policy, budget: Budget) -> LayoutReport:
    general = Standing(cloud, policy).caveats(cloud.requests)
    faults, available = existing_violations(cloud), budget.remaining
    before = admit_by_policy(cloud, policy, budget.part(0.45))
    second_replay = 1.5 * (available - budget.remaining) if before.complete else 0
    part = budget.part(0.9, most=max(0, budget.remaining - second_replay))
    advice, idle = best_layouts(cloud, part, [before.valid]), idle_cards(cloud)
    changed = relaid(cloud, advice.changes)
    after = admit_by_policy(changed, policy, budget) if advice.changes else before
    changes = tuple(
        CardChange(host, card.name, card.model, card.partitions, layouts[card.name])
        for host, layouts in advice.changes.items()
        for card in idle[host]
        if card.name in layouts
    )
    judged = merged(cloud.caveats, before.caveats, after.caveats, general, faults)
    judged = merged(judge_caveats(cloud, judged), judge_caveats(changed, judged))
    doubt = doubt_of(judged, (Figure.BEST, Figure.BOUND))
    asked, sides = plain(sum(request.value for request in cloud.requests)), []
    for replay, found in (before, advice.today), (after, advice.advised):
        # A search that was cut short may have found less than the scheduler does.
        own = sum(cloud.request_named[placement.request].value for placement in replay.valid)
        best = Objective(plain(max(found.value, own)), doubt.bound(plain(found.bound), asked))
        packing = replay.valid if own > found.value else found.placements
        sides.append(Admitted(plain(own) if replay.complete else None, best, packing))
    today, advised = sides
    proven = advised.best.value == advised.best.bound and len(changes) == advice.fewest_changes
    return LayoutReport(
        "unknown" if doubt else "optimal" if proven else "feasible",
        policy.name,
        asked,
        sum(len(host.hardware.cards) for host in cloud.hosts),
        sum(map(len, idle.values())),
        today,
        advised,
        changes,
        advice.fewest_changes,
        judged,
        changed,
    )
