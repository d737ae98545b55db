"""How many more guests fit: by a scheduler, and at best."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

from instances.formats.result import Placement
from instances.model.cloud import Cloud, Request
from solvers.bisection import largest
from solvers.budget import Budget
from solvers.exact.subproblems import place_all
from solvers.greedy.nova import NovaPolicy
from solvers.greedy.policy import Policy, Scheduler
from solvers.greedy.proxmox.policy import ProxmoxPolicy
from solvers.greedy.classic.policy import ScoringPolicy
from solvers.model.rows import standing_usage
from solvers.sizing.free_capacity import Room
from solvers.sizing.largest_packing import most_placed, without
from solvers.verify import check

MOST_GUESTS = 200_000
"""That are placed one by one for an answer. Like hosts count once."""
_LEAST_SECONDS = 0.2  # for a replay, even when reading the cloud took all the time

Seats = Sequence[tuple[Request, Placement]]


class Share(NamedTuple):
    """What each of some like hosts takes. The seats are on the first."""

    hosts: Sequence[int]
    by_policy: int
    seats: Seats
    bound: int


@dataclass(frozen=True)
class Count:
    """In whole sets of the mix."""

    by_policy: int
    found: int
    bound: int
    replayed: bool
    """False if the replay was cut short, so that the policy may place more."""
    seats: Seats = ()
    shares: Sequence[Share] | None = None
    """In place of `seats`, where hosts do not affect each other."""
    shared_limit: int = 0
    """With `shares`: shared providers allow so many in all."""
    fault: str | None = None
    """The rule that the policy's next placement breaks."""

    def packing(self, cloud: Cloud) -> tuple[Cloud, tuple[Placement, ...]]:
        """The best packing in full, and the cloud with its guests as the requests."""
        spread = (
            (request, _seat(placement, placement.request, cloud.hosts[host].name))
            for share in self.shares or ()
            for host in share.hosts
            for request, placement in share.seats
        )
        return _numbered(cloud, (*self.seats, *islice(spread, self.found)))


