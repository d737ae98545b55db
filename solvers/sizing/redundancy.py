"""Whether a cloud takes its requests, and can then lose any one host with survivors staying put."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from instances.formats.result import Placement
from instances.model.cloud import Cloud, Request, Server
from instances.model.pages import SMALL_PAGE_KB
from solvers.budget import Budget
from solvers.exact.cpsat.count_model import CountModel
from solvers.exact.cpsat.engine import QUICK, Outcome
from solvers.exact.cpsat.size import model_size
from solvers.exact.driver import verified
from solvers.exact.packing import Packing
from solvers.exact.subproblems import place_all
from solvers.exact.warm_start import problem_of
from solvers.greedy.policy import Policy
from solvers.greedy.simulate import decisions
from solvers.sizing.evacuation import Evacuator, as_requests, host_kinds, like_neighbours
from solvers.sizing.largest_packing import without
from solvers.sizing.purchases import Shop, Trial, cheapest
from solvers.verify import check

_ENUMERABLE = 150  # the largest model whose packings are tried one by one


def replayed(cloud: Cloud, policy: Policy, budget: Budget) -> Trial:
    placed = []
    for outcome in decisions(cloud, policy.start(cloud, budget.seed)):
        if not budget.remaining:
            return Trial(None)
        if isinstance(outcome, Placement):
            placed.append(outcome)
    valid = check(cloud, placed).valid
    return _trial(cloud, len(valid) == len(cloud.requests), valid)


def _packed(cloud: Cloud, budget: Budget) -> Trial:
    attempt = place_all(cloud, cloud.requests, budget)
    return _trial(cloud, attempt.all_fit, attempt.placements)


def _trial(cloud: Cloud, passed: bool | None, placed: tuple[Placement, ...]) -> Trial:
    return Trial(passed, placed, _left_out(cloud.requests, placed))


def _left_out(requests: Iterable[Request], placed: Iterable[Placement]) -> tuple[Request, ...]:
    names = {placement.request for placement in placed}
    return tuple(request for request in requests if request.name not in names)


class Drill:
    """Fails each host in turn. One whose loss was too much for an earlier purchase goes first."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._weak: Counter[str] = Counter()

    def survives(
        self, cloud: Cloud, placed: tuple[Placement, ...], budget: Budget, at_best: bool = False
    ) -> Trial:
        """With the requests where `placed` has them. The policy rehouses, unless `at_best`."""
        evacuator = _evacuator(cloud, placed, self._policy, budget.seed)
        kinds = host_kinds(evacuator)
        hosts = [run[0] for run in like_neighbours(evacuator, kinds)]
        if at_best:
            hosts = list({kinds[host]: host for host in hosts}.values())
        for host in sorted(hosts, key=lambda host: -self._weak[cloud.hosts[host].name]):
            guests = evacuator.guests([host])
            if guests and not budget.remaining:
                return Trial(None)
            rehoused = evacuator.replay([host]).valid
            most = len(rehoused)
            if at_best and most < len(guests):
                rehoused, most = evacuator.best([host], rehoused, budget.part(0.1))
            if homeless := _left_out(guests, rehoused):
                self._weak[cloud.hosts[host].name] += 1
                return Trial(False if most < len(guests) else None, homeless=homeless)
        return Trial(True, placed)

    def can_survive(self, cloud: Cloud, start: tuple[Placement, ...], budget: Budget) -> Trial:
        """Whether some packing of the requests survives. `start` is tried first."""
        usable = len(check(cloud, start).valid) == len(cloud.requests)
        first = Trial(True, start) if usable else _packed(cloud, budget)
        if not first.passed:
            return first
        trial = self.survives(cloud, first.placements, budget, at_best=True)
        if trial.passed or not cloud.requests or not budget.remaining:
            return trial if trial.passed or not cloud.requests else replace(trial, passed=None)
        failed, large = replace(trial, passed=False), model_size(problem_of(cloud)) > _ENUMERABLE
        if _hopeless(cloud, budget.part(0.02 if large else 0.5)):
            return failed
        for packing in [None] if large else _every_packing(cloud, budget):
            trial = Trial(None) if packing is None else self.survives(cloud, packing, budget, True)
            if trial.passed is not False:
                return trial if trial.passed else replace(failed, passed=None)
        return failed


