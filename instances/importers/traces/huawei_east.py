"""Huawei Cloud's East-1 trace: a month of VMs that come and go, on a fleet that the user gives."""

from collections.abc import Iterator
from typing import NamedTuple

from instances.errors import InputError, check_range
from instances.export import as_instance
from instances.formats import limits
from instances.formats.csv_file import named_once, read_table
from instances.formats.files import FilePath
from instances.formats.schema import FlavorSpec, HostSpec, Instance, RequestSpec
from instances.importers.notes import note_on
from instances.resolve import read_cloud

COLUMNS = ("vmid", "cpu", "mem", "at", "lt")

_GIB = 1024
_MOST_GIB = limits.AMOUNT // _GIB


class _Size(NamedTuple):
    cpus: int
    gib: int

    @property
    def name(self) -> str:
        return f"c{self.cpus}.m{self.gib}"


class _Vm(NamedTuple):
    name: str
    size: _Size
    arrive: int
    lifetime: int


def read_huawei_east(
    path: FilePath,
    *,
    hosts: int | None = None,
    cpus: int | None = None,
    memory_gb: int | None = None,
    cells: int | None = None,
    first: int | None = None,
    fleet: FilePath | None = None,
) -> Instance:
    """The `first` VMs to arrive, on `hosts` equal hosts or on those of the instance `fleet`."""
    shape = {"--hosts": hosts, "--cpus": cpus, "--memory-gb": memory_gb, "--cells": cells}
    most = limits.HOSTS, limits.GUEST_CPUS, _MOST_GIB, limits.CELLS
    for (option, value), limit in zip(shape.items(), most, strict=True):
        check_range(option, value, 1, limit)
    check_range("--first", first, 1, limits.GUESTS)
    host = _Size(cpus, memory_gb) if cpus and memory_gb else None
    if fleet is not None:
        if given := [option for option, value in shape.items() if value is not None]:
            raise InputError("it cannot go with --fleet, which gives the hosts", given[0])
        empty = _own_fleet(fleet)
    elif hosts and host:
        empty = _uniform_fleet(hosts, host, cells or 0)
    else:
        raise InputError("the trace has no hosts; give --hosts, --cpus and --memory-gb, or --fleet")
    listed = sorted(_vms(path), key=lambda vm: vm.arrive)[:first]
    sizes = sorted({vm.size for vm in listed if vm.lifetime})
    flavors = tuple(_flavor(size, host, cells) for size in sizes)
    requests = tuple(
        RequestSpec(name=name, flavor=size.name, arrive=arrive, depart=arrive + lifetime)
        for name, size, arrive, lifetime in listed
        if lifetime
    )
    instant = (vm.name for vm in listed if not vm.lifetime)
    notes = [
        *empty.notes,
        *note_on("VMs with a lifetime of 0 hold nothing, and are dropped", instant),
    ]
    if cells:
        notes.append("the trace has no topology; each VM spans the fewest cells that can hold it")
    large = (size.name for size in sizes if host and not _fewest_cells(size, host, cells or 1))
    notes += note_on("flavors that fit no host are always rejected", large)
    labels = {"name": "huawei-east-1", "description": "Times are in seconds."}
    content = {"notes": tuple(notes), "flavors": flavors, "requests": requests}
    return empty.model_copy(update=labels | content)


def _vms(path: FilePath) -> Iterator[_Vm]:
    for row in named_once(read_table(path, COLUMNS), "vmid"):
        size = _Size(row.whole("cpu", 1, limits.GUEST_CPUS), row.whole("mem", 1, _MOST_GIB))
        arrive, lifetime = (row.whole(column, most=limits.TIME // 2) for column in ("at", "lt"))
        if len(name := f"vm-{row.text('vmid')}") > limits.NAME_LENGTH:
            cause = f"with vm- before it, it passes {limits.NAME_LENGTH} characters"
            raise row.error("vmid", cause)
        yield _Vm(name, size, arrive, lifetime)


def _uniform_fleet(count: int, size: _Size, cells: int) -> Instance:
    memory_mb = size.gib * _GIB
    if cells and (size.cpus % cells or memory_mb % cells):
        cause = f"{size.cpus} CPUs and {size.gib} GB do not split evenly over {cells} cells"
        raise InputError(cause, "--cells")
    host = {
        "name": "host",
        "count": count,
        "inventories": {"VCPU": size.cpus, "MEMORY_MB": memory_mb},
        "cells": [
            {"id": cell, "shared_cpus": size.cpus // cells, "memory_mb": memory_mb // cells}
            for cell in range(cells)
        ],
    }
    return Instance(hosts=(HostSpec.model_validate(host),))


def _own_fleet(path: FilePath) -> Instance:
    cloud = read_cloud(path)
    own = as_instance(cloud)
    notes = list(own.notes)
    if not any("VCPU" in host.hardware.root.inventories for host in cloud.hosts):
        raise InputError("none of its hosts has VCPU, which the trace's VMs ask for", file=path)
    if own.servers or own.requests or own.allocations:
        notes.append("the fleet starts empty: its servers, allocations and requests are left out")
    if any(host.cells for host in own.hosts):
        notes.append("the VMs have no NUMA topology, so the fleet's cells do not bind them")
    return Instance(
        notes=tuple(notes),
        hosts=own.hosts,
        shared_providers=own.shared_providers,
        gpu_models=own.gpu_models,
        aggregates=own.aggregates,
    )


def _fewest_cells(size: _Size, host: _Size, cells: int) -> int | None:
    """The fewest cells over which the VM splits evenly, with each part fitting an empty cell."""
    for count in range(1, cells + 1):
        even = size.cpus % count == 0 and size.gib * _GIB % count == 0
        if even and size.cpus * cells <= host.cpus * count and size.gib * cells <= host.gib * count:
            return count
    return None


def _flavor(size: _Size, host: _Size | None, cells: int | None) -> FlavorSpec:
    specs = {}
    if host and cells:
        specs["hw:numa_nodes"] = str(_fewest_cells(size, host, cells) or 1)
    return FlavorSpec(name=size.name, vcpus=size.cpus, ram=size.gib * _GIB, extra_specs=specs)
