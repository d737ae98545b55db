"""Huawei Cloud's data set for topology-aware placement: two-cell hosts and grouped VMs."""

from collections import Counter
from pathlib import Path

from instances.errors import InputError
from instances.formats import limits
from instances.formats.csv_file import CsvRow, read_table
from instances.formats.files import FilePath, encodable
from instances.formats.schema import (
    CellSpec,
    FlavorSpec,
    GroupSpec,
    HostSpec,
    Instance,
    RequestSpec,
)
from instances.model.extra_specs import one_of

HOST_COLUMNS = ("CPU1", "RAM1", "CPU2", "RAM2")
REQUEST_COLUMNS = ("flavor_vcpus", "flavor_ram", "numa", "strategy", "group")

_GIB = 1024
_MOST_GIB = limits.AMOUNT // _GIB // 2
_RACK_STRATEGIES = ("affinity", "fault_domain")


def read_huawei_topology(hosts_csv: FilePath, requests_csv: FilePath) -> Instance:
    host_rows = read_table(hosts_csv, HOST_COLUMNS, most_rows=limits.HOSTS)
    hosts = tuple(_host(f"host-{number}", row) for number, row in enumerate(host_rows, 1))
    flavors: dict[str, FlavorSpec] = {}
    requests: list[RequestSpec] = []
    strategies: Counter[str] = Counter()
    for number, row in enumerate(read_table(requests_csv, REQUEST_COLUMNS), 1):
        flavor, strategy = _flavor(row), _strategy(row)
        flavors.setdefault(flavor.name, flavor)
        strategies[strategy] += 1
        group = f"anti-affinity-{row.whole('group')}" if strategy == "anti-affinity" else None
        requests.append(RequestSpec(name=f"vm-{number}", flavor=flavor.name, group=group))
    groups = dict.fromkeys(request.group for request in requests if request.group)
    return Instance(
        name=f"huawei-{encodable(Path(requests_csv).stem)}"[: limits.NAME_LENGTH],
        notes=tuple(
            f"the {strategy} rule of {strategies[strategy]:,} requests is dropped: "
            "it concerns racks, which the trace does not map"
            for strategy in _RACK_STRATEGIES
            if strategies[strategy]
        ),
        hosts=hosts,
        flavors=tuple(sorted(flavors.values(), key=lambda f: (f.vcpus, f.ram, f.name))),
        server_groups=tuple(GroupSpec(name=name, policy="anti-affinity") for name in groups),
        requests=tuple(requests),
    )


def _host(name: str, row: CsvRow) -> HostSpec:
    cells = [
        CellSpec(
            id=cell,
            dedicated_cpus=row.whole(f"CPU{cell + 1}", most=limits.GUEST_CPUS),
            memory_mb=row.whole(f"RAM{cell + 1}", most=_MOST_GIB) * _GIB,
        )
        for cell in (0, 1)
    ]
    inventories = {
        "PCPU": sum(cell.dedicated_cpus for cell in cells),
        "MEMORY_MB": sum(cell.memory_mb for cell in cells),
    }
    return HostSpec.model_validate({"name": name, "inventories": inventories, "cells": cells})


def _flavor(row: CsvRow) -> FlavorSpec:
    vcpus = row.whole("flavor_vcpus", 1, limits.GUEST_CPUS)
    gib, cells = row.whole("flavor_ram", 1, _MOST_GIB), row.whole("numa", 1, 2)
    if vcpus % cells:
        raise row.error("flavor_vcpus", f"{vcpus} vCPUs do not split evenly over {cells} cells")
    return FlavorSpec(
        name=f"c{vcpus}.m{gib}.n{cells}",
        vcpus=vcpus,
        ram=gib * _GIB,
        extra_specs={"hw:cpu_policy": "dedicated", "hw:numa_nodes": str(cells)},
    )


def _strategy(row: CsvRow) -> str:
    written = row.text("strategy").lower()
    try:
        return one_of(written or None, ("anti-affinity", *_RACK_STRATEGIES), "") or ""
    except InputError as error:
        raise row.error("strategy", error.cause) from None
