"""Which hosts can be switched off safely, and what more a bolder plan would free."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from random import Random

from instances.errors import InputError
from instances.formats.doubt import Figure
from instances.formats.fields import plain
from instances.formats.limits import DECIMALS
from instances.formats.plan import MoveOutcome, Saving
from instances.formats.result import Objective
from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.ha import Quorum, is_cluster
from instances.model.history import LOST_HOSTS
from instances.nova import blazar
from planner.questions.growth import Growth, grown
from planner.questions.moving import doubt_about, judged
from planner.questions.shares import parse_share
from solvers import Budget, MoveLimits, Policy, Reclaimer, Standing, has_time, make_room

DEFAULT_RESERVE = 0.18  # The benchmark `next_month` shows what it frees, and what is then refused.
_PASSES_TO_START = 4  # Compiling every server for a search costs this many passes.
_WORK_FOR_A_REMEDY = 1
_MOST_HOSTS_FOR_A_REMEDY, _HOSTS_SAMPLED = 2000, 300
_NO_PLAN = {name: Objective(None) for name in ("host_cost", "moves", "memory_mb")}


def parse_reserve(given: float | str | None) -> float | None:
    """The share that stays free, from `0.2` or `20%`. The word `none` gives None."""
    if (share := parse_share("the reserve", DEFAULT_RESERVE if given is None else given)) == 1:
        raise InputError(f"the reserve is a share below 1, such as 0.2 or 20%; got {given!r}")
    return share


@dataclass(frozen=True)
class Terms:
    """What a plan that switches hosts off must keep."""

    spare: bool = True
    reserve: float | None = DEFAULT_RESERVE
    growth: Growth | None = None
    allow_downtime: bool = False
    limits: MoveLimits = field(default_factory=MoveLimits)

    @property
    def months(self) -> int | None:
        """The months of growth for which room is kept."""
        return self.growth.months if self.growth else None

    @property
    def horizon(self) -> int | None:
        return self.growth.horizon if self.growth else None

    @property
    def kept_free(self) -> float | None:
        """The reserve, or the share that the months of growth take if that is more."""
        if self.reserve is None or not self.growth:
            return self.reserve
        return max(self.reserve, self.growth.share_taken())

    @property
    def kept_free_by_pool(self) -> dict[str, float]:
        """The same for each pool that follows its own forecast."""
        if self.reserve is None or not (growth := self.growth):
            return {}
        return {pool: max(self.reserve, growth.share_taken(pool)) for pool in growth.forecasts}


@dataclass(frozen=True)
class Reclaim:
    """The plan, with what lies beyond it."""

    outcome: MoveOutcome
    remedies: Mapping[tuple[str, str], MoveOutcome | None] = field(default_factory=dict)
    """By pool and flavor, the moves after which a blocked flavor boots. None for want of time."""
    with_downtime: Saving | None = None
    """A plan that frees more, if one was found with moves that stop guests."""
    by_allocations: float | None = None
    """A bound on the cost that `--reserve none` frees."""
    limited_by_quorum: bool = False
    """Whether a cluster could not give up the vote of one more node."""

    @property
    def freed(self) -> float:
        return self.outcome.curve[-1].cost_freed

    @property
    def most_freed(self) -> float | None:
        """Proven: no plan on the same terms frees more."""
        cost = self.outcome.objectives["host_cost"]
        if cost.value is None or cost.bound is None:
            return None
        gap = cost.value - cost.bound
        return round(self.freed + gap, DECIMALS) if gap else self.freed


def cost_today(cloud: Cloud) -> tuple[int, float]:
    """The hosts that are paid for, and their cost."""
    paid = [host.cost for host in cloud.hosts if cloud.is_paid_for(host)]
    return len(paid), plain(sum(paid))


def ask_reclaim(
    cloud: Cloud,
    today: Standing,
    terms: Terms,
    budget: Budget,
    beyond: bool = True,
    polish: bool = True,
) -> Reclaim:
    """Without `beyond`, no bolder plan is looked for. Without `polish`, neither is a shorter one,
    nor one that makes room for the flavors that cannot boot.

    Effort is counted in work, not in time.
    """
    policy, pools = today.policy, today.pools
    if any(caveat.not_modelled == LOST_HOSTS for caveat in cloud.caveats):
        reason = "no host is known to be free while some servers are on unknown hosts"
        return Reclaim(judged(cloud, policy, MoveOutcome("unknown", _NO_PLAN, reason=reason)))
    leasable = terms.limits.keep_hosts.union(blazar.held_hosts(cloud, policy.nova_config))
    terms = replace(terms, limits=replace(terms.limits, keep_hosts=leasable))
    careful, expected = terms.reserve is not None, []
    if careful and terms.growth and terms.months and cloud.servers:
        expected = [*chain.from_iterable(grown(cloud, terms.growth, terms.months, pools))]
    search = Reclaimer(
        cloud, today, terms.spare, terms.kept_free, expected, terms.kept_free_by_pool
    )
    blocked = [*search.blocked()] if careful and polish else []
    remedies = _remedies(cloud, policy, blocked, terms.limits, budget.part(0.5))
    if not _may_start(cloud, budget):
        reason = "time ran out before the search for hosts to switch off"
        return Reclaim(MoveOutcome("unknown", _NO_PLAN, reason=reason, cut_short=True), remedies)
    found = ((guest, remedies[name, guest.name]) for name, guest in blocked)
    plans = [(guest, remedy.plan) for guest, remedy in found if remedy and remedy.has_plan]
    live_only = terms.limits.live_only or (careful and not terms.allow_downtime)
    limits = replace(terms.limits, live_only=live_only)
    tries_downtime = beyond and limits != terms.limits and _downtime_helps(cloud, policy)
    outcome = judged(cloud, policy, search.plan(limits, budget, plans, polish))
    bolder = by_allocations = None
    provable = Figure.BOUND not in doubt_about(outcome)
    if beyond and careful and provable and _may_start(cloud, budget):
        by_allocations = search.most_freed(terms.limits, budget.part(least=0.5))
        outcome = _capped(outcome, by_allocations)
    if tries_downtime and _may_start(cloud, budget):
        other = search.plan(terms.limits, budget, plans, polish=False)
        frees_more = other.curve[-1].cost_freed > outcome.curve[-1].cost_freed
        if frees_more and any(move.downtime for move in other.plan.moves):
            bolder = other.curve[-1]
    off = len(outcome.plan.emptied) + terms.spare
    by_quorum = is_cluster(cloud) and off >= Quorum.of(cloud).spare_nodes
    return Reclaim(outcome, remedies, bolder, by_allocations, by_quorum)


def reclaim_briefly(
    terms: Terms, cloud: Cloud, today: Standing, limits: MoveLimits, budget: Budget
) -> MoveOutcome:
    """The search of a trial, which needs only a plan."""
    terms = replace(terms, limits=limits)
    return ask_reclaim(cloud, today, terms, budget, beyond=False, polish=False).outcome


def _capped(outcome: MoveOutcome, most_freed: float | None) -> MoveOutcome:
    """A limit on what any plan frees also holds for a safe one."""
    cost = outcome.objectives["host_cost"]
    if most_freed is None or cost.value is None or cost.bound is None:
        return outcome
    least = round(cost.value + outcome.curve[-1].cost_freed - most_freed, DECIMALS)
    capped = replace(cost, bound=max(cost.bound, least))
    return replace(outcome, objectives={**outcome.objectives, "host_cost": capped})


def _remedies(
    cloud: Cloud,
    policy: Policy,
    blocked: Sequence[tuple[str, Request]],
    limits: MoveLimits,
    budget: Budget,
) -> dict[tuple[str, str], MoveOutcome | None]:
    """Each is judged as `planner moves --fit` is, so none is proven on a missing fact."""
    kept = MoveLimits(keep=limits.keep, keep_hosts=limits.keep_hosts, ceilings=limits.ceilings)
    found: dict[tuple[str, str], MoveOutcome | None] = {}
    for done, (name, guest) in enumerate(blocked):
        budget.count("flavors that cannot boot", done, len(blocked))
        found[name, guest.name] = None
        if _may_start(cloud, budget):
            outcome = _on_a_sample(cloud, policy, kept, guest, budget) or make_room(
                cloud, policy, kept, budget.in_work(_WORK_FOR_A_REMEDY), [guest]
            )
            if outcome.status != "unknown" or budget.remaining:
                found[name, guest.name] = judged(cloud, policy, outcome, guest.name)
    return found


def _on_a_sample(
    cloud: Cloud, policy: Policy, limits: MoveLimits, guest: Request, budget: Budget
) -> MoveOutcome | None:
    """In a large cloud, moves among some of the pool's hosts. They are not proven to be fewest."""
    if len(cloud.hosts) <= _MOST_HOSTS_FOR_A_REMEDY or cloud.shared_providers:
        return None
    pool = [name for name in cloud.host_index if name in (guest.only_hosts or ())]
    sample = cloud.only_hosts(Random(0).sample(pool, min(len(pool), _HOSTS_SAMPLED)))
    # An affinity group may have members elsewhere.
    joined = (s.name for s in sample.servers if s.group and s.group.must_be_together)
    limits = replace(limits, keep=limits.keep.union(joined))
    found = make_room(sample, policy, limits, budget.in_work(_WORK_FOR_A_REMEDY), [guest])
    if not (moves := len(found.plan.moves)):
        return None
    objectives = {**found.objectives, "moves": Objective(moves, 1)}
    return replace(found, status="optimal" if moves == 1 else "feasible", objectives=objectives)


def _downtime_helps(cloud: Cloud, policy: Policy) -> bool:
    routes = Mobility(cloud, policy.nova_config)
    return any(routes.targets(s, "live") is not routes.targets(s, "move") for s in cloud.servers)


def _may_start(cloud: Cloud, budget: Budget) -> bool:
    return bool(budget.remaining) and has_time(budget, cloud, _PASSES_TO_START)