def least_to_survive(shop: Shop, bare: Fraction, budget: Budget) -> Fraction | None:
    """A bound on the price, or None if nothing will do. `bare` bounds it without a failure.

    Whichever host is gone, everything must fit on the others, even if the order is placed anew.
    """
    bound = bare
    if bare:  # one of the hosts that are bought may be the one that fails
        bound += min(kind.price for kind in shop.types if kind.price)
    hosts = _largest(shop.cloud)
    for done, host in enumerate(hosts):
        if not budget.remaining:
            break
        smaller = replace(shop, cloud=_placed_anew(shop.cloud, host))
        purchase, most = cheapest(smaller, budget.part(1 / (len(hosts) - done)))
        if most < len(smaller.cloud.requests):
            return None
        bound = max(bound, purchase.bound or bound)
    return bound


def _hopeless(cloud: Cloud, budget: Budget) -> bool:
    return any(
        budget.remaining and _packed(_placed_anew(cloud, host), budget).passed is False
        for host in _largest(cloud)
    )


def _largest(cloud: Cloud) -> list[int]:
    """The fullest host of each kind, and those with the most memory first."""
    held: Counter[str] = Counter()
    for server in cloud.servers:
        held[server.placement.host] += server.demand.flavor.ram

    def size(index: int) -> tuple[int, int]:
        host = cloud.hosts[index]
        memory = host.hardware.root.inventories.get("MEMORY_MB")
        return memory.capacity if memory else 0, held[host.name]

    kinds: dict[object, int] = {}
    for index in sorted(range(len(cloud.hosts)), key=size, reverse=True):
        host = cloud.hosts[index]
        kinds.setdefault((host.hardware, host.zone, host.in_service), index)
    return list(kinds.values())


def _placed_anew(cloud: Cloud, host: int) -> Cloud:
    """Without this host, and with its servers among the requests."""
    name = cloud.hosts[host].name
    pairs = zip(cloud.servers, as_requests(cloud), strict=True)
    displaced = [guest for server, guest in pairs if server.placement.host == name]
    return replace(
        without(cloud, [host]),
        servers=tuple(server for server in cloud.servers if server.placement.host != name),
        requests=_named_apart([*displaced, *cloud.requests]),
    )


def _every_packing(cloud: Cloud, budget: Budget) -> Iterator[tuple[Placement, ...] | None]:
    """Of all the requests. Ends with None if time runs out."""
    problem = problem_of(cloud)
    empty = Packing(problem)
    whole = CountModel(empty, range(len(cloud.hosts)), dict(enumerate(empty.left)))
    whole.model.add(whole.objectives[0] == 0)
    counts = [n for on in whole.guests.values() for guests in on.values() for _, n in guests.parts]
    while (outcome := Outcome(whole.model, budget, **QUICK)).found:
        packing = Packing(problem)
        packing.put(whole.loads(outcome.solver))
        yield verified(packing)[0]
        whole.model.add_forbidden_assignments(counts, [list(map(outcome.solver.value, counts))])
    if not outcome.infeasible:
        yield None


def _evacuator(cloud: Cloud, placed: Sequence[Placement], policy: Policy, seed: int) -> Evacuator:
    """For the cloud in which these placements run."""
    guests = _named_apart([*as_requests(cloud), *(cloud.request_named[p.request] for p in placed)])
    new = map(_settled, guests[len(cloud.servers) :], placed)
    return Evacuator(replace(cloud, servers=(*cloud.servers, *new)), policy, seed, guests)


def _named_apart(requests: Iterable[Request]) -> tuple[Request, ...]:
    """A running server and a request may have the same name."""
    renamed: dict[str, Request] = {}
    for request in requests:
        name = request.name
        while name in renamed:
            name += "'"
        renamed[name] = replace(request, name=name, value=1, arrive=0, depart=None)
    return tuple(renamed.values())


def _settled(request: Request, placement: Placement) -> Server:
    placement = replace(placement, request=request.name)
    demand, own = request.demand, Counter(request.demand.resources)
    for held in placement.providers.values():
        own.subtract(held)
    if demand.topology and not placement.page_sizes_kb:
        stated = demand.topology.page_size
        size = stated if isinstance(stated, int) else SMALL_PAGE_KB
        placement = replace(placement, page_sizes_kb=(size,) * len(placement.cells))
    return Server(request.name, demand, request.group, request.project, placement, +own)
