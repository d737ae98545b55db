"""Which part of the scheduler made the decision that lost the optimum."""

from itertools import takewhile
from math import inf

from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud
from instances.model.guests import Request
from planner.commands.counterexample.report import TurningPoint
from planner.questions.regret.proof import Placements, PolicyComparison
from planner.questions.replay import play
from solvers import Budget, Decision, Policy


def blame(lost: PolicyComparison, request: Request, better: Placements, seed: int) -> TurningPoint:
    name, policy = request.name, lost.policy
    decision = _decision_on(request, lost.cloud, policy, seed)
    made, config = decision.outcome, policy.nova_config
    right = next((placed for placed in better if placed.request == name), None)
    if isinstance(made, Rejection):
        said = f"It fits, but is refused at {made.stage}: {made.reason}."
        return TurningPoint(name, "rejection", said)
    if broken := [v.reason for v in lost.outcome.violations if v.request == name]:
        return TurningPoint(name, "violation", f"Its placement breaks a rule: {broken[0]}.")
    if right is None:
        said = "No placement would do: the optimum refuses it, to keep room for later requests."
        return TurningPoint(name, "admission", said)
    if right.host == made.host:
        stock = config and config.keep_device_cells_free and config.allocation_candidate_order
        return _within_host(made, right, stock == "first")
    if not decision.funnel:
        said = f"{policy.name} prefers {made.host} to {right.host}."
        return TurningPoint(name, "host_choice", said)
    return _between_hosts(decision, made, right)


def _decision_on(request: Request, cloud: Cloud, policy: Policy, seed: int) -> Decision:
    scheduler = policy.start_forkable(cloud, seed)
    earlier = takewhile(lambda event: event[1] is not request, cloud.timeline())
    play(scheduler, earlier, Budget(inf), "replaying")
    return scheduler.explain(request)


def _within_host(made: Placement, right: Placement, as_stock_nova: bool) -> TurningPoint:
    if made.cells != right.cells:
        cause, what = "cell_order", "the order of NUMA cells"
        how = "the first cells that fit, by free devices, then free CPUs, then free memory"
    elif made.pci != right.pci:
        cause, what, how = "pool_choice", "the choice of PCI pool", "the first pools that match"
    elif made.providers != right.providers:
        cause, what, how = "provider_choice", "the choice of provider", "the first candidate"
    else:
        cause, what, how = "page_size", "the page size", "the largest pages that have room"
    said = f"The host is right, and {what} is not."
    if as_stock_nova:
        said += f" No weigher has a say in that: Nova takes {how}."
    return TurningPoint(made.request, cause, said)


def _between_hosts(decision: Decision, made: Placement, right: Placement) -> TurningPoint:
    name, chosen, other, ranking = made.request, made.host, right.host, decision.ranking
    if other not in ranking:
        stage = next(stage for stage, left in decision.funnel.items() if other not in left)
        said = f"{stage} drops {other}, although the guest fits there."
        return TurningPoint(name, "filter", said)
    if failures := [a.failure for a in decision.attempts if a.host == other]:
        return TurningPoint(name, "claim", f"The claim on {other} fails: {failures[0]}.")
    weights = {
        weigher: {host: by_host[host].contribution for host in (chosen, other)}
        for weigher, by_host in decision.weighings.items()
        if by_host[chosen].contribution != by_host[other].contribution
    }
    lead = ranking[chosen] - ranking[other]
    if lead < 0:
        said = f"{other} weighs more, but host_subset_size lets Nova draw {chosen}."
        return TurningPoint(name, "random_choice", said, None, weights)
    if lead == 0:
        said = f"{chosen} and {other} weigh the same, so the tie-break decides, and no weigher."
        return TurningPoint(name, "tie_break", said, None, weights)
    shares = {weigher: given[chosen] - given[other] for weigher, given in weights.items()}
    weigher = max(shares, key=shares.__getitem__)
    verb = "decides" if shares[weigher] >= lead else "counts most"
    said = f"{weigher} {verb}: {shares[weigher]:+,.3g} for {chosen}, "
    return TurningPoint(
        name, "weigher", f"{said}which leads {other} by {lead:,.3g}.", weigher, weights
    )
