"""Finding new homes for the guests of lost hosts, while every other guest stays put."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from instances.formats.result import Placement, Rejection
from instances.formats.schema import AllocationSpec
from instances.model.cloud import DEFAULT_ZONE, Cloud, Request, Server
from instances.model.names import copy_names
from solvers.budget import Budget
from solvers.greedy.nova import NovaPolicy
from solvers.greedy.policy import Policy, Scheduler
from solvers.greedy.proxmox.policy import ProxmoxPolicy
from solvers.sizing.free_capacity import Room
from solvers.sizing.largest_packing import most_placed, without
from solvers.verify import check


@dataclass(frozen=True)
class Evacuation:
    placements: tuple[Placement, ...]
    """All that the scheduler made, also those that break a rule."""
    valid: tuple[Placement, ...]
    homeless: dict[str, str]
    """Each guest that is refused or placed against a rule, with the reason."""


class Evacuator:
    def __init__(
        self, cloud: Cloud, policy: Policy, seed: int, guests: Sequence[Request] | None = None
    ) -> None:
        """`guests` has a request for each server, where the file does not list them all."""
        if isinstance(policy, ProxmoxPolicy):  # the real one never checks capacity
            policy = replace(policy, unchecked=True)
        requests = tuple(as_requests(cloud) if guests is None else guests)
        self.cloud = cloud = replace(cloud, requests=requests).under(policy.rules)
        self.policy, self._seed = policy, seed
        self.servers_on: list[list[Server]] = [[] for _ in cloud.hosts]
        self._members: defaultdict[object, list[Server]] = defaultdict(list)
        for server in cloud.servers:
            self.servers_on[cloud.host_index[server.placement.host]].append(server)
            self._members[server.group].append(server)
        self._sharers = {p.name: host.name for host in cloud.hosts for p in host.shared_providers}
        self._shared = self._shared_use(cloud.servers)
        self._nova = None
        if isinstance(policy, NovaPolicy):
            self._nova = policy.start(cloud, seed)
        self.scheduler: Scheduler = self._nova or policy.start(cloud, seed)
        self._room: Room | None = None

    def guests(self, lost: Sequence[int]) -> tuple[Request, ...]:
        return tuple(self.cloud.request_named[server.name] for server in self._servers(lost))

    def after(self, lost: Sequence[int]) -> Cloud:
        """The cloud without these hosts, and with their guests as its requests."""
        gone = set(self._servers(lost))
        staying = tuple(server for server in self.cloud.servers if server not in gone)
        return replace(without(self.cloud, lost), servers=staying, requests=self.guests(lost))

    def replay(self, lost: Sequence[int]) -> Evacuation:
        """In the order of the file, and judged by the verifier."""
        guests = self.guests(lost)
        if not guests:
            return Evacuation((), (), {})
        if len(lost) == len(self.cloud.hosts):
            return Evacuation((), (), {guest.name: "no host is left" for guest in guests})
        if self._nova:
            fork = self._nova.fork()
            fork.exclude([self.cloud.hosts[host].name for host in lost])
            outcomes = [fork.place(guest) for guest in guests]
        else:
            scheduler = self.policy.start(self.after(lost), self._seed)
            outcomes = [scheduler.place(guest) for guest in guests]
        placed = tuple(outcome for outcome in outcomes if isinstance(outcome, Placement))
        verdict = check(self._around(lost, placed), placed)
        refused = {
            o.request: f"{o.stage}: {o.reason}" for o in outcomes if isinstance(o, Rejection)
        }
        broken = {str(v.request): f"breaks a rule {v.reason}" for v in verdict.violations}
        return Evacuation(placed, verdict.valid, refused | broken)

    def best(
        self, lost: Sequence[int], valid: Sequence[Placement], budget: Budget
    ) -> tuple[tuple[Placement, ...], int]:
        """The most guests found a home for, and a bound on their number."""
        self._room = room = self._room or Room(self.cloud)
        like: Counter[Request] = Counter()
        samples: dict[object, Request] = {}
        for guest in self.guests(lost):
            like[samples.setdefault(room.problem.compiler.guest_key(guest), guest)] += 1
        spare = {g: int(room.most(g).sum() - room.most(g)[list(lost)].sum()) for g in like}
        bound = sum(min(count, spare[guest]) for guest, count in like.items())
        if len(valid) == bound or not budget.remaining:
            return tuple(valid), bound
        placements, proven = most_placed(self.after(lost), valid, budget)
        return placements, min(bound, proven)

    def _servers(self, hosts: Iterable[int]) -> list[Server]:
        return [server for host in hosts for server in self.servers_on[host]]

    def _around(self, lost: Sequence[int], placed: Sequence[Placement]) -> Cloud:
        """`after`, with only the servers that bear on these placements. The rest are a sum."""
        cloud, gone = self.cloud, self._servers(lost)
        near = self._servers(sorted({cloud.host_index[placement.host] for placement in placed}))
        groups = dict.fromkeys(server.group for server in gone if server.group)
        near += [member for group in groups for member in self._members[group]]
        leaving = set(gone)
        kept = tuple(server for server in dict.fromkeys(near) if server not in leaving)
        rest = tuple(
            AllocationSpec.model_construct(
                consumer="others", host=self._sharers[name], providers={name: {resource: amount}}
            )
            for (name, resource), amount in (
                self._shared - self._shared_use((*kept, *gone))
            ).items()
        )
        held = *cloud.allocations, *rest
        hosts = without(cloud, lost).hosts
        return replace(
            cloud, allocations=held, hosts=hosts, servers=kept, requests=self.guests(lost)
        )

    def _shared_use(self, servers: Iterable[Server]) -> Counter[tuple[str, str]]:
        used: Counter[tuple[str, str]] = Counter()
        for server in servers:
            for name, held in server.placement.providers.items():
                if name in self._sharers:
                    used.update({(name, resource): amount for resource, amount in held.items()})
        return used


def guest_kind(guest: Request) -> Hashable:
    return guest.demand, guest.group, guest.zone, guest.project


def host_kinds(evacuator: Evacuator) -> list[int]:
    """Hosts of one kind could swap places unnoticed, their guests' groups included."""
    cloud = evacuator.cloud
    held: defaultdict[str, list[str]] = defaultdict(list)
    for entry in cloud.allocations:
        held[entry.host].append(str((entry.resources, entry.providers, entry.pci)))
    kinds: dict[Hashable, int] = {}
    numbers = []
    for host, servers in zip(cloud.hosts, evacuator.servers_on, strict=True):
        guests = tuple(
            (
                guest_kind(cloud.request_named[server.name]),
                str((server.resources, p.cells, p.pci, p.providers, p.page_sizes_kb)),
            )
            for server in servers
            for p in (server.placement,)
        )
        facts = host.hardware, host.shared_providers, host.enabled, host.up, host.cost
        weighed = host.hypervisor_version, host.failed_builds, *map(id, host.aggregates)
        key = facts, weighed, cloud.rules.host_key(host), guests, tuple(held[host.name])
        numbers.append(kinds.setdefault(key, len(kinds)))
    return numbers


def like_neighbours(evacuator: Evacuator, kinds: Sequence[int]) -> list[list[int]]:
    """The hosts in runs whose members stand for each other, the fullest first.

    A scheduler settles ties by the order of hosts, so like hosts that lie apart may fare unlike.
    """
    hosts, by_name = evacuator.cloud.hosts, isinstance(evacuator.policy, ProxmoxPolicy)
    order = sorted(range(len(hosts)), key=lambda n: hosts[n].name if by_name else "")
    runs = [list(run) for _, run in groupby(order, kinds.__getitem__)]
    runs.sort(key=lambda run: -sum(s.demand.flavor.ram for s in evacuator.servers_on[run[0]]))
    return runs


def as_requests(cloud: Cloud) -> list[Request]:
    """What each running server would ask for. One that asked for a zone must stay in it."""
    any_zone = None if DEFAULT_ZONE in cloud.zones else DEFAULT_ZONE
    zones = {
        name: spec.availability_zone
        for spec in cloud.instance.servers
        if spec.availability_zone != any_zone
        for name in copy_names(spec.name, spec.count)
    }
    return [Request(s.name, s.demand, s.group, zones.get(s.name), s.project) for s in cloud.servers]
