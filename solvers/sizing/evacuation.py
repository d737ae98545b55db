"""Finding new homes for the guests of lost hosts, while every other guest stays put."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from instances import AllocationSpec, Caveat, Cloud, Group, Placement, Rejection, Request, Server
from instances.model.host import DEFAULT_ZONE
from instances.model.likeness import occupied_keys
from instances.model.names import some_of
from instances.nova.catalogue import GROUP_FILTERS
from solvers.budget import Budget
from solvers.greedy.policy import ForkableScheduler, Policy
from solvers.sizing.admission import most_placed
from solvers.sizing.free_capacity import FreeCapacity
from solvers.sizing.overheads import has_time
from solvers.verify import check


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


def after_losing(cloud: Cloud, hosts: Collection[str]) -> Cloud:
    """The cloud without these hosts, and with their servers as its first requests."""
    return cloud.evict(cloud.only_hosts(hosts).servers).remove_hosts(hosts)


class Evacuator:
    """Tries one loss after another on a cloud. The cloud's pending requests are left out.

    Nova moves no member of a hard affinity group off the group's hosts. With `room_only`, such a
    group is booted anew, since the question is only whether there is room for it.
    """

    def __init__(self, cloud: Cloud, policy: Policy, seed: int, room_only: bool = False) -> None:
        self._holds_groups = bool(policy.nova_config) and not room_only
        # Rules and caveats depend on what is asked for, so here every server is also a request.
        self.cloud = cloud.with_requests(s.as_request() for s in cloud.servers).under(policy.rules)
        self._running, self._policy, self._seed = self.cloud.with_requests(()), policy, seed
        self._held = _held([*(server.placement for server in cloud.servers), *cloud.allocations])
        self._consumers = {held.consumer for held in cloud.allocations}
        self._consumers |= {move.server for move in cloud.migrations or ()}
        self._affinity_hosts: defaultdict[Group | None, set[str]] = defaultdict(set)
        for server in cloud.servers:
            if server.group and server.group.must_be_together:
                self._affinity_hosts[server.group].add(server.placement.host)

    @cached_property
    def kinds(self) -> dict[str, int]:
        """A number for each host. Hosts with the same one could swap places unnoticed."""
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

    def moves(self, guest: Request) -> bool:
        """Whether the scheduler is asked to place this guest of a lost host."""
        return True

    def replay(self, lost: Collection[str]) -> Evacuation:
        """The scheduler takes the guests in the order of `Cloud.evict`, and the verifier judges."""
        gone = self._running.only_hosts(lost)
        guests = tuple(filter(self.moves, gone.evict(gone.servers).requests))
        if not guests or len(lost) == len(self.cloud.hosts):
            return Evacuation(guests, {guest.name: "no host is left" for guest in guests})
        if afresh := self._frees_allocations(gone.servers):
            scheduler = self._policy.start(after_losing(self._running, lost), self._seed)
        else:
            scheduler = self._scheduler.fork()
            scheduler.exclude(lost)
        outcomes = [self._held_back(guest, lost) or scheduler.place(guest) for guest in guests]
        placed = tuple(outcome for outcome in outcomes if isinstance(outcome, Placement))
        # To be quick, the verifier sees only the hosts that can bear on these placements.
        near = {*lost, *(placement.host for placement in placed)}
        near.update(*(self._affinity_hosts[guest.group] for guest in guests))
        local = not afresh and self._shared_providers_hold(gone.servers, placed)
        seen = self._running.only_hosts(near) if local else self._running
        judged = check(after_losing(seen, lost), placed)
        refusals = (outcome for outcome in outcomes if isinstance(outcome, Rejection))
        homeless = {r.request: f"{r.stage}: {r.reason}" for r in refusals}
        homeless |= {str(v.request): f"breaks a rule {v.reason}" for v in judged.violations}
        caveats, held_by_zone = tuple(scheduler.caveats()), {}
        for guest, outcome in zip(guests, outcomes, strict=True):
            if guest.zone and isinstance(outcome, Rejection) and not self._held_back(guest, lost):
                elsewhere = scheduler.place(replace(guest, zone=None, spec=None))
                if isinstance(elsewhere, Placement) and self._zone(elsewhere.host) != guest.zone:
                    held_by_zone[guest.name] = guest.zone
                    homeless[guest.name] = (
                        f"it must stay in zone {guest.zone}, though {elsewhere.host} in "
                        f"{self._zone(elsewhere.host)} would take it ({homeless[guest.name]})"
                    )
        return Evacuation(guests, homeless, placed, judged.valid, caveats, held_by_zone)

    def best(
        self, lost: Collection[str], replayed: Evacuation, budget: Budget
    ) -> tuple[tuple[Placement, ...], int]:
        """The most guests found a home for, and a bound on their number."""
        bound, gone = len(replayed.guests), self._running.only_hosts(lost).servers
        compiled = "_free" in vars(self) or has_time(budget, self.cloud)
        if compiled and not self._frees_allocations(gone):
            bound = self._free.most_of(replayed.guests, [self.cloud.host_index[h] for h in lost])
        if len(replayed.valid) == bound or not budget.remaining:
            return replayed.valid, bound
        left = after_losing(self._running, lost).with_requests(replayed.guests)
        placements, proven = most_placed(left, replayed.valid, budget)
        return placements, min(bound, proven)

    @cached_property
    def _scheduler(self) -> ForkableScheduler:
        return self._policy.start_forkable(self.cloud, self._seed)

    @cached_property
    def _free(self) -> FreeCapacity:
        return FreeCapacity(self.cloud)

    def _held_back(self, guest: Request, lost: Collection[str]) -> Rejection | None:
        """Nova counts the server's own host among its group's, even if it is the only member."""
        hosts = self._affinity_hosts[guest.group]
        if not (self._holds_groups and guest.group and hosts and hosts.issubset(lost)):
            return None
        reason = f"its affinity group {guest.group.name} ties it to {some_of(sorted(hosts))}"
        return Rejection(guest.name, GROUP_FILTERS["affinity"], reason)

    def _zone(self, host: str) -> str:
        return self.cloud.host_named[host].zone or DEFAULT_ZONE

    def _shared_providers_hold(self, gone: Iterable[Server], placed: Iterable[Placement]) -> bool:
        used, freed, claimed = self._held, _held(s.placement for s in gone), _held(placed)
        return all(
            used[key] - freed[key] + claimed[key] <= inventory.capacity
            for provider in self.cloud.shared_providers
            for resource, inventory in provider.inventories.items()
            if (key := (provider.name, resource)) in claimed
        )

    def _frees_allocations(self, servers: Iterable[Server]) -> bool:
        """Whether evicting these may also free what they hold elsewhere, as during a migration."""
        return any(not self._consumers.isdisjoint((s.name, s.id)) for s in servers)


def memory_in_use(cloud: Cloud, host: str) -> int:
    return sum(server.demand.flavor.ram for server in cloud.servers_on(host))


def _held(holders: Iterable[Placement | AllocationSpec]) -> Counter[tuple[str, str]]:
    """How much they hold in all, by provider and resource class."""
    held: Counter[tuple[str, str]] = Counter()
    for provider, amounts in (entry for holder in holders for entry in holder.providers.items()):
        held.update({(provider, resource): amount for resource, amount in amounts.items()})
    return held
