"""Which part of the scheduler made the decision that lost the optimum."""

from instances.formats.result import Placement, Rejection
from instances.model.cloud import Request
from planner.commands.counterexample.judge import Packed, Trial
from planner.commands.counterexample.report import Turn
from solvers import NovaPolicy, Policy
from solvers.greedy.decision import Decision
from solvers.greedy.nova.scheduler import NovaScheduler
from solvers.greedy.simulate import decisions


def blame(trial: Trial, policy: Policy, request: Request, better: Packed, seed: int) -> Turn:
    name = request.name
    made, decision = _replay_to(trial, policy, request, seed)
    right = next((placed for placed in better if placed.request == name), None)
    if isinstance(made, Rejection):
        return Turn(name, "rejection", f"It fits, but is refused at {made.stage}: {made.reason}.")
    if broken := [v.reason for v in trial.outcome.violations if v.request == name]:
        return Turn(name, "violation", f"Its placement breaks a rule: {broken[0]}.")
    if right is None:
        said = "No seat would do: the optimum turns it down for later requests, with foresight."
        return Turn(name, "admission", said)
    if right.host == made.host:
        return _within_host(made, right, _seats_as_nova(policy))
    if decision is None:
        return Turn(name, "host_choice", f"{policy.name} prefers {made.host} to {right.host}.")
    return _between_hosts(decision, made, right)


def _seats_as_nova(policy: Policy) -> bool:
    if not isinstance(policy, NovaPolicy):
        return False
    config = policy.config
    return config.keep_device_cells_free and config.allocation_candidate_order == "first"


def _replay_to(
    trial: Trial, policy: Policy, request: Request, seed: int
) -> tuple[Placement | Rejection, Decision | None]:
    scheduler, held = policy.start(trial.cloud, seed), set()
    if not isinstance(scheduler, NovaScheduler):
        return next(d for d in decisions(trial.cloud, scheduler) if d.request == request.name), None
    for arrives, other in trial.cloud.timeline():
        if other is request:
            break
        if not arrives and other in held:
            scheduler.release(other)
        elif arrives and isinstance(scheduler.place(other), Placement):
            held.add(other)
    decision = scheduler.decide(request)
    return decision.outcome, decision


def _within_host(made: Placement, right: Placement, is_nova: bool) -> Turn:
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
    if is_nova:
        said += f" No weigher has a say in that: Nova takes {how}."
    return Turn(made.request, cause, said)


def _between_hosts(decision: Decision, made: Placement, right: Placement) -> Turn:
    name, chosen, other, ranking = made.request, made.host, right.host, decision.ranking
    if other not in ranking:
        stage = next(stage for stage, left in decision.funnel.items() if other not in left)
        return Turn(name, "filter", f"{stage} drops {other}, although the guest fits there.")
    if failures := [a.failure for a in decision.attempts if a.host == other]:
        return Turn(name, "claim", f"The claim on {other} fails: {failures[0]}.")
    weights = {
        weigher: {host: by_host[host].contribution for host in (chosen, other)}
        for weigher, by_host in decision.weighings.items()
        if by_host[chosen].contribution != by_host[other].contribution
    }
    lead = ranking[chosen] - ranking[other]
    if lead < 0:
        said = f"{other} weighs more, but host_subset_size lets Nova draw {chosen}."
        return Turn(name, "random_choice", said, None, weights)
    if lead == 0:
        said = f"{chosen} and {other} weigh the same, so the tie-break decides, and no weigher."
        return Turn(name, "tie_break", said, None, weights)
    shares = {weigher: given[chosen] - given[other] for weigher, given in weights.items()}
    weigher = max(shares, key=shares.__getitem__)
    verb = "decides" if shares[weigher] >= lead else "counts most"
    said = f"{weigher} {verb}: {shares[weigher]:+,.3g} for {chosen}, "
    return Turn(name, "weigher", f"{said}which leads {other} by {lead:,.3g}.", weigher, weights)
