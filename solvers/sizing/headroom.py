"""How many more guests fit: by a scheduler, and at best."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from instances.formats.caveats import Caveat
from instances.formats.result import Placement, Stranded
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.likeness import fit_key
from solvers.bisection import largest
from solvers.budget import Budget
from solvers.exact.subproblems import place_all
from solvers.greedy.policy import ForkableScheduler, Policy
from solvers.model.fits import Ints
from solvers.overheads import has_time, keeping_back
from solvers.sizing.admission import most_placed, new_guest_caveats
from solvers.sizing.free_capacity import FreeCapacity
from solvers.sizing.stranded import StrandedFinder
from solvers.verify import check

# No answer places more guests than this one by one. Those on like hosts count once.
MOST_GUESTS = 200_000
# Half a replay tells little, so one may run this long even if that is more than its share.
_REPLAY_SECONDS = 2.0

PlacedGuests = Sequence[tuple[Request, Placement]]


class HostClassCount(NamedTuple):
    """What each of some like hosts takes. Its guests are `placed` as on one such host."""

    hosts: Sequence[int]
    by_policy: int
    placed: PlacedGuests
    bound: int


@dataclass(frozen=True)
class HeadroomCount:
    """The headroom in whole sets of guests, with the packing behind it."""

    by_policy: int
    found: int
    bound: int
    replayed: bool
    """False if the replay was cut short, so that the policy may place more."""
    placed: PlacedGuests = ()
    by_class: Sequence[HostClassCount] | None = None
    """These stand in place of `placed` where hosts do not affect each other."""
    shared_limit: int = 0
    """With `by_class`, the number that the shared providers allow in all."""
    fault: str | None = None
    """The rule that the policy's next placement breaks."""
    caveats: Sequence[Caveat] = ()

    def by_host(self, cloud: Cloud) -> Iterator[tuple[Host, Placement, int]]:
        """The best packing of one flavor, as this many guests like one placement on each host."""
        yield from ((cloud.host_named[p.host], p, 1) for _, p in self.placed)
        left = self.found  # A shared provider may allow fewer than the hosts do.
        for alike in self.by_class or ():
            for index in alike.hosts if alike.placed else ():
                guests = min(left, len(alike.placed))
                left -= guests
                yield cloud.hosts[index], alike.placed[0][1], guests

    def packing(self, cloud: Cloud) -> tuple[Cloud, tuple[Placement, ...]]:
        """The cloud with the new guests as its requests, and the best packing in full."""
        spread = (
            (request, _placed_like(placement, placement.request, cloud.hosts[host].name))
            for alike in self.by_class or ()
            for host in alike.hosts
            for request, placement in alike.placed
        )
        return _numbered(cloud, (*self.placed, *islice(spread, self.found)))


