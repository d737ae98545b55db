"""A change to the guests or the cloud, in a form that a replay can try."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from instances import AllocationSpec, Cloud, Demand, Group, Hardware, Host, Provider, Request
from instances.formats.schema import PortSpec
from instances.model.demand import build_demand
from instances.model.devices import group_aliases
from instances.nova.commands import Command

HostEdit = Callable[[Host], Host]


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
        )

    def applied(self, cloud: Cloud) -> Cloud:
        hosts, returned = cloud.hosts, set(map(id, self.returned))
        for names, edit in self.edits:
            hosts = tuple(edit(host) if host.name in names else host for host in hosts)
        held = tuple(entry for entry in cloud.allocations if id(entry) not in returned)
        return replace(cloud, hosts=hosts, allocations=held).add_hosts(self.new_hosts)

    def rewriter(self, cloud: Cloud, subject: Request) -> Callable[[Request], Request]:
        """Raises InputError if Nova would refuse the changed flavor."""
        demand = _with_specs(cloud, subject.demand, self.specs) if self.specs else subject.demand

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


def _with_specs(cloud: Cloud, demand: Demand, changes: Mapping[str, str | None]) -> Demand:
    specs = {k: v for k, v in {**demand.flavor.extra_specs, **changes}.items() if v is not None}
    policy = changes.get("hw:pci_numa_affinity_policy")
    ports = [
        PortSpec.model_validate(
            {"physical_network": d.name, "count": d.count, "numa_policy": policy or d.numa_policy}
            | {"device_type": d.port_type}
        )
        for d in demand.devices
        if not d.aliases
    ]
    return build_demand(
        demand.flavor.model_copy(update={"extra_specs": specs}),
        group_aliases(cloud.pci_aliases),
        demand.image_properties,
        demand.boot_from_volume,
        ports,
    )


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
