"""What an operator's filter or weigher is handed in place of Nova's HostState and RequestSpec.

A fact is computed when it is read. One that an instance does not hold is never given a default.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any, NoReturn
from uuid import NAMESPACE_OID, uuid5

from instances.errors import InputError
from instances.model.demand import Demand
from instances.model.guests import Request, Server
from solvers.greedy.nova import arrays as at
from solvers.greedy.nova.host_manager import HostManager

Facts = dict[str, Callable[[], object]]

_missed: ContextVar[str] = ContextVar("missed", default="")


class MissingFact(BaseException):
    """A fact that the instance lacks was read. It passes the reader's `except Exception`."""

    def __init__(self, fact: str) -> None:
        super().__init__(fact)
        _missed.set(_missed.get() or fact)


@contextmanager
def no_missing_fact(place: str) -> Iterator[None]:
    """Reading a missing fact in this block is an error, even if a bare `except` hides it."""
    _missed.set("")
    try:
        yield
    finally:
        if fact := _missed.get():
            raise InputError(f"it reads {fact}, which the instance does not hold", place) from None


class StandIn:
    """One of Nova's objects. Like those, it also answers `in`, `[]` and `get`."""

    def __init__(self, title: str, facts: Facts) -> None:
        self._title, self._facts = title, facts

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = self.__dict__[name] = self._fact(name)()
        return value

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __setitem__(self, name: str, value: object) -> None:
        setattr(self, name, value)

    def __contains__(self, name: str) -> bool:
        return name in self.__dict__ or bool(self._fact(name))

    def __iter__(self) -> NoReturn:
        raise MissingFact(f"all of {self._title}")

    def __repr__(self) -> str:
        return f"<{self._title}>"

    obj_attr_is_set = __contains__

    def get(self, name: str, default: object = None) -> Any:
        return default if (value := self[name]) is None else value

    def _fact(self, name: str) -> Callable[[], object]:
        if name not in self._facts:
            raise MissingFact(f"{self._title}.{name}")
        return self._facts[name]


class _Hints(StandIn):
    """Scheduler hints. All that is known of them is that the request is no rebuild."""

    def __init__(self) -> None:
        super().__init__("RequestSpec.scheduler_hints", {})
        self._nova_check_type = None


def known(title: str, **values: object) -> StandIn:
    return StandIn(title, {name: _constant(value) for name, value in values.items()})


def _constant(value: object) -> Callable[[], object]:
    return lambda: value


def host_state(manager: HostManager, index: int) -> StandIn:
    host = manager.hosts[index]
    inventories, node = host.hardware.root.inventories, host.hypervisor_hostname or host.name
    facts: Facts = {
        "host": lambda: host.name,
        "nodename": lambda: node,
        "hypervisor_hostname": lambda: node,
        "free_ram_mb": lambda: manager.figure(at.FREE_RAM_MB, index),
        "vcpus_used": lambda: manager.figure(at.VCPUS_USED, index),
        "num_instances": lambda: manager.figure(at.GUESTS, index),
        "aggregates": lambda: list(_aggregates(manager, index)),
        "instances": lambda: {_uuid(g): _instance(g, host.name) for g in manager.guests_on(index)},
        "limits": dict,
        "service": lambda: known("HostState.service", host=host.name, disabled=not host.enabled),
    }
    if host.id:
        facts["uuid"] = lambda: host.id
    if host.hypervisor_version:
        facts["hypervisor_version"] = lambda: host.hypervisor_version
    if cpus := inventories.get("VCPU"):
        facts["vcpus_total"] = lambda: cpus.total
        facts["cpu_allocation_ratio"] = lambda: cpus.allocation_ratio
    elif "PCPU" in inventories:
        facts["vcpus_total"] = lambda: 0  # Nova counts only the shared CPUs.
    if memory := inventories.get("MEMORY_MB"):
        facts["total_usable_ram_mb"] = lambda: memory.total
        facts["ram_allocation_ratio"] = lambda: memory.allocation_ratio
    if disk := inventories.get("DISK_GB"):
        facts["total_usable_disk_gb"] = lambda: disk.total
        facts["disk_allocation_ratio"] = lambda: disk.allocation_ratio
        facts["free_disk_mb"] = lambda: manager.figure(at.FREE_DISK_MB, index)
        facts["disk_mb_used"] = lambda: disk.total * 1024 - manager.figure(at.FREE_DISK_MB, index)

    def from_database(name: str, fact: Callable[[], object]) -> None:
        def read() -> object:
            gaps = (c for c in manager.cloud.caveats if {"cells", "devices"} <= {*c.needs})
            if any(host.name in caveat.hosts or not caveat.hosts for caveat in gaps):
                raise MissingFact(f"HostState.{name}")
            return fact()

        facts[name] = read

    from_database("failed_builds", lambda: manager.figure(at.FAILED_BUILDS, index))
    from_database("numa_topology", lambda: _numa_topology(manager, index))
    from_database("pci_stats", lambda: known("HostState.pci_stats", pools=_pools(manager, index)))
    return StandIn("HostState", facts)