class HeadroomCounter:
    """Counts headroom on one cloud, whose requests are the guests that may be asked about.

    They are in no server group. A *set* is a sequence of them, and is booted in that order.
    """

    def __init__(self, cloud: Cloud, policy: Policy, seed: int) -> None:
        self.cloud, self.free = cloud, FreeCapacity(cloud)
        self._policy, self._seed = policy, seed

    def has_time(self, budget: Budget) -> bool:
        """Whether it is worth beginning another count. The first must also start the scheduler."""
        started = "_scheduler" in vars(self)
        return bool(budget.remaining) and (started or has_time(budget, self.cloud))

    def count(self, one_set: Sequence[Request], budget: Budget) -> HeadroomCount:
        limit = self.free.shared_limit(one_set[0]) if len(one_set) == 1 else None
        by_host = None
        if limit is not None:
            guest = one_set[0]
            by_host = self._by_room(guest, limit) or self._host_by_host(guest, limit, budget)
        return by_host or self._whole_cloud(one_set, budget)

    def bound_only(
        self, one_set: Sequence[Request], hosts: Sequence[int] | None = None
    ) -> HeadroomCount:
        """The answer when there is no time to place any guest."""
        bound = self.free.bound(Counter(one_set), hosts)
        return HeadroomCount(0, 0, bound, replayed=not bound)

    def count_on(
        self, hosts: Sequence[int], whole: HeadroomCount, one_set: Sequence[Request], budget: Budget
    ) -> HeadroomCount:
        """The count if only these hosts take guests. `whole` is the count on all hosts."""
        if whole.by_class:
            among = set(hosts)
            classes = [(alike, len(among.intersection(alike.hosts))) for alike in whole.by_class]
            return HeadroomCount(*_totals(classes, whole.shared_limit), whole.replayed)
        if not (budget.remaining and has_time(budget, self.cloud, passes=3)):
            return self.bound_only(one_set, hosts)
        others = self.cloud.host_index.keys() - {self.cloud.hosts[host].name for host in hosts}
        cloud = self.cloud.disable_hosts(others).with_requests(dict.fromkeys(one_set))
        return HeadroomCounter(cloud, self._policy, self._seed).count(one_set, budget)

    def stranded(
        self, count: HeadroomCount, set_size: int, in_demand: Sequence[Request], budget: Budget
    ) -> tuple[Stranded, ...] | None:
        """What the best packing leaves of no use to these guests. None if that takes too long."""
        guests = count.found * set_size
        if guests > MOST_GUESTS or not has_time(budget, self.cloud, 2, guests):
            return None
        cloud, placements = count.packing(self.cloud)
        cloud = cloud.with_requests((*cloud.requests, *in_demand)).under(self._policy.rules)
        return StrandedFinder(cloud).stranded(placements)

    def caveats(self) -> Sequence[Caveat]:
        """The model's and the scheduler's. If time is up, that one starts without the servers."""
        started = "_scheduler" in vars(self) or has_time(Budget(0), self.cloud)
        scheduler = self._scheduler if started else self._policy.start(self.cloud.emptied())
        return *scheduler.caveats(), *new_guest_caveats(self.cloud)

    @cached_property
    def _scheduler(self) -> ForkableScheduler:
        return self._policy.start_forkable(self.cloud, self._seed)

    @cached_property
    def _classes(self) -> list[list[int]]:
        """The hosts in classes, each of whose members takes equally many of any guest."""
        classes: defaultdict[Hashable, list[int]] = defaultdict(list)
        for index, host in enumerate(self.cloud.hosts):
            state = self.free.problem.free[index].tobytes(), self._scheduler.host_state(index)
            classes[fit_key(host, self.cloud.rules), state].append(index)
        return list(classes.values())

    @cached_property
    def _kinds(self) -> list[Ints]:
        """The hosts in kinds, whose members differ only in what they hold."""
        kinds: defaultdict[Hashable, list[int]] = defaultdict(list)
        for index, host in enumerate(self.cloud.hosts):
            kinds[fit_key(host, self.cloud.rules)].append(index)
        return [np.array(hosts) for hosts in kinds.values()]

    def _by_room(self, request: Request, limit: int) -> HeadroomCount | None:
        """A plain guest fills each host's room, if it fills the roomiest host of each kind."""
        if not (self._policy.refuses_only_without_room and self.free.is_plain(request)):
            return None
        most = self.free.most(request)
        roomiest = [int(hosts[most[hosts].argmax()]) for hosts in self._kinds]
        if (expected := int(most[roomiest].sum())) >= min(limit, MOST_GUESTS):
            return None
        filled = list(islice(self._scheduler.fill_hosts(request, roomiest), expected + 1))
        placed = [(request, placement) for placement in filled if placement]
        on_host = {placement.host: (request, placement) for _, placement in placed}
        if not len(filled) == len(placed) == expected:
            return None
        if check(*_numbered(self.cloud.only_hosts(on_host), placed)).violations:
            return None
        classes = []
        for hosts, first in zip(self._kinds, roomiest, strict=True):
            for count in np.unique(most[hosts]).tolist():
                own = [on_host[self.cloud.hosts[first].name]] * count if count else []
                alike = hosts[most[hosts] == count].tolist()
                classes.append(HostClassCount(alike, count, own, count))
        totals = _totals([(alike, len(alike.hosts)) for alike in classes], limit)
        return HeadroomCount(*totals, True, (), classes, limit)

    def _host_by_host(self, request: Request, limit: int, budget: Budget) -> HeadroomCount | None:
        """None if the order in which the policy takes the hosts might change its count."""
        firsts, replay = [hosts[0] for hosts in self._classes], _replay_budget(budget)
        on_host: defaultdict[str, list[tuple[Request, Placement]]] = defaultdict(list)
        replayed = True
        for count, placement in enumerate(self._scheduler.fill_hosts(request, firsts), 1):
            if placement is None or count >= limit:
                return None
            if count > MOST_GUESTS or not replay.remaining:
                replayed = False
                break
            on_host[placement.host].append((request, placement))
        placed = [guest for guests in on_host.values() for guest in guests]
        if check(*_numbered(self.cloud.only_hosts(on_host), placed)).violations:
            return None
        most, classes = self.free.most(request).tolist(), []
        for hosts in self._classes:
            own = on_host.get(self.cloud.hosts[hosts[0]].name, [])
            classes.append(HostClassCount(hosts, len(own), own, most[hosts[0]]))
        classes = list(self._solved_alone(request, classes, budget))
        totals = _totals([(alike, len(alike.hosts)) for alike in classes], limit)
        return HeadroomCount(*totals, replayed, (), classes, limit)

    def _solved_alone(
        self, request: Request, classes: Iterable[HostClassCount], budget: Budget
    ) -> Iterator[HostClassCount]:
        """Solve one host at a time, where the policy falls short of the quick bound."""
        free, solved = self.free.problem.free, dict[Hashable, tuple[PlacedGuests, int]]()
        fits = ((sorted(fit.rows), hosts.tolist()) for fit, hosts in self.free.fits(request))
        rows_on = {host: rows for rows, hosts in fits for host in hosts}
        for alike in classes:
            if len(alike.placed) >= alike.bound:
                yield alike
                continue
            index, host = alike.hosts[0], self.cloud.hosts[alike.hosts[0]]
            key = fit_key(host, self.cloud.rules), free[index, rows_on[index]].tobytes()
            if key not in solved and budget.remaining and alike.bound <= MOST_GUESTS:
                guests = _copies([request], alike.bound)
                alone = self.cloud.only_hosts([host.name]).with_requests(guests)
                best, bound = most_placed(
                    alone, _numbered(alone, alike.placed)[1], budget.part(0.5)
                )
                solved[key] = [(request, placement) for placement in best], bound
            placed, bound = solved.get(key, (alike.placed, alike.bound))
            yield alike._replace(placed=max(alike.placed, placed, key=len), bound=bound)

    def _whole_cloud(self, one_set: Sequence[Request], budget: Budget) -> HeadroomCount:
        size, bound = len(one_set), self.free.bound(Counter(one_set))
        reach = min(bound, MOST_GUESTS // size)
        scheduler, replay = self._scheduler.fork(), _replay_budget(budget)
        placed, replayed = list[tuple[Request, Placement]](), reach == bound
        for number, request in enumerate(islice(cycle(one_set), reach * size)):
            outcome = scheduler.place(_copy(request, number))
            if not isinstance(outcome, Placement) or not replay.remaining:
                replayed = not isinstance(outcome, Placement)
                break
            placed.append((request, outcome))
        cloud, placements = _numbered(self.cloud, placed)
        faults = check(cloud, placements).violations if placed else ()
        valid = [p.request for p in placements].index(str(faults[0].request)) if faults else None
        by_policy = len(placed[:valid]) // size
        packings: dict[int, PlacedGuests] = {by_policy: placed[: by_policy * size]}

        def passes(sets: int, part: Budget) -> bool | None:
            guests = {guest.name: guest for guest in _copies(one_set, sets * size)}
            attempt = place_all(self.cloud, guests.values(), part, [placements[: by_policy * size]])
            if attempt.all_fit:
                packings[sets] = [(guests[p.request], p) for p in attempt.placements]
            return attempt.all_fit

        found, proven = largest(by_policy, reach, passes, keeping_back(budget, cloud, passes=3))
        return HeadroomCount(
            by_policy,
            found,
            proven if proven < reach else bound,
            replayed or bool(faults),
            packings[found],
            fault=faults[0].reason if faults else None,
            caveats=scheduler.caveats(),
        )


def _totals(classes: Sequence[tuple[HostClassCount, int]], limit: int) -> tuple[int, int, int]:
    """The policy's count, the best found and the bound, over this many hosts of each class."""
    by_policy = sum(hosts * alike.by_policy for alike, hosts in classes)
    found = sum(hosts * len(alike.placed) for alike, hosts in classes)
    bound = sum(hosts * alike.bound for alike, hosts in classes)
    return min(by_policy, limit), min(found, limit), min(bound, limit)


def _replay_budget(budget: Budget) -> Budget:
    part = budget.part(0.7)
    least = min(_REPLAY_SECONDS, budget.remaining_overall)
    return replace(part, time_limit=max(part.time_limit, least))


def _copy(request: Request, number: int) -> Request:
    return Request(f"more-{number + 1}", request.demand, None, request.zone, request.project)


def _copies(one_set: Sequence[Request], count: int) -> list[Request]:
    return [_copy(request, n) for n, request in enumerate(islice(cycle(one_set), count))]


def _placed_like(like: Placement, name: str, host: str) -> Placement:
    return Placement(name, host, like.cells, like.pci, like.providers, like.page_sizes_kb)


def _numbered(cloud: Cloud, placed: PlacedGuests) -> tuple[Cloud, tuple[Placement, ...]]:
    """The cloud with a request of its own for each of these guests, and their placements."""
    guests = [_copy(request, number) for number, (request, _) in enumerate(placed)]
    named = (_placed_like(p, g.name, p.host) for g, (_, p) in zip(guests, placed, strict=True))
    return cloud.with_requests(guests), tuple(named)
