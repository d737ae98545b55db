"""The settings behind a shortfall: the host has what the guest needs, and a setting hides it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from instances.formats.schema import AliasSpec
from instances.model import names
from instances.model.cloud import Cloud
from instances.model.devices import DeviceRequest
from instances.model.guests import Request
from instances.model.hardware import Hardware, Pool
from instances.model.host import Host
from instances.model.units import quantity
from planner.commands.explain.report import LikeHosts
from planner.report.words import counted
from solvers import Blocker

_GROUPS_READ = 8  # of like hosts, nearest first; a setting further off is not the cause
_RESERVED_BY = {
    "VCPU": "reserved_host_cpus",
    "MEMORY_MB": "reserved_host_memory_mb",
    "DISK_GB": "reserved_host_disk_mb",
}
_OFFERED_BY = {
    "PCPU": "[compute] cpu_dedicated_set",
    "VCPU": "[compute] cpu_shared_set",
}


@dataclass(frozen=True)
class NearMatch:
    """Free devices that an alias would match, but for one of its fields."""

    alias: AliasSpec
    field: str
    value: str | None
    """What the devices have in that field. None for traits, which they lack."""
    host: str
    free: int

    def __str__(self) -> str:
        asked = getattr(self.alias, self.field)
        if self.field == "traits":
            difference = f"the alias asks for {', '.join(sorted(names.device_traits(asked)))}"
        else:
            asked = asked or "none, and so takes only type-PCI and type-VF"
            difference = f"the host has {self.value}, and the alias has {asked}"
        return (
            f"{self.host} has {counted(self.free, 'free device')} that the [pci] alias "
            f"{self.alias.name} misses only in {self.field}: {difference}"
        )


def settings_behind(cloud: Cloud, request: Request, groups: Sequence[LikeHosts]) -> tuple[str, ...]:
    """A sentence for each setting, about the nearest host on which it matters."""
    found = {f"{m.alias.name} {m.field}": str(m) for m in near_matches(cloud, request, groups)}
    for host, blockers in _nearest(cloud, groups):
        for blocker in blockers:
            for setting, sentence in _inventory_settings(host, blocker):
                found.setdefault(setting, sentence)
    return tuple(found.values())


def near_matches(cloud: Cloud, request: Request, groups: Sequence[LikeHosts]) -> list[NearMatch]:
    found: dict[tuple[str, str], NearMatch] = {}
    pools = {pool for kind in {host.hardware for host in cloud.hosts} for pool in kind.pools}
    for host, blockers in _nearest(cloud, groups):
        short = {blocker.subject for blocker in blockers if blocker.kind == "devices"}
        lacks_class = any(blocker.kind in ("inventory", "required_trait") for blocker in blockers)
        for wanted in request.demand.devices:
            if wanted.name not in short and not (lacks_class and _matches_none(wanted, pools)):
                continue
            for match in _near(cloud, host, wanted):
                # Where the alias matches some device, other ids are just other hardware.
                if not match.field.endswith("_id") or _matches_none(wanted, pools):
                    found.setdefault((wanted.name, match.field), match)
    return list(found.values())


def _matches_none(wanted: DeviceRequest, pools: set[Pool]) -> bool:
    return not any(map(wanted.matches, pools))


def _nearest(cloud: Cloud, groups: Sequence[LikeHosts]) -> Iterator[tuple[Host, Sequence[Blocker]]]:
    """One host for each kind of hardware, since hosts with the same blockers may differ."""
    for group in groups[:_GROUPS_READ]:
        kinds: dict[Hardware, Host] = {}
        for host in map(cloud.host_named.__getitem__, group.hosts):
            kinds.setdefault(host.hardware, host)
        yield from ((host, group.blockers) for host in kinds.values())


def _near(cloud: Cloud, host: Host, wanted: DeviceRequest) -> Iterator[NearMatch]:
    held = [server.placement.pci for server in cloud.servers_on(host.name)]
    held += [entry.pci for entry in cloud.allocations if entry.host == host.name]
    for pool in host.hardware.pools:
        free = pool.count - sum(amounts.get(pool.name, 0) for amounts in held)
        if free <= 0 or wanted.matches(pool):
            continue
        for alias in wanted.aliases:
            for field in ("device_type", "product_id", "vendor_id", "resource_class", "traits"):
                value = None if field == "traits" else getattr(pool, field)
                edited = alias.model_copy(update={field: value})
                if replace(wanted, aliases=(edited,)).matches(pool):
                    yield NearMatch(alias, field, value, host.name, free)


def _inventory_settings(host: Host, blocker: Blocker) -> Iterator[tuple[str, str]]:
    resource = blocker.subject
    if blocker.kind == "inventory" and (option := _OFFERED_BY.get(resource)):
        yield option, f"{host.name} offers no {resource}, which comes from its {option}"
    held = host.hardware.root.inventories.get(resource)
    if blocker.kind == "capacity" and held and not blocker.provider and resource in _RESERVED_BY:
        short = (blocker.needed or 0) - (blocker.available or 0)
        if short <= held.reserved * held.allocation_ratio:
            option, kept = _RESERVED_BY[resource], quantity(resource, held.reserved)
            yield option, f"{option} keeps back {kept} on {host.name}, which covers the shortfall"