def request_spec(manager: HostManager, request: Request) -> StandIn:
    demand, flavor = request.demand, request.demand.flavor
    zone = request.zone or ("nova" if request.names_default_zone else None)
    facts: Facts = {
        "instance_uuid": lambda: _uuid(request),
        "flavor": lambda: _flavor(demand),
        "vcpus": lambda: flavor.vcpus,
        "memory_mb": lambda: flavor.ram,
        "root_gb": lambda: flavor.disk,
        "ephemeral_gb": lambda: flavor.ephemeral,
        "swap": lambda: flavor.swap,
        "is_bfv": lambda: demand.boot_from_volume,
        "project_id": lambda: request.project,
        "availability_zone": lambda: zone,
        "num_instances": lambda: 1,
        "image": lambda: _image(demand),
        "numa_topology": lambda: _guest_topology(demand),
        "pci_requests": lambda: _pci_requests(demand),
        "instance_group": lambda: _group(manager, request),
        "scheduler_hints": _Hints,
        "get_scheduler_hint": lambda: _Hints().get,
        "force_hosts": lambda: None,
        "force_nodes": lambda: None,
    }
    return StandIn("RequestSpec", facts)


@cache
def _nova_objects() -> Any:
    objects = import_module("nova.objects")
    objects.register_all()
    return objects


def _image(demand: Demand) -> StandIn:
    properties = _nova_objects().ImageMetaProps.from_dict(dict(demand.image_properties))
    return known("RequestSpec.image", properties=properties)


def _guest_topology(demand: Demand) -> object:
    if demand.topology is None:
        return None
    return import_module("nova.virt.hardware").numa_get_constraints(_flavor(demand), _image(demand))


def _pci_requests(demand: Demand) -> StandIn:
    requests = [
        known("InstancePCIRequest", count=d.count, alias_name=d.name if d.aliases else None)
        for d in demand.devices
    ]
    return known("RequestSpec.pci_requests", requests=requests)


def _uuid(guest: Request | Server) -> str:
    return (isinstance(guest, Server) and guest.id) or str(uuid5(NAMESPACE_OID, guest.name))


def _sizes(demand: Demand) -> Mapping[str, int]:
    flavor = demand.flavor
    disks = {"root_gb": flavor.disk, "ephemeral_gb": flavor.ephemeral}
    return {"vcpus": flavor.vcpus, "memory_mb": flavor.ram, **disks}


def _flavor(demand: Demand) -> StandIn:
    flavor, specs = demand.flavor, dict(demand.flavor.extra_specs)
    return known("Flavor", name=flavor.name, swap=flavor.swap, extra_specs=specs, **_sizes(demand))


def _instance(guest: Request | Server, host: str) -> StandIn:
    about = {"uuid": _uuid(guest), "host": host, "project_id": guest.project}
    return known("Instance", flavor=_flavor(guest.demand), **about, **_sizes(guest.demand))


def _aggregates(manager: HostManager, index: int) -> Iterator[StandIn]:
    def stand_in(name: str, metadata: Mapping[str, str]) -> StandIn:
        members = manager.cloud.aggregate_members[name]
        facts: Facts = {
            "name": lambda: name,
            "metadata": lambda: dict(metadata),
            "availability_zone": lambda: metadata.get("availability_zone"),
            "hosts": lambda: [manager.hosts[member].name for member in members],
        }
        return StandIn("Aggregate", facts)

    return (stand_in(spec.name, spec.metadata) for spec in manager.hosts[index].aggregates)


def _group(manager: HostManager, request: Request) -> StandIn | None:
    if (group := request.group) is None:
        return None
    hosts = [index for index, count in manager.members[group.name].items() if count]
    members = [_uuid(g) for index in hosts for g in manager.guests_on(index) if g.group == group]
    return known(
        "InstanceGroup",
        name=group.name,
        policy=group.policy,
        policies=[group.policy],
        rules={"max_server_per_host": group.max_per_host} if group.max_per_host > 1 else {},
        hosts=[manager.hosts[index].name for index in hosts],
        members=[*members, _uuid(request)],
    )


def _numa_topology(manager: HostManager, index: int) -> StandIn | None:
    state = manager.state(index)
    cells = [
        known(
            "NUMACell",
            id=cell.id,
            cpu_usage=now.shared_used,
            avail_pcpus=sum(now.cores),
            memory=cell.memory_mb,
            memory_usage=cell.memory_mb - now.memory_free,
            avail_memory=now.memory_free,
        )
        for cell, now in zip(state.layout.cells, state.cells, strict=True)
    ]
    return known("NUMATopology", cells=cells) if cells else None


def _pools(manager: HostManager, index: int) -> list[StandIn]:
    state = manager.state(index)
    return [
        known(
            "HostState.pci_stats.pools",
            vendor_id=pool.vendor_id,
            product_id=pool.product_id,
            dev_type=pool.device_type,
            numa_node=pool.cell,
            physical_network=pool.physical_network,
            count=free,
        )
        for pool, free in zip(state.layout.pools, state.devices, strict=True)
        if free > 0  # Nova drops a pool that is empty
    ]
