"""N+1 redundancy: whether a cloud takes its requests, and can then lose any one host."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from fractions import Fraction

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.host import Host
from instances.model.likeness import fit_key
from solvers.budget import Budget
from solvers.exact.cpsat.count_model import CountModel
from solvers.exact.cpsat.engine import QUICK, CpSatRun
from solvers.exact.cpsat.size import model_size
from solvers.exact.driver import verified
from solvers.exact.packing import Packing
from solvers.exact.subproblems import place_all
from solvers.exact.warm_start import problem_of
from solvers.greedy.policy import Policy
from solvers.overheads import has_time
from solvers.sizing.admission import left_out
from solvers.sizing.evacuation import Evacuator, after_losing, memory_in_use
from solvers.sizing.host_loss import HostLosses
from solvers.sizing.purchases import PurchaseCheck, PurchaseProblem, cheapest
from solvers.verify import check

_ENUMERABLE = 150  # Up to this model size, the packings are tried one by one.


class RedundancyChecker:
    """Fails each host in turn. One whose loss was too much for an earlier purchase goes first."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._failures: Counter[str] = Counter()
        self._accepted: set[Hashable] = set()

    def survives(
        self, cloud: Cloud, placed: tuple[Placement, ...], budget: Budget, at_best: bool = False
    ) -> PurchaseCheck:
        """The requests run where `placed` has them. The policy evacuates, unless `at_best`."""
        if not has_time(budget, cloud, passes=3):
            return PurchaseCheck(None)
        evacuator = Evacuator(cloud.commit(placed), self._policy, budget.seed, room_only=True)
        losses = HostLosses(evacuator, self._policy, self._accepted)
        hosts = [run[0] for run in evacuator.interchangeable_hosts()]
        if at_best:
            hosts = list({evacuator.kinds[host]: host for host in hosts}.values())
        for done, host in enumerate(sorted(hosts, key=lambda host: -self._failures[host])):
            budget.count("hosts", done, len(hosts), "losing each in turn")
            if not budget.remaining:
                return PurchaseCheck(None)
            if losses.has_ample_room(host):
                continue
            replay = evacuator.replay([host])
            rehoused, most = replay.valid, len(replay.valid)
            if at_best and replay.homeless:
                rehoused, most = evacuator.best([host], replay, budget.part(0.1))
            if homeless := left_out(replay.guests, rehoused):
                self._failures[host] += 1
                return PurchaseCheck(False if most < len(replay.guests) else None, (), homeless)
        return PurchaseCheck(True, placed)

    def can_survive(
        self, cloud: Cloud, start: tuple[Placement, ...], budget: Budget
    ) -> PurchaseCheck:
        """Whether some packing of the requests survives. `start` is tried first."""
        if len(check(cloud, start).valid) < len(cloud.requests):
            attempt = place_all(cloud, cloud.requests, budget)
            start = attempt.placements
            if not attempt.all_fit:
                return PurchaseCheck(attempt.all_fit, start, left_out(cloud.requests, start))
        first = self.survives(cloud, start, budget, at_best=True)
        if first.passed or not cloud.requests:
            return first
        failed, undecided = replace(first, passed=False), replace(first, passed=None)
        if not budget.remaining:
            return undecided
        large = model_size(problem_of(cloud)) > _ENUMERABLE
        if _some_loss_leaves_no_room(cloud, budget.part(0.02 if large else 0.5)):
            return failed
        for packing in [None] if large else _every_packing(cloud, budget):
            other = undecided if packing is None else self.survives(cloud, packing, budget, True)
            if other.passed is not False:
                return other if other.passed else undecided
        return failed


def least_to_survive(problem: PurchaseProblem, floor: Fraction, budget: Budget) -> Fraction | None:
    """A bound on the price, or None if nothing will do. `floor` is one if no host fails.

    Whichever host is gone, everything must fit on the others, even if the order is placed anew.
    """
    bound = floor
    if floor:  # One of the hosts that are bought may be the one that fails.
        bound += min(kind.price for kind in problem.types if kind.price)
    for host, turn in budget.each(_largest_hosts(problem.cloud)):
        if not budget.remaining:
            break
        cloud = after_losing(problem.cloud, [host])
        smaller = replace(problem, cloud=cloud).with_requests(cloud.requests)
        purchase, most = cheapest(smaller, turn)
        if most < len(cloud.requests):
            return None
        bound = max(bound, purchase.bound or bound)
    return bound


def _some_loss_leaves_no_room(cloud: Cloud, budget: Budget) -> bool:
    smaller = (after_losing(cloud, [host]) for host in _largest_hosts(cloud) if budget.remaining)
    return any(place_all(each, each.requests, budget).all_fit is False for each in smaller)


def _largest_hosts(cloud: Cloud) -> list[str]:
    """The fullest host of each kind, and those with the most memory first."""

    def size(host: Host) -> tuple[int, int]:
        memory = host.hardware.root.inventories.get("MEMORY_MB")
        return memory.capacity if memory else 0, memory_in_use(cloud, host.name)

    fullest: dict[object, str] = {}
    for host in sorted(cloud.hosts, key=size, reverse=True):
        fullest.setdefault(fit_key(host, cloud.rules), host.name)
    return list(fullest.values())


def _every_packing(cloud: Cloud, budget: Budget) -> Iterator[tuple[Placement, ...] | None]:
    """Each packing of all the requests. The last is None if time runs out."""
    problem = problem_of(cloud)
    empty = Packing(problem)
    whole = CountModel(empty, range(len(cloud.hosts)), dict(enumerate(empty.left)))
    whole.model.add(whole.objectives[0] == 0)
    counts = [n for on in whole.guests.values() for guests in on.values() for _, n in guests.parts]
    while (outcome := CpSatRun(whole.model, budget, **QUICK)).found:
        packing = Packing(problem)
        packing.put(whole.loads(outcome.solver))
        yield verified(packing)[0]
        whole.model.add_forbidden_assignments(counts, [list(map(outcome.solver.value, counts))])
    if not outcome.infeasible:
        yield None