class Filler:
    """The cloud's requests are the kinds of guest that may be asked about, in no group."""

    def __init__(self, cloud: Cloud, policy: Policy, seed: int) -> None:
        self.cloud, self.room, self._policy = cloud, Room(cloud), policy
        self._nova = None
        if isinstance(policy, NovaPolicy):
            self._nova = policy.start(cloud, seed)
        self.scheduler: Scheduler = self._nova or policy.start(cloud, seed)
        self._classes = self._like_hosts()

    def count(self, mix: Mapping[Request, int], budget: Budget) -> Count:
        [(request, size), *others] = mix.items()
        limit = None if others or size > 1 else self.room.shared_limit(request)
        apart = None if limit is None else self._host_by_host(request, limit, budget)
        return apart or self._in_one_piece(mix, budget)

    def _like_hosts(self) -> list[list[int]]:
        used, compiler = standing_usage(self.cloud), self.room.problem.compiler
        classes: dict[Hashable, list[int]] = {}
        for index, host in enumerate(self.cloud.hosts):
            held = (
                frozenset(used.get(index, {}).items()),
                self._nova and self._nova.host_state(index),
            )
            classes.setdefault((compiler.host_key(host), held), []).append(index)
        return list(classes.values())

    def _host_by_host(self, request: Request, limit: int, budget: Budget) -> Count | None:
        """None if the order in which the policy takes the hosts might change its count."""
        replay = _replay_time(budget)
        seats: list[tuple[Request, Placement]] = []
        for placement in islice(self._fill_first_hosts(request, replay), MOST_GUESTS):
            if placement is None or len(seats) + 1 >= limit:
                return None
            seats.append((request, placement))
        replayed = len(seats) < MOST_GUESTS and bool(replay.remaining)
        if seats and check(*_numbered(self.cloud, seats)).violations:
            return None
        taken: dict[int, list[tuple[Request, Placement]]] = {}
        for seat in seats:
            taken.setdefault(self.cloud.host_index[seat[1].host], []).append(seat)
        most = self.room.most(request).tolist()
        shares = [
            Share(hosts, len(own := taken.get(hosts[0], [])), own, most[hosts[0]])
            for hosts in self._classes
        ]
        shares = list(self._improved(request, shares, budget))
        by_policy, found, bound = totals(((s, len(s.hosts)) for s in shares), limit)
        return Count(by_policy, found, bound, replayed, (), shares, limit)

    def _fill_first_hosts(self, request: Request, budget: Budget) -> Iterator[Placement | None]:
        policy = self._policy
        if self._nova:
            for placement in self._nova.fill_hosts(request, [hosts[0] for hosts in self._classes]):
                if not budget.remaining:
                    return
                yield placement
        elif isinstance(policy, ScoringPolicy) or (
            isinstance(policy, ProxmoxPolicy) and not policy.unchecked
        ):
            firsts_only = without(self.cloud, (n for hosts in self._classes for n in hosts[1:]))
            scheduler = policy.start(firsts_only, budget.seed)
            yield from (placement for _, placement in _booted(scheduler, [request], budget))
        else:
            yield None

    def _improved(self, request: Request, shares: list[Share], budget: Budget) -> Iterator[Share]:
        """Solves one host at a time, where the policy falls short of the quick bound."""
        problem, solved = self.room.problem, dict[Hashable, tuple[Seats, int]]()
        rows = {
            n: sorted(fit.rows) for fit, hosts in self.room.fits(request) for n in hosts.tolist()
        }
        for share in shares:
            if len(share.seats) >= share.bound:
                yield share
                continue
            index, host = share.hosts[0], self.cloud.hosts[share.hosts[0]]
            key = problem.compiler.host_key(host), problem.free[index, rows[index]].tobytes()
            if key not in solved and budget.remaining and share.bound <= MOST_GUESTS:
                guests = _copies([request], share.bound)
                alone = _only(self.cloud, index, guests)
                valid = _numbered(alone, share.seats)[1]
                best, bound = most_placed(alone, valid, budget.part(0.5))
                solved[key] = [(request, placement) for placement in best], bound
            seats, bound = solved.get(key, (share.seats, share.bound))
            yield share._replace(seats=max(share.seats, seats, key=len), bound=bound)

    def _in_one_piece(self, mix: Mapping[Request, int], budget: Budget) -> Count:
        one_set, bound = _interleaved(mix), self.room.bound(mix)
        size, replay = len(one_set), _replay_time(budget)
        reach = min(bound, MOST_GUESTS // size)
        scheduler = self._policy.start(self.cloud, budget.seed)
        seats = list(islice(_booted(scheduler, one_set, replay), reach * size))
        replayed = bool(replay.remaining) and (reach == bound or len(seats) < reach * size)
        cloud, placements = _numbered(self.cloud, seats)
        faults = check(cloud, placements).violations
        valid = [p.request for p in placements].index(str(faults[0].request)) if faults else None
        by_policy = len(seats[:valid]) // size
        packings: dict[int, Seats] = {by_policy: seats[: by_policy * size]}

        def passes(sets: int, part: Budget) -> bool | None:
            guests = {guest.name: guest for guest in _copies(one_set, sets * size)}
            start = placements[: by_policy * size]
            attempt = place_all(self.cloud, guests.values(), part, [start])
            if attempt.all_fit:
                packings[sets] = [(guests[p.request], p) for p in attempt.placements]
            return attempt.all_fit

        found, proven = largest(by_policy, reach, passes, budget)
        return Count(
            by_policy,
            found,
            proven if proven < reach else bound,
            replayed or bool(faults) or by_policy == bound,
            packings[found],
            fault=faults[0].reason if faults else None,
        )


def totals(shares: Iterable[tuple[Share, int]], limit: int) -> tuple[int, int, int]:
    """By the policy, found, and the bound, over so many hosts of each share."""
    by_policy = found = bound = 0
    for share, hosts in shares:
        by_policy += hosts * share.by_policy
        found += hosts * len(share.seats)
        bound += hosts * share.bound
    return min(by_policy, limit), min(found, limit), min(bound, limit)


def _replay_time(budget: Budget) -> Budget:
    part = budget.part(0.7)
    return replace(part, time_limit=max(part.time_limit, _LEAST_SECONDS))


def _booted(
    scheduler: Scheduler, one_set: Sequence[Request], budget: Budget
) -> Iterator[tuple[Request, Placement]]:
    """Set after set, up to the first refusal."""
    for number, request in enumerate(cycle(one_set)):
        outcome = scheduler.place(_copy(request, number))
        if not isinstance(outcome, Placement) or not budget.remaining:
            return
        yield request, outcome


def _interleaved(mix: Mapping[Request, int]) -> list[Request]:
    """One set, with each flavor spread evenly through it."""
    turns = [((n + 0.5) / count, request) for request, count in mix.items() for n in range(count)]
    return [request for _, request in sorted(turns, key=lambda turn: turn[0])]


def _copy(request: Request, number: int) -> Request:
    return Request(f"more-{number + 1}", request.demand, None, request.zone, request.project)


def _copies(one_set: Sequence[Request], count: int) -> list[Request]:
    return [_copy(request, n) for n, request in enumerate(islice(cycle(one_set), count))]


def _seat(like: Placement, name: str, host: str) -> Placement:
    return Placement(name, host, like.cells, like.pci, like.providers, like.page_sizes_kb)


def _numbered(cloud: Cloud, seats: Seats) -> tuple[Cloud, tuple[Placement, ...]]:
    guests = tuple(_copy(request, number) for number, (request, _) in enumerate(seats))
    named = (_seat(p, guest.name, p.host) for guest, (_, p) in zip(guests, seats, strict=True))
    return replace(cloud, requests=guests), tuple(named)


def _only(cloud: Cloud, index: int, requests: Iterable[Request]) -> Cloud:
    host = cloud.hosts[index]
    held = tuple(entry for entry in cloud.allocations if entry.host == host.name)
    return replace(
        cloud,
        allocations=held,
        hosts=(host,),
        servers=tuple(server for server in cloud.servers if server.placement.host == host.name),
        requests=tuple(requests),
    )
