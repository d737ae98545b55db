"""Finding new homes for the guests of lost hosts, while every other guest stays put."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from instances.formats.caveats import Caveat
from instances.formats.result import Placement, Rejection
from instances.formats.schema import AllocationSpec
from instances.mobility.rule import Mobility, Purpose
from instances.model.cloud import Cloud
from instances.model.groups import Group
from instances.model.guests import Request, Server
from instances.model.host import DEFAULT_ZONE
from instances.model.likeness import occupied_keys
from instances.model.names import some_of
from instances.nova.catalogue import GROUP_FILTERS
from solvers.budget import Budget
from solvers.greedy.nova.filter_chain import REACH
from solvers.greedy.policy import ForkableScheduler, Policy, Scheduler
from solvers.overheads import has_time
from solvers.sizing.admission import left_out, most_placed
from solvers.sizing.free_capacity import FreeCapacity
from solvers.verify import check
from solvers.verify.packing import Evaluation
from solvers.verify.running import Occupancy, running_occupancy

Order = Callable[[Sequence[Request]], Iterable[Request]]
"""Puts the guests of a lost host, which it gets in file order, in the order of their evacuation."""


@dataclass(frozen=True)
class Evacuation:
    """What a scheduler does with the guests of some lost hosts."""

    guests: tuple[Request, ...]
    homeless: dict[str, str]
    """Each guest that is refused or placed against a rule, with the reason."""
    placements: tuple[Placement, ...] = ()
    """All that the scheduler made, also those that break a rule."""
    valid: tuple[Placement, ...] = ()
    caveats: Sequence[Caveat] = ()
    held_by_zone: dict[str, str] = field(default_factory=dict)
    """The zone of each refused guest that the scheduler would place in another zone."""
    unsure: dict[str, str] = field(default_factory=dict)
    """Each guest that has a home only if a missing fact allows it, with what that is."""
    overfills: int = 0
    """How many guests the real scheduler, which checks no capacity, puts where memory is short."""


def after_losing(
    cloud: Cloud, hosts: Collection[str], guests: Iterable[Request] | None = None
) -> Cloud:
    """The cloud without these hosts. Their servers are its first requests, unless `guests` are."""
    left = cloud.evict(cloud.only_hosts(hosts).servers).remove_hosts(hosts)
    return left if guests is None else left.with_requests(guests)


class Evacuator:
    """Tries one loss after another on a cloud. The cloud's pending requests are left out.

    In a `drain` the guests are migrated, and otherwise restarted. With `room_only`, a hard affinity
    group is booted anew, though Nova moves no member off the group's hosts.
    """

    def __init__(
        self, cloud: Cloud, policy: Policy, seed: int, drain: bool = False, room_only: bool = False
    ) -> None:
        self._holds_groups = bool(policy.nova_config) and not room_only
        self._drain, self._policy, self._seed = drain, policy, seed
        self._purpose: Purpose = "move" if drain else "restart"
        self.mobility = Mobility(cloud, policy.nova_config, leaving=cloud.host_index)
        # Rules and caveats depend on what is asked for, so here every server is also a request.
        asked = (server.as_request(0, self.targets(server)) for server in cloud.servers)
        self.cloud = cloud.with_requests(asked).under(policy.rules)
        self._running = self.cloud.with_requests(())
        self._consumers = {held.consumer for held in cloud.allocations}
        self._consumers |= {move.server for move in cloud.migrations or ()}
        self._group_hosts: defaultdict[Group | None, Counter[str]] = defaultdict(Counter)
        for server in cloud.servers:
            if server.group:
                self._group_hosts[server.group][server.placement.host] += 1
        self._occupancies: dict[str, Occupancy] = {}

    def targets(self, server: Server) -> frozenset[str] | None:
        """The hosts on which it may find a home, or None for all."""
        return self.mobility.targets(server, self._purpose, doubtful=True)

    def has_doubts(self, lost: Collection[str]) -> bool:
        """Whether it is unknown of some server of these hosts where it can go."""
        servers = (server for host in lost for server in self._running.servers_on(host))
        return any(self.targets(s) is not self.mobility.targets(s, self._purpose) for s in servers)

    def is_tied(self, server: Server) -> bool:
        """Whether no room on any other host would save it from the loss of its own."""
        own, targets = {server.placement.host}, self.targets(server)
        by_group = self._holds_groups and server.group and server.group.must_be_together
        return bool(by_group) or (targets is not None and targets <= own)

    @cached_property
    def kinds(self) -> dict[str, int]:
        """A number for each host. Hosts with the same one could swap places unnoticed."""
        if self._policy.reads_load:
            return dict(self.cloud.host_index)
        numbers: dict[Hashable, int] = {}
        keys = zip(self.cloud.hosts, occupied_keys(self.cloud), strict=True)
        return {host.name: numbers.setdefault((key, host.cost), len(numbers)) for host, key in keys}

    def interchangeable_hosts(self, lost_together: int = 1) -> list[list[str]]:
        """The hosts in runs whose members stand for each other in a replay, the fullest first.

        Like hosts must be neighbours in the order that settles the scheduler's ties. Guests are
        evicted in file order, so if several are lost, their servers must be neighbours too.
        """
        cloud, runs = self._running, list[list[str]]()
        for name in (cloud.hosts[index].name for index in self._policy.tie_order(cloud)):
            last = runs[-1][-1] if runs else name
            both = cloud.server_indices[last] + cloud.server_indices[name]
            adjacent = lost_together == 1 or both == [both[0] + n for n in range(len(both))]
            if runs and adjacent and self.kinds[last] == self.kinds[name]:
                runs[-1].append(name)
            else:
                runs.append([name])
        return sorted(runs, key=lambda run: -memory_in_use(cloud, run[0]))

    def guests_of(self, lost: Collection[str]) -> list[Request]:
        """The guests that the scheduler is asked to place, in the order in which it takes them."""
        indices = sorted(index for host in lost for index in self.cloud.server_indices[host])
        return [self.cloud.requests[index] for index in indices]

    def replay(self, lost: Collection[str], order: Order = tuple) -> Evacuation:
        """The scheduler places the guests one by one, and the verifier judges."""
        guests = tuple(order(self.guests_of(lost)))
        if not guests or len(lost) == len(self.cloud.hosts):
            return Evacuation(guests, {guest.name: "no host is left" for guest in guests})
        servers = {server.name: server for server in self._servers_on(lost)}
        scheduler, outcomes, judged = self._place(lost, guests)
        placed = tuple(outcome for outcome in outcomes if isinstance(outcome, Placement))
        refusals = [outcome for outcome in outcomes if isinstance(outcome, Rejection)]
        homeless = {r.request: self._reason(r, servers[r.request], lost) for r in refusals}
        homeless |= {str(v.request): f"breaks a rule {v.reason}" for v in judged.violations}
        unsure = {
            p.request: why for p in placed if (why := self._doubt(servers[p.request], p.host))
        }
        overfills = scheduler.counts().get("memory_overfills", 0)
        caveats = tuple(scheduler.caveats())
        found = Evacuation(guests, homeless, placed, judged.valid, caveats, {}, unsure, overfills)
        names = {refusal.request for refusal in refusals}
        zoned = (g for g in guests if g.zone and g.name in names and not self._held_back(g, lost))
        return self._with_zones_blamed(found, zoned, scheduler)

    def homeless(
        self, lost: Collection[str], guests: Sequence[Request], budget: Budget | None = None
    ) -> tuple[str, ...]:
        """Those of these guests that `replay` finds no home for. It is quicker, with no reasons.

        Raises TimeoutError if the budget runs out.
        """
        some_left = len(lost) < len(self.cloud.hosts)
        housed = self._place(lost, guests, budget)[2].valid if some_left else ()
        return tuple(guest.name for guest in left_out(guests, housed))

    def _place(
        self, lost: Collection[str], guests: Sequence[Request], budget: Budget | None = None
    ) -> tuple[Scheduler, list[Placement | Rejection], Evaluation]:
        if afresh := self.frees_allocations(lost):
            scheduler = self._policy.start(after_losing(self._running, lost, guests), self._seed)
        else:
            scheduler = self.scheduler.fork()
            scheduler.exclude(lost)
        outcomes = []
        for guest in guests:
            if budget and not budget.remaining:
                raise TimeoutError
            outcomes.append(self._held_back(guest, lost) or scheduler.place(guest))
        placed = [outcome for outcome in outcomes if isinstance(outcome, Placement)]
        if afresh or not self._shared_providers_hold(lost, placed):
            return scheduler, outcomes, check(after_losing(self._running, lost, guests), placed)
        return scheduler, outcomes, self._check_targets(lost, guests, placed)

    def _check_targets(
        self, lost: Collection[str], guests: Sequence[Request], placed: Sequence[Placement]
    ) -> Evaluation:
        """The verifier sees only the hosts that were chosen, each of which it counts just once."""
        named, held = self._running.host_named, Occupancy()
        targets = tuple(
            {named[p.host]: None for p in placed if p.host in named and p.host not in lost}
        )
        for host in targets:
            if host.name not in self._occupancies:
                alone = self._running.only_hosts([host.name])
                self._occupancies[host.name] = running_occupancy(alone)
            own = self._occupancies[host.name]
            held.hosts[host], held.guests[host] = dict(own.hosts.get(host, {})), own.guests[host]
        for group in (guest.group for guest in guests if guest.group):
            members = self._group_hosts[group].items()
            held.members[group] = Counter({named[h]: n for h, n in members if h not in lost})
        seen = replace(self._running, hosts=targets, servers=(), requests=tuple(guests))
        return check(seen, placed, held=held)

    def best(
        self, lost: Collection[str], replayed: Evacuation, budget: Budget
    ) -> tuple[tuple[Placement, ...], int]:
        """The most guests found a home for, and a bound on their number."""
        bound = len(replayed.guests)
        compiled = "free" in vars(self) or has_time(budget, self.cloud)
        if local := compiled and not self.frees_allocations(lost):
            bound = self.free.most_of(replayed.guests, [self.cloud.host_index[h] for h in lost])
        if len(replayed.valid) == bound or not budget.remaining:
            return replayed.valid, bound
        cloud = self._running
        if local and not cloud.shared_providers:
            cloud = cloud.only_hosts({*lost, *self._worth_trying(lost, replayed)})
        left = after_losing(cloud, lost, replayed.guests)
        placements, proven = most_placed(left, replayed.valid, budget)
        return placements, min(bound, proven)

    def _worth_trying(self, lost: Collection[str], replayed: Evacuation) -> Iterator[str]:
        """Hosts that hold as many of the guests as all hosts do.

        A plain guest with as many hosts to choose from as there are guests always finds one unused.
        """
        yield from (placement.host for placement in replayed.valid)
        for guest in replayed.guests:
            most, members = self.free.most(guest), self._group_hosts[guest.group]
            hosts = np.argsort(-most, kind="stable")[: np.count_nonzero(most)]
            if guest.group and guest.group.must_be_together:
                yield from members
            elif self.free.is_plain(guest):
                hosts = hosts[: len(replayed.guests) + len(lost) + len(members)]
            yield from (self.cloud.hosts[host].name for host in hosts.tolist())

    def best_of_each(
        self, losses: Sequence[tuple[Collection[str], Evacuation]], budget: Budget
    ) -> Iterator[tuple[tuple[str, ...], int, tuple[Placement, ...] | None]]:
        """The guests that each loss leaves without a home at best, a bound, and the packing.

        Losses of like hosts are solved once, and then leave guests of the same kinds homeless. The
        packing is None if it is that of a like loss.
        """
        keys = [tuple(sorted(self.kinds[host] for host in lost)) for lost, _ in losses]
        failing = {key for key, (_, replay) in zip(keys, losses, strict=True) if replay.homeless}
        turns = budget.each(failing, shares=4, counting="failing cases")
        solved: dict[Hashable, tuple[Counter[Hashable], int]] = {}
        for key, (lost, replay) in zip(keys, losses, strict=True):
            if not replay.homeless:
                yield (), 0, replay.valid
            elif key not in solved:
                best, most = self.best(lost, replay, next(turns)[1])
                left, bound = left_out(replay.guests, best), len(replay.guests) - most
                solved[key] = Counter(map(guest_kind, left)), bound
                yield tuple(guest.name for guest in left), bound, best
            elif solved[key][0].total() < len(replay.homeless):
                yield tuple(_of_kinds(replay.guests, solved[key][0].copy())), solved[key][1], None
            else:
                yield tuple(replay.homeless), solved[key][1], replay.valid

    @cached_property
    def scheduler(self) -> ForkableScheduler:
        """The policy on the cloud as it runs. Only its forks may place guests."""
        return self._policy.start_forkable(self.cloud, self._seed)

    @cached_property
    def free(self) -> FreeCapacity:
        alike = {self.shape_key(guest): guest for guest in self.cloud.requests}
        return FreeCapacity(self.cloud.with_requests(alike.values()))

    def shape_key(self, guest: Request) -> Hashable:
        """Guests with the same key fit the same hosts, but for their groups."""
        return guest.demand, guest.zone, guest.only_hosts, self.cloud.rules.guest_key(guest)

    def _servers_on(self, hosts: Collection[str]) -> tuple[Server, ...]:
        return self.cloud.only_hosts(hosts).servers

    def _held_back(self, guest: Request, lost: Collection[str]) -> Rejection | None:
        """Nova counts the server's own host among its group's, even if it is the only member."""
        targets, group = guest.only_hosts, guest.group
        if targets is not None and len(targets) <= len(lost) and targets.issubset(lost):
            return Rejection(guest.name, REACH, "")
        if not (self._holds_groups and group and group.must_be_together):
            return None
        if not (hosts := set(self._group_hosts[group])).issubset(lost):
            return None
        reason = f"its affinity group {group.name} ties it to {some_of(sorted(hosts))}"
        return Rejection(guest.name, GROUP_FILTERS["affinity"], reason)

    def _reason(self, refusal: Rejection, server: Server, lost: Collection[str]) -> str:
        said = [f"{refusal.stage}: {refusal.reason}"] * bool(refusal.reason)
        if self.targets(server) is not None:
            others = (host for host in self.cloud.host_index if host not in lost)
            said.append(self.mobility.why_confined(server, self._purpose, others))
        return "; ".join(filter(None, said))

    def _doubt(self, server: Server, host: str) -> str:
        route = self.mobility.route(server, host)
        if self._drain:
            return route.why_not("cold") if route.verdict == "unknown" else ""
        return route.why_not("restart")

    def _with_zones_blamed(
        self, found: Evacuation, refused: Iterable[Request], scheduler: Scheduler
    ) -> Evacuation:
        homeless, held_by_zone = dict(found.homeless), {}
        for guest in refused:
            elsewhere = scheduler.place(replace(guest, zone=None, spec=None))
            if isinstance(elsewhere, Placement) and self._zone(elsewhere.host) != guest.zone:
                held_by_zone[guest.name] = str(guest.zone)
                homeless[guest.name] = (
                    f"it must stay in zone {guest.zone}, though {elsewhere.host} in "
                    f"{self._zone(elsewhere.host)} would take it ({homeless[guest.name]})"
                )
        return replace(found, homeless=homeless, held_by_zone=held_by_zone)

    def _zone(self, host: str) -> str:
        return self.cloud.host_named[host].zone or DEFAULT_ZONE

    @cached_property
    def _held(self) -> Counter[tuple[str, str]]:
        return _held(
            [*(server.placement for server in self.cloud.servers), *self.cloud.allocations]
        )

    def _shared_providers_hold(self, lost: Collection[str], placed: Iterable[Placement]) -> bool:
        if not self.cloud.shared_providers:
            return True
        freed = _held(server.placement for server in self._servers_on(lost))
        used, claimed = self._held, _held(placed)
        return all(
            used[key] - freed[key] + claimed[key] <= inventory.capacity
            for provider in self.cloud.shared_providers
            for resource, inventory in provider.inventories.items()
            if (key := (provider.name, resource)) in claimed
        )

    def frees_allocations(self, lost: Collection[str]) -> bool:
        """Whether this loss may also free what its servers hold elsewhere, as in a migration."""
        servers = self._servers_on(lost) if self._consumers else ()
        return any(not self._consumers.isdisjoint((s.name, s.id)) for s in servers)


def guest_kind(guest: Request) -> Hashable:
    """Guests of one kind stand for each other in an evacuation."""
    return guest.demand, guest.group, guest.zone, guest.project, guest.only_hosts


def _of_kinds(guests: Iterable[Request], wanted: Counter[Hashable]) -> Iterator[str]:
    """The names of the first guests of each kind, which are taken off `wanted`."""
    for guest in guests:
        if wanted[guest_kind(guest)]:
            wanted[guest_kind(guest)] -= 1
            yield guest.name


def memory_in_use(cloud: Cloud, host: str) -> int:
    return sum(server.demand.flavor.ram for server in cloud.servers_on(host))


def _held(holders: Iterable[Placement | AllocationSpec]) -> Counter[tuple[str, str]]:
    """How much they hold in all, by provider and resource class."""
    held: Counter[tuple[str, str]] = Counter()
    for provider, amounts in (entry for holder in holders for entry in holder.providers.items()):
        held.update({(provider, resource): amount for resource, amount in amounts.items()})
    return held
