"""What a plan that switches hosts off promises: a cloud that is no worse than today's."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from instances.formats.fields import exact
from instances.formats.plan import Plan
from instances.mobility.ties import is_bare_metal
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.ha import Quorum, is_cluster
from instances.model.holdings import held, offered, soft_misses
from solvers.budget import Budget
from solvers.exact.bounds.fleet_model import Minimum
from solvers.model.fits import Mask
from solvers.moves.limits import MoveLimits
from solvers.overheads import work_of
from solvers.sizing.standing import Standing

_DENSITY_PERCENTILE = 90
_MOST_OVERLOAD = 0.05  # A loss may overload the others for this share of the time between them.
_PASSES_TO_CHECK, _WORK_OF_A_DECISION = 3, 1e-4


@dataclass(frozen=True)
class Safeguards:
    """Which promises a plan makes. It always keeps a cluster's quorum."""

    spare: bool
    """Whether no loss of a host may strand more guests than it does today, or cost the quorum."""
    reserve: float | None
    """The share of each resource that stays free. None drops all promises but the spare."""
    growth: Sequence[Request] = ()
    """The pending requests and those of growth, of which no more may be refused than today."""
    by_load: bool = False
    """Whether measured load, and not today's vCPUs for each CPU, limits how dense a host may be."""
    pool_reserves: Mapping[str, float] = field(default_factory=dict)
    """By name, the pools that keep another share than `reserve`."""


class BootRemedy(NamedTuple):
    """A new guest that boots on none of these hosts today, and the moves after which it does."""

    guest: Request
    among: frozenset[str]
    plan: Plan

    @property
    def hosts(self) -> frozenset[str]:
        """Those that the moves and the guest need."""
        ends = (host for move in self.plan.moves for host in (move.source, move.target))
        return frozenset((*ends, *(placement.host for placement in self.plan.placements)))


class FatalLoss(NamedTuple):
    """A host whose loss is worse than it is today, and the guests left without a home."""

    host: str
    homeless: Sequence[str]


class BlockedFlavors(NamedTuple):
    """New guests that boot today and not afterwards, each with the hosts of a pool and zone."""

    guests: Sequence[tuple[Request, frozenset[str]]]


class Refused(NamedTuple):
    """Requests that find a host today, and not afterwards."""

    requests: Sequence[Request]


class Overloaded(NamedTuple):
    """Hosts that have gained a guest, and are too dense or have more soft misses."""

    hosts: Sequence[str]


Breach = FatalLoss | BlockedFlavors | Refused | Overloaded


