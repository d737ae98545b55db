"""ByteDance's snapshots for VM rescheduling: two-cell hosts, and each VM's real host and cells."""

from pathlib import Path

from pydantic import BaseModel, Field

from instances.errors import located
from instances.formats import limits
from instances.formats.fields import validated
from instances.formats.files import FilePath, encodable
from instances.formats.json_file import read_json
from instances.formats.schema import Instance
from instances.resolve import resolve


class _Cell(BaseModel):
    node: int
    total_cpu: int
    memory_huge_total_mb: int


class _Host(BaseModel):
    node_id: str
    status: str
    numa: list[_Cell]


class _GuestCell(BaseModel):
    node: int
    cpu: int
    mem_mb: int


class _Server(BaseModel):
    instance_id: str
    host_id: str
    numa: list[_GuestCell] = Field(min_length=1)
    allow_migration: bool = True


class _Cluster(BaseModel):
    host_info: list[_Host]
    vm_instance: list[_Server]


class _Snapshot(BaseModel):
    cluster_list: list[_Cluster]


_FIXED = {"reason": "the snapshot does not allow it to migrate", "forbids": ["live", "cold"]}
_NOTE = "the clusters are merged; their limits on flavors, racks and deployment sets are dropped"


def read_bytedance(path: FilePath) -> Instance:
    with located(file=path):
        clusters = validated(_Snapshot, read_json(path)).cluster_list
        running = [server for cluster in clusters for server in cluster.vm_instance]
        sizes = [_size(server) for server in running]
        servers = [
            {
                "name": server.instance_id,
                "flavor": _flavor_name(*size),
                "host": server.host_id,
                "cells": [cell.node for cell in server.numa],
                "restrictions": [] if server.allow_migration else [_FIXED],
            }
            for server, size in zip(running, sizes, strict=True)
        ]
        document = {
            "name": encodable(Path(path).stem)[: limits.NAME_LENGTH],
            "notes": [_NOTE],
            "hosts": [_host(host) for cluster in clusters for host in cluster.host_info],
            "flavors": [_flavor(*size) for size in sorted(set(sizes))],
            "servers": servers,
        }
        resolve(instance := validated(Instance, document))  # This checks the hosts and cells named.
        return instance


def _size(server: _Server) -> tuple[int, int, int]:
    cells = server.numa
    return sum(cell.cpu for cell in cells), sum(cell.mem_mb for cell in cells), len(cells)


def _flavor_name(vcpus: int, ram: int, cells: int) -> str:
    return f"c{vcpus}m{ram / 1024:g}" + f"n{cells}" * (cells > 1)


def _flavor(vcpus: int, ram: int, cells: int) -> dict[str, object]:
    name, specs = _flavor_name(vcpus, ram, cells), {"hw:cpu_policy": "dedicated"}
    specs["hw:numa_nodes"] = str(cells)
    return {"name": name, "vcpus": vcpus, "ram": ram, "extra_specs": specs}


def _host(host: _Host) -> dict[str, object]:
    cells = [
        {"id": cell.node, "dedicated_cpus": cell.total_cpu, "memory_mb": cell.memory_huge_total_mb}
        for cell in host.numa
    ]
    inventories = {
        "PCPU": sum(cell["dedicated_cpus"] for cell in cells),
        "MEMORY_MB": sum(cell["memory_mb"] for cell in cells),
    }
    enabled = host.status.upper() == "ACTIVE"
    return {"name": host.node_id, "enabled": enabled, "inventories": inventories, "cells": cells}
