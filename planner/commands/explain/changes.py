"""A change to the guests or the cloud, in a form that a replay can try."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from instances.formats.schema import AllocationSpec
from instances.model.cloud import Cloud
from instances.model.demand import Demand, build_demand, with_extras
from instances.model.devices import group_aliases
from instances.model.groups import Group
from instances.model.guests import Request
from instances.model.hardware import Hardware, Provider
from instances.model.host import Host
from instances.model.names import some_of
from instances.nova.commands import Command
from planner.questions.shortfalls import AllocationShortfall

HostEdit = Callable[[Host], Host]

_REPAIRS_SHOWN = 3  # hosts whose commands a fix lists; `audit` has those of the rest


@dataclass(frozen=True)
class Change:
    """An edit of the refused guests or of the hosts. Changes can be added together."""

    kind: str
    summary: str
    specs: Mapping[str, str | None] = field(default_factory=dict)
    """Extra specs to set, or to drop if None."""
    group: Group | None = None
    any_zone: bool = False
    edits: tuple[tuple[Collection[str], HostEdit], ...] = ()
    """The names of some hosts, and what is done to each."""
    new_hosts: tuple[Host, ...] = ()
    returned: tuple[AllocationSpec, ...] = ()
    commands: tuple[Command, ...] = ()
    same_host: bool = False
    """Whether a resize may now stay on its host."""
    aliases: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)
    """New values for the fields of PCI aliases, by the alias's name."""
    healed: tuple[AllocationShortfall, ...] = ()
    rebuild: Callable[[Cloud], Cloud] | None = None
    """An edit of servers or devices, which a scheduler cannot follow: it has to start afresh."""

    def __add__(self, other: "Change") -> "Change":
        return Change(
            "several",
            f"{self.summary}; and {other.summary[0].lower()}{other.summary[1:]}",
            {**self.specs, **other.specs},
            other.group or self.group,
            self.any_zone or other.any_zone,
            self.edits + other.edits,
            self.new_hosts + other.new_hosts,
            self.returned + other.returned,
            self.commands + other.commands,
            self.same_host or other.same_host,
            {**self.aliases, **other.aliases},
            tuple(dict.fromkeys(self.healed + other.healed)),
            self.rebuild or other.rebuild,
        )

    def applied(self, cloud: Cloud) -> Cloud:
        cloud = self.rebuild(cloud) if self.rebuild else cloud
        hosts, returned = cloud.hosts, set(map(id, self.returned))
        for names, edit in self.edits:
            hosts = tuple(edit(host) if host.name in names else host for host in hosts)
        held = tuple(entry for entry in cloud.allocations if id(entry) not in returned)
        held += tuple(entry for shortfall in self.healed for entry in shortfall.missing)
        return replace(cloud, hosts=hosts, allocations=held).add_hosts(self.new_hosts)

    def rewriter(self, cloud: Cloud, subject: Request) -> Callable[[Request], Request]:
        """Raises InputError if Nova would refuse the changed flavor."""
        demand = (
            _edited(cloud, subject.demand, self) if self.specs or self.aliases else subject.demand
        )

        @cache
        def rewrite(request: Request) -> Request:
            if self.group and request.group is subject.group:
                request = replace(request, group=self.group)
            if self.same_host and request.origin:
                request = replace(request, origin=replace(request.origin, may_stay=True))
            if request.demand is subject.demand:
                return replace(request, demand=demand, zone=None if self.any_zone else request.zone)
            return request

        return rewrite


def _edited(cloud: Cloud, demand: Demand, change: Change) -> Demand:
    specs = {**demand.flavor.extra_specs, **change.specs}
    kept = {key: value for key, value in specs.items() if value is not None}
    policy = change.specs.get("hw:pci_numa_affinity_policy")
    ports = [p.model_copy(update={"numa_policy": policy or p.numa_policy}) for p in demand.ports]
    aliases = [a.model_copy(update=change.aliases.get(a.name)) for a in cloud.pci_aliases]
    edited = build_demand(
        demand.flavor.model_copy(update={"extra_specs": kept}),
        group_aliases(aliases),
        demand.image_properties,
        demand.boot_from_volume,
        ports,
        cloud.listing,
    )
    return with_extras(edited, demand.extras)


def healing(shortfalls: Sequence[AllocationShortfall]) -> Change:
    """The servers of these hosts come to hold what they use, there and nowhere else."""
    hosts = dict.fromkeys(shortfall.missing[0].host for shortfall in shortfalls)
    strays = tuple({id(held): held for found in shortfalls for held in found.strays}.values())
    servers = some_of(server.name for shortfall in shortfalls for server in shortfall.servers)
    summary = f"Heal the allocation of {servers} on {some_of(hosts)}"
    if covering := dict.fromkeys(held.consumer for held in strays if held.host in hosts):
        summary += f", in place of the leaked {some_of(covering, 2)}"
    if elsewhere := dict.fromkeys(held.host for held in strays if held.host not in hosts):
        summary += f", and replace the stale one on {some_of(elsewhere)}"
    steps = tuple(step for found in shortfalls[:_REPAIRS_SHOWN] for step in found.repair)
    kind = "leak" if strays else "heal"
    return Change(kind, summary, returned=strays, commands=steps, healed=tuple(shortfalls))


def root_edit(edit: Callable[[Provider], Provider]) -> HostEdit:
    """Like hosts stay alike, which keeps the replay quick."""

    @cache
    def edited(hardware: Hardware) -> Hardware:
        return replace(hardware, root=edit(hardware.root))

    return lambda host: replace(host, hardware=edited(host.hardware))


def ratio_edit(ratios: Mapping[str, float]) -> HostEdit:
    def raised(root: Provider) -> Provider:
        inventories = {
            name: replace(held, allocation_ratio=max(held.allocation_ratio, ratios.get(name, 0)))
            for name, held in root.inventories.items()
        }
        return replace(root, inventories=inventories)

    return root_edit(raised)
