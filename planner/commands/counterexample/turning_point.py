"""The first decision after which the optimum is out of reach."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations_with_replacement, permutations, product

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.host import Host
from planner.questions.regret.proof import Placements, PolicyComparison, best
from planner.questions.replay import arrivals
from solvers import Budget, check

_SHARE_FOR_THE_BEST = 0.4  # The rest of the time is for following the policy's decisions.
_MOST_TO_EXHAUST = 500  # Each arrival is a level of recursion.


class OutOfTimeError(Exception):
    """A question was left with neither a packing nor a proof."""


class TurningPointSearch:
    """Fixes the policy's decisions one by one, for as long as the optimum stays in reach.

    `better` is a best packing that agrees with the policy on those decisions.
    """

    def __init__(self, lost: PolicyComparison, objective: str, budget: Budget) -> None:
        assert lost.better is not None
        self._cloud, self._objective, self._budget = lost.cloud, objective, budget
        self._by_policy = check(lost.cloud, lost.outcome.valid_placements)
        self._made = {placed.request: placed for placed in self._by_policy.valid}
        self._order = [
            r for r in arrivals(lost.cloud) if objective == "admitted" or r.name in self._made
        ]
        start = lost.better if objective == "admitted" else self._by_policy.valid
        found, self.optimal = lost.better, False
        if budget.remaining:
            found, self.optimal = best(
                lost.cloud, start, objective, budget.part(_SHARE_FOR_THE_BEST)
            )
        self.better = min(found, lost.better, key=self._minimised)
        self._goal = self._minimised(self.better)

    def run(self) -> Request:
        fixed: Placements = ()
        for done, request in enumerate(self._order, 1):
            self._check_time()
            self._budget.count("decisions", done, len(self._order), "finding the one at fault")
            made = self._made.get(request.name)
            after = (*fixed, made) if made else fixed
            if made != self._in_better(request):
                if (found := self._completion(after, self._order[done:])) is None:
                    self._prefer_closest_alternative(fixed, request, self._order[done:])
                    return request
                self.better = found
            fixed = after
        raise RuntimeError("the policy's own packing reaches an optimum that is better than it")

    def _check_time(self) -> None:
        if not self._budget.remaining:
            raise OutOfTimeError

    def _minimised(self, packing: Placements) -> float:
        return float(check(self._cloud, packing).minimised(self._objective))

    def _in_better(self, request: Request) -> Placement | None:
        return next((placed for placed in self.better if placed.request == request.name), None)

    def _prefer_closest_alternative(
        self, fixed: Placements, request: Request, rest: Sequence[Request]
    ) -> None:
        """Blame the host only if no placement on it would do, and admission only if no host."""
        made, other = self._made.get(request.name), self._in_better(request)
        if not made or (other and other.host == made.host):
            return
        hosts = [host for host in self._cloud.hosts if host.name == made.host or not other]
        for host in sorted(hosts, key=lambda host: host.name != made.host):
            for candidate in _candidate_placements(request, host):
                self._check_time()
                if candidate == made or check(self._cloud, (*fixed, candidate)).violations:
                    continue
                if found := self._completion((*fixed, candidate), rest):
                    self.better = found
                    return

    def _completion(self, fixed: Placements, rest: Sequence[Request]) -> Placements | None:
        """A packing that begins with `fixed` and reaches the goal; None if proven impossible."""
        self._check_time()
        departures = [self._cloud.request_named[placed.request].depart for placed in fixed]
        start = tuple(self._made[r.name] for r in rest if r.name in self._made)
        # The solver's running servers never leave, and it repacks only what is validly packed.
        if (
            not rest
            or any(t is not None and rest[0].arrive < t <= rest[-1].arrive for t in departures)
            or (
                self._objective != "admitted"
                and not self._valid_with_equal_misses((*fixed, *start))
            )
        ):
            return self._exhaust(fixed, rest)
        found, proven = best(self._committed(fixed, rest), start, self._objective, self._budget)
        evaluation = check(self._cloud, (*fixed, *found))
        figure, misses = evaluation.minimised(self._objective), evaluation.soft_misses
        if not evaluation.violations and self._may_reach(figure, misses, ()):
            return evaluation.valid
        return None if proven and not evaluation.violations else self._exhaust(fixed, rest)

    def _valid_with_equal_misses(self, packing: Placements) -> bool:
        evaluation = check(self._cloud, packing)
        return not evaluation.violations and evaluation.soft_misses == self._by_policy.soft_misses

    def _committed(self, fixed: Placements, rest: Sequence[Request]) -> Cloud:
        """The cloud in which the guests placed so far are running, or have left."""
        cloud, used = self._cloud, {placed.host for placed in fixed}
        departs = {p.request: cloud.request_named[p.request].depart for p in fixed}
        running = [p for p in fixed if (t := departs[p.request]) is None or t > rest[0].arrive]
        hosts = tuple(replace(h, cost=0) if h.name in used else h for h in cloud.hosts)
        return replace(cloud.commit(running), hosts=hosts).with_requests(rest)

    def _exhaust(self, fixed: Placements, rest: Sequence[Request]) -> Placements | None:
        """Try every placement for each arrival in turn, with only the verifier as the judge."""
        if not self._budget.remaining or len(rest) > _MOST_TO_EXHAUST:
            raise OutOfTimeError
        evaluation = check(self._cloud, fixed)
        figure, misses = evaluation.minimised(self._objective), evaluation.soft_misses
        if evaluation.violations or not self._may_reach(figure, misses, rest):
            return None
        if not rest:
            return fixed
        for host in self._cloud.hosts:
            for candidate in _candidate_placements(rest[0], host):
                if found := self._exhaust((*fixed, candidate), rest[1:]):
                    return found
        return self._exhaust(fixed, rest[1:]) if self._objective == "admitted" else None

    def _may_reach(self, figure: int | Fraction, misses: int, rest: Sequence[Request]) -> bool:
        if self._objective == "admitted":
            return float(figure - sum(request.value for request in rest)) <= self._goal
        return float(figure) <= self._goal and misses <= self._by_policy.soft_misses


def _candidate_placements(request: Request, host: Host) -> Iterator[Placement]:
    """Every way to place the guest on the host. The verifier rejects the invalid ones."""
    wanted = request.demand.devices
    pools = [pool.name for pool in host.hardware.pools if any(d.matches(pool) for d in wanted)]
    for cells, pages in _cells(request, host):
        for devices in combinations_with_replacement(pools, sum(d.count for d in wanted)):
            pci = dict(Counter(devices))
            for providers in _providers(request, host):
                yield Placement(request.name, host.name, cells, pci, providers, pages)


def _cells(request: Request, host: Host) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    topology = request.demand.topology
    for cells in permutations(host.hardware.cells, len(topology.cells) if topology else 0):
        ids = tuple(cell.id for cell in cells)
        if topology and isinstance(topology.page_size, str):
            yield from ((ids, sizes) for sizes in product(*(c.page_memory_mb for c in cells)))
        else:
            yield ids, ()


def _providers(request: Request, host: Host) -> Iterator[dict[str, dict[str, int]]]:
    bundles = [
        bundle
        for group in request.demand.groups
        for bundle in ([group.resources] if group.suffix else [(r,) for r in group.resources])
    ]
    able = [[p for p in host.providers if all(r in p.inventories for r, _ in b)] for b in bundles]
    for chosen in product(*able):
        held: dict[str, Counter[str]] = {}
        for provider, bundle in zip(chosen, bundles, strict=True):
            if provider is not host.hardware.root:
                held.setdefault(provider.name, Counter()).update(dict(bundle))
        yield {name: dict(amounts) for name, amounts in held.items()}