class Promises:
    """Some promises limit the moves, and some the fleet. A replay confirms the others."""

    def __init__(
        self, cloud: Cloud, today: Standing, kept: Safeguards, remedies: Sequence[BootRemedy] = ()
    ) -> None:
        """A plan either lets the guest of a remedy boot, or leaves the remedy's hosts alone."""
        self.cloud, self.today, self.kept, self.remedies = cloud, today, kept, remedies
        self.policy, self.pools = today.policy, today.pools
        self._careful = kept.reserve is not None
        self.work = 0 if self.are_empty else work_of(cloud, _PASSES_TO_CHECK)
        """The least work that checking a plan takes."""
        self._regions = [
            (pool, hosts) for pool in self.pools for hosts in pool.zones(cloud).values()
        ]
        self._failures = Counter[str]()
        self._survived: set[Hashable] = set()
        """The changes to a family of pools after which none of its losses was worse."""
        self._refused_today: dict[int, frozenset[Request]] = {}

    @property
    def are_empty(self) -> bool:
        return not (self.kept.spare or self._careful or is_cluster(self.cloud))

    def limits(self, asked: MoveLimits) -> MoveLimits:
        """A server that no other host would restart stays, as it makes its host's loss worse."""
        tied = (
            filter(self.today.losses.evacuator.is_tied, self.cloud.servers)
            if self.kept.spare
            else ()
        )
        metal = (host.name for host in self.cloud.hosts if is_bare_metal(host))
        keep, hosts = asked.keep.union(s.name for s in tied), asked.keep_hosts.union(metal)
        limits = replace(asked, keep=keep, keep_hosts=hosts)
        if not self._careful:
            return limits
        regions = tuple(hosts for _, hosts in self._regions)
        return replace(limits, keep_soft=True, regions=regions, most_vcpus=self._most_vcpus)

    def needs(self) -> Iterator[Minimum]:
        """What the hosts that stay on must have between them: votes, and the reserve."""
        cloud = self.cloud
        if is_cluster(cloud):
            votes = np.array([host.up for host in cloud.hosts], dtype=np.int64)
            yield Minimum(
                int(votes.sum()) - max(0, Quorum.of(cloud).spare_nodes - self.kept.spare), votes
            )
            yield from self._replicas() if self.kept.spare else ()
        if self.kept.reserve is None:
            return
        used = held(cloud)
        for pool, names in self._regions:
            share = 1 - exact(self.kept.pool_reserves.get(pool.name, self.kept.reserve))
            # A host that takes no guests has no room to keep, but its guests need theirs elsewhere.
            rooms = {
                host.name: offered(host)
                if host.in_service
                else Counter({resource: ceil(n / share) for resource, n in used[host.name].items()})
                for host in map(cloud.host_named.__getitem__, names)
            }
            for resource in sorted({resource for name in names for resource in +used[name]}):
                room = np.zeros(len(cloud.hosts), dtype=np.int64)
                room[[cloud.host_index[name] for name in names]] = [
                    rooms[n][resource] for n in names
                ]
                wanted = ceil(sum(used[name][resource] for name in names) / share)
                yield Minimum(min(wanted, int(room.sum())), room)

    def _replicas(self) -> Iterator[Minimum]:
        """A guest that only some nodes can restart keeps two of them, whichever one HA picks."""
        cloud, evacuator = self.cloud, self.today.losses.evacuator
        serving = np.array([host.in_service for host in cloud.hosts])
        for nodes in dict.fromkeys(map(evacuator.targets, cloud.servers)):
            if nodes is not None and (able := cloud.mask(nodes) & serving).sum() > 1:
                yield Minimum(2, able.astype(np.int64))

    def survived_today(self, budget: Budget) -> Mask:
        """The hosts whose loss is seen to strand nobody, and so must not after the plan."""
        survived = np.zeros(len(self.cloud.hosts), dtype=bool)
        for index, host in enumerate(self.cloud.hosts if self.kept.spare else ()):
            budget.count("hosts", index, len(survived), "losing each as the cloud is today")
            if not budget.seconds_left:
                break
            survived[index] = not self.today.losses.stranding(host.name).homeless
        return survived

    def breach(self, plan: Plan, budget: Budget) -> Breach | None:
        """The first promise that the plan breaks. Raises TimeoutError if time runs out first."""
        if self.are_empty:
            return None
        budget.spend(self.work)
        after = self.today.after(plan)
        if self._careful and (found := self._overloaded(plan, after) or self._blocked(plan, after)):
            return found
        loss = self._fatal_loss(plan, after, budget) if self.kept.spare else None
        if self.kept.spare and self.kept.by_load:
            loss = loss or self._overloading_loss(after, budget)
        return loss or (self._refusals(after, budget) if self._careful else None)

    @cached_property
    def bootable(self) -> list[tuple[Request, frozenset[str]]]:
        """Each new guest that boots today, with the pool and zone in which it does."""
        cloud = self.cloud
        usual = {guest.name: guest for guest in cloud.usual_guests()} if self._careful else {}
        on_disks = {name: cloud.guest(name) for name in cloud.on_volumes & usual.keys()}
        return [
            (guest, hosts)
            for pool, hosts in self._regions
            for flavor in pool.flavors
            for guest in (usual.get(flavor), on_disks.get(flavor))
            if guest and self.today.home_for(guest, hosts)
        ]

    @cached_property
    def _most_vcpus(self) -> dict[str, int]:
        """Allocations cannot show that a host may be denser than most of its pool is today."""
        cloud, used, most = self.cloud, held(self.cloud), dict[str, int]()
        for pool in () if self.kept.by_load else self.pools:
            inventories = ((n, cloud.host_named[n].hardware.root.inventories) for n in pool.hosts)
            cpus = {name: own["VCPU"].total for name, own in inventories if "VCPU" in own}
            in_use = (name for name in cpus if cpus[name] and cloud.server_indices[name])
            ranked = sorted(Fraction(used[name]["VCPU"], cpus[name]) for name in in_use) or [
                Fraction(1)
            ]
            density = max(Fraction(1), ranked[(len(ranked) - 1) * _DENSITY_PERCENTILE // 100])
            most |= {name: int(density * count) for name, count in cpus.items()}
        return most

    def _overloaded(self, plan: Plan, after: Standing) -> Overloaded | None:
        gaining, used = dict.fromkeys(move.target for move in plan.moves), held(after.cloud)
        hosts = [h for h in gaining if used[h]["VCPU"] > self._most_vcpus.get(h, used[h]["VCPU"])]
        if soft_misses(after.cloud).total() > self._soft_misses:
            hosts += gaining
        return Overloaded(hosts) if hosts else None

    @cached_property
    def _soft_misses(self) -> int:
        return soft_misses(self.cloud).total()

    def _blocked(self, plan: Plan, after: Standing) -> BlockedFlavors | None:
        touched = _touched(plan)
        changed = {host for hosts in self._changes(plan).values() for host in hosts}
        due = [(guest, hosts) for guest, hosts in self.bootable if not hosts.isdisjoint(changed)]
        due += [(r.guest, r.among) for r in self.remedies if not touched.isdisjoint(r.hosts)]
        blocked = [entry for entry in due if not after.home_for(*entry)]
        return BlockedFlavors(blocked) if blocked else None

    def _changes(self, plan: Plan) -> dict[Hashable, Collection[str]]:
        """What the plan does to each family of pools that it changes, with the family's hosts."""
        cloud, touched = self.cloud, _touched(plan)
        if is_cluster(cloud) or not self.policy.refuses_only_without_room or self._shifts(plan):
            return {object(): cloud.host_index}
        families: dict[int, set[str]] = {}
        for pool in self.pools:
            families.setdefault(pool.family, set()).update(pool.hosts)
        return {
            (
                frozenset(hosts.intersection(plan.emptied)),
                *(repr(move.placement) for move in plan.moves if move.target in hosts),
            ): hosts
            for hosts in families.values()
            if not hosts.isdisjoint(touched)
        }

    def _shifts(self, plan: Plan) -> bool:
        """Whether some move changes what is held of a shared provider, which may serve any pool."""
        shared = [provider.name for provider in self.cloud.shared_providers]
        before = {s.name: s.placement.providers for s in self.cloud.servers} if shared else {}
        return any(
            move.placement.providers.get(name) != before[move.server].get(name)
            for move in plan.moves
            for name in shared
        )

    def _fatal_loss(self, plan: Plan, after: Standing, budget: Budget) -> FatalLoss | None:
        changes = {k: hosts for k, hosts in self._changes(plan).items() if k not in self._survived}
        changed, today = {host for own in changes.values() for host in own}, self.today.losses
        in_use = (host for host, servers in after.cloud.server_indices.items() if servers)
        hosts = [h for h in in_use if h in changed and after.losses.may_be_worse(today, h)]
        hosts.sort(key=lambda name: -self._failures[name])
        for order in today.orders:
            for done, host in enumerate(hosts):
                budget.count("hosts", done, len(hosts), "losing each after the plan")
                if not budget.seconds_left:
                    raise TimeoutError
                decided = after.losses.decisions
                later = after.losses.stranding(host, order)
                budget.spend((after.losses.decisions - decided) * _WORK_OF_A_DECISION)
                if any(later) and later.is_worse_than(today.stranding(host, order)):
                    self._failures[host] += 1
                    return FatalLoss(host, later.homeless)
        self._survived.update(changes)
        return None

    def _overloading_loss(self, after: Standing, budget: Budget) -> FatalLoss | None:
        """A loss that overloads the hosts that take its guests, for longer than it does today."""
        for host in after.load.busiest():
            if not budget.seconds_left:
                raise TimeoutError
            budget.spend(len(after.cloud.server_indices[host]) * _WORK_OF_A_DECISION)
            added = after.overload_added(host)
            if added > _MOST_OVERLOAD and added > self.today.overload_added(host):
                return FatalLoss(host, ())
        return None

    def _refusals(self, after: Standing, budget: Budget) -> Refused | None:
        """The last 30 days of a history, and the guests that are expected, replay no worse."""
        recent, expected = self.cloud.recent, self.kept.growth or self.cloud.requests
        trials = (recent, {request.name for request in recent}), (expected, set[str]())
        for number, (requests, booted) in enumerate(trials):
            budget.spend(len(requests) * _WORK_OF_A_DECISION)
            if refused := requests and after.refused(requests, budget.on_the_clock(), booted):
                if number not in self._refused_today:
                    today = self.today.refused(requests, budget.on_the_clock(), booted)
                    self._refused_today[number] = frozenset(today)
                if len(refused) > len(before := self._refused_today[number]):
                    return Refused([request for request in refused if request not in before])
        return None


def _touched(plan: Plan) -> set[str]:
    """The hosts that go off, or that lose or gain a server."""
    return {*plan.emptied, *(host for move in plan.moves for host in (move.source, move.target))}
