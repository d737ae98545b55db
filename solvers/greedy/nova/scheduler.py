"""Nova's way from a request to a host: filter, weigh, and claim with alternates."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from copy import copy
from itertools import islice
from math import inf
from typing import NamedTuple, Self

import numpy as np

from instances.formats.caveats import REPLAY, Caveat
from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.nova.config import NovaConfig
from instances.nova.stages import CLAIM
from solvers.greedy.decision import Attempt, Decision
from solvers.greedy.nova.arrays import Indices
from solvers.greedy.nova.batch import Batch, Landing
from solvers.greedy.nova.blockers import host_blockers
from solvers.greedy.nova.caveats import mismatches, omitted
from solvers.greedy.nova.closest_host import ClosestHost
from solvers.greedy.nova.decisions import drawn
from solvers.greedy.nova.draws import draw, draws
from solvers.greedy.nova.filter_chain import FilterChain
from solvers.greedy.nova.fitting import fitter_for
from solvers.greedy.nova.holdings import placement_of
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.kinds import RequestKind
from solvers.greedy.nova.out_of_tree import NovaClass, OutOfTree
from solvers.greedy.nova.pci import pci_tracking
from solvers.greedy.nova.probe import NovaProbe
from solvers.greedy.nova.proposals import proposed_weighers
from solvers.greedy.nova.ranking import Ranking
from solvers.greedy.nova.room.weigher import listed_weighers
from solvers.greedy.nova.weighers import Weigher
from solvers.greedy.policy import ForkableScheduler
from solvers.greedy.simulate import BatchScheduler, Event

_MOST_ORDERED = 1000  # Placement lists no more candidates than this by default.


class _Plan(NamedTuple):
    """What `place` would do: the outcome, the claims that fail by host, and the one that holds."""

    outcome: Placement | Rejection
    failures: Mapping[int, str]
    landing: Landing | None = None


class NovaScheduler(ForkableScheduler, BatchScheduler):
    """Nova's scheduler, conductor and compute claims on one cloud."""

    def __init__(
        self,
        cloud: Cloud,
        config: NovaConfig,
        extra_weighers: Sequence[Weigher | NovaClass],
        seed: int,
    ) -> None:
        self._config, self._seed = config, seed
        self._extra_weighers = [extra for extra in extra_weighers if isinstance(extra, Weigher)]
        classes = [extra for extra in extra_weighers if isinstance(extra, NovaClass)]
        self._out_of_tree = OutOfTree(classes, config) if classes else None
        self._fitter = fitter_for(cloud, config)
        self._held: dict[Request, Landing] = {}
        self._counts: Counter[str] = Counter()
        self._decided = 0
        self._cut_short: str | None = None
        self._set_up(cloud, HostManager(cloud, pci_tracking(cloud, config), config))
        if classes:
            self._manager.list_residents()

    def _set_up(self, cloud: Cloud, manager: HostManager) -> None:
        config, self._manager = self._config, manager
        self._filters = FilterChain(cloud, config, manager, self._fitter, self._out_of_tree)
        self._closest_host = ClosestHost(self._filters)
        stock, self._room = listed_weighers(manager, config)
        self._weighers = (
            *(self._out_of_tree.among(stock, len(cloud.hosts)) if self._out_of_tree else stock),
            *proposed_weighers(manager, config),
            *(weigher.bound() for weigher in self._extra_weighers),
        )
        self._ranking = Ranking([w for w in self._weighers if w.has_a_say], len(cloud.hosts))
        self._demands = dict.fromkeys(request.demand for request in cloud.requests)
        """Every demand met so far, for the caveats."""
        self._mismatches = tuple(mismatches(cloud, config))

    def place(self, request: Request) -> Placement | Rejection:
        manager, plan = self._manager, self._plan(request)
        self._decided += 1
        for index in plan.failures:
            self._counts["failed_claims"] += 1
            if self._config.consecutive_build_service_disable_threshold:
                manager.count_build(index, failed=True)
        if plan.failures and request.group and self._config.track_instance_changes:
            first = next(iter(plan.failures))
            self._counts["stale_members"] += manager.leave_stale_member(first, request.group)
        if plan.landing:
            index, holding, _ = self._held[request] = plan.landing
            manager.change(index, request, holding, +1)
            manager.count_build(index, failed=False)
        return plan.outcome

    def release(self, request: Request) -> None:
        if held := self._held.pop(request, None):  # unless it went with an excluded host
            self._manager.change(held[0], request, held[1], -1)

    def play(self, events: Sequence[Event]) -> list[Placement | Rejection]:
        """One compiled loop takes the events, and leaves to `place` those that it cannot decide."""
        config, first = self._config, self._decided
        in_order = not self._out_of_tree and not config.shuffle_best_same_weighed_hosts
        batch = Batch(events, self._filters, self._held, in_order and self._ranking.is_tabulated())
        self._demands.update(dict.fromkeys([r.demand for arrives, r in events if arrives]))
        if config.host_subset_size > 1:
            batch.set_draws(draws(self._seed, first, batch.arrivals))
        stop = -1
        while True:
            limit = inf if self._cut_short else config.max_placement_results
            stop = batch.play(stop + 1, self._ranking.arrays, config.host_subset_size, limit)
            if stop == len(events):
                break
            arrives, request = events[stop]
            if arrives:
                self._decided = first + batch.arrivals_before(stop)
                batch.settle(stop, self.place(request))
            else:
                self.release(request)
        self._decided = first + batch.arrivals
        return batch.finish()

    def fork(self, cloud: Cloud | None = None) -> Self:
        """`cloud` is an edit of this scheduler's, which may add hosts and change allocations.

        It has the same servers, and the same hosts first, with the same totals, cells and devices.
        """
        fork = copy(self)
        fork._held, fork._demands = self._held.copy(), self._demands.copy()
        fork._counts, fork._cut_short = Counter(), None
        if cloud is None:
            fork._filters = self._filters.fork()
            fork._manager = fork._filters.manager
        else:
            fork._set_up(cloud, self._manager.moved_to(cloud, pci_tracking(cloud, self._config)))
            # The fork numbers its kinds afresh, so Python releases the guests placed so far.
            fork._held = {guest: (*landing[:2], None) for guest, landing in self._held.items()}
            kept = set(map(id, cloud.allocations))
            before = self._manager.cloud.allocations
            fork._manager.allocate((held for held in before if id(held) not in kept), -1)
            known = set(map(id, before))
            fork._manager.allocate((held for held in cloud.allocations if id(held) not in known), 1)
        return fork

    def exclude(self, hosts: Collection[str]) -> None:
        gone = {self._manager.cloud.host_index[name] for name in hosts}
        for request in [request for request, (index, _, _) in self._held.items() if index in gone]:
            self.release(request)
        for index in gone:
            self._manager.exclude(index)

    def probe(self) -> NovaProbe:
        """The hosts as they are now, for questions about single hosts and weighers."""
        return NovaProbe(self._filters.fork())

    def host_state(self, host: int) -> Hashable:
        """An operator's filter may tell any two hosts apart."""
        return host if self._filters.own_filters else self._manager.state(host)

    def fill_hosts(self, request: Request, hosts: Sequence[int]) -> Iterator[Placement | None]:
        self._demands[request.demand] = None
        if self._filters.static.rejection(request):
            return
        # An operator's filters may read other hosts, and Nova orders no lone host's candidates.
        if self._filters.own_filters or self._orders_candidates(request):
            yield None
            return
        manager, fitter, demand = self._manager, self._fitter, request.demand
        self._note_long_answer(request, self._filters.kind_of(request))
        passing = set(self._filters.survivors(request).tolist())
        for host in filter(passing.__contains__, hosts):
            (state, shared), left = manager.room(host, demand), self._filters.guests_left(host)
            while left > 0 and (candidate := fitter.host_fit(demand, state, shared).candidate):
                holding = fitter.claim(demand, state, candidate).holding
                if not holding:  # a failed claim uses up attempts, so the order of hosts matters
                    yield None
                    return
                yield placement_of(request, manager.hosts[host].name, state.layout, holding)
                state, left = state.after(holding, +1), left - 1

    def explain(self, request: Request) -> Decision:
        plan, filters = self._plan(request), self._filters.fork()
        then = filters.manager
        left: dict[str, Indices] = {}
        hosts: Indices = np.zeros(0, np.intp)
        if not filters.static.rejection(request):
            for stage, mask in filters.narrowing(request):
                left[stage] = hosts = mask.nonzero()[0]
        names, weights = self._names(hosts), self._ranking.weights(filters, request, hosts)
        attempts = [Attempt(then.hosts[n].name, reason) for n, reason in plan.failures.items()]
        if isinstance(plan.outcome, Placement):
            attempts.append(Attempt(plan.outcome.host, None))
        return Decision(
            plan.outcome,
            {stage: self._names(indices) for stage, indices in left.items()},
            {
                weigher.name: dict(zip(names, weigher.weighings(then, request, hosts), strict=True))
                for weigher in self._weighers
            },
            {names[n]: float(weights[n]) for n in np.argsort(-weights, kind="stable")},
            tuple(attempts),
            lambda host: host_blockers(request, then.cloud.host_index[host], filters),
        )

    def caveats(self) -> Sequence[Caveat]:
        found = [*self._mismatches, *omitted(self._manager.cloud, self._config, self._demands)]
        if own := self._out_of_tree:
            found = [*(c for c in found if not own.runs(c.not_modelled)), *own.caveats()]
        if self._cut_short:
            text = (
                f"max_placement_results = {self._config.max_placement_results} would cut "
                f"Placement's answer short, first for {self._cut_short}; the real Nova then "
                "sees only some of the hosts, and the replay sees all"
            )
            found.append(Caveat(text, REPLAY))
        return found

    def counts(self) -> Mapping[str, int]:
        return dict(+self._counts)

    def _note_long_answer(self, request: Request, kind: RequestKind) -> None:
        """Nova lifts `max_placement_results` for a member of a server group."""
        limit = self._config.max_placement_results
        if not self._cut_short and not request.group and self._filters.lists_more(kind, limit):
            self._cut_short = request.name

    def _plan(self, request: Request) -> _Plan:
        self._demands[request.demand] = None
        if reason := self._filters.static.rejection(request):
            return _Plan(Rejection(request.name, "prefilter", reason), {})
        kind = self._filters.kind_of(request)
        self._note_long_answer(request, kind)
        once = request.origin and not request.origin.alternates
        attempts = 1 if once else self._config.max_attempts
        plan = self._claim(request, islice(self._ranked(request, kind), attempts))
        return plan or _Plan(self._closest_host.rejection(self._filters, request, kind), {})

    def _ranked(self, request: Request, kind: RequestKind) -> Iterator[int]:
        """The chosen host, then the alternates. The first claim mostly holds, so find them late."""
        config, filters, ranking = self._config, self._filters, self._ranking
        subset, shuffle = config.host_subset_size, config.shuffle_best_same_weighed_hosts
        tabulated = ranking.is_tabulated(request) and not filters.own_filters and not shuffle
        if tabulated:
            order = ranking.best(filters, request, kind, subset)
        else:
            hosts = filters.survivors(request)
            weights = ranking.weights(filters, request, hosts)
            order = hosts[(-weights).argsort(kind="stable")]
        if not (choices := min(subset, len(order))):
            return
        # A stream for each decision, so that `explain` draws what `place` will.
        if shuffle:
            random = np.random.default_rng((self._seed % 2**64, self._decided))
            random.shuffle(order[: np.count_nonzero(weights == weights.max())])
            chosen = int(random.integers(choices))
        else:
            chosen = drawn(draw(self._seed, self._decided), choices) if choices > 1 else 0
        yield int(order[chosen])
        if tabulated:
            order = ranking.best(filters, request, kind, max(subset, config.max_attempts))
        yield from np.delete(order, chosen).tolist()

    def _claim(self, request: Request, ranked: Iterator[int]) -> _Plan | None:
        """None if there is no host to try."""
        manager, demand = self._manager, request.demand
        failures: dict[int, str] = {}
        # Nova runs no weigher for a lone host.
        ordered = self._orders_candidates(request) and len(self._filters.survivors(request)) > 1
        for index in ranked:
            state, shared = manager.room(index, demand)
            candidate = self._fitter.host_fit(demand, state, shared).candidate
            assert candidate
            if self._room and ordered:
                passing = islice(self._fitter.all_passing(demand, state, shared), _MOST_ORDERED)
                candidate = self._room.best(manager, index, demand, passing)
            holding, failure = self._fitter.claim(demand, state, candidate)
            if holding:
                placement = placement_of(request, manager.hosts[index].name, state.layout, holding)
                return _Plan(placement, failures, (index, holding, None))
            failures[index] = failure
        if not failures:
            return None
        tried = "; ".join(f"on {manager.hosts[n].name}, {why}" for n, why in failures.items())
        return _Plan(Rejection(request.name, CLAIM, f"every claim failed: {tried}"), failures)

    def _orders_candidates(self, request: Request) -> bool:
        return bool(self._room and self._room.guest(request.demand).chooses)

    def _names(self, hosts: Indices) -> tuple[str, ...]:
        return tuple(self._manager.hosts[index].name for index in hosts.tolist())
