"""What only Nova's database knows: cells, huge pages, PCI devices, and where guests sit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import pydantic

from instances.formats.csv_file import CsvRow
from instances.formats.files import FilePath
from instances.formats.schema import CellSpec, DeviceType, PoolSpec, PortSpec
from instances.importers.notes import UniqueNames
from instances.importers.openstack.columns import Parsed, json_column, sriov_ports
from instances.importers.openstack.history_rows import HistoryRows
from instances.importers.openstack.queries import read_rows
from instances.importers.openstack.snapshot import Json
from instances.model.pages import SMALL_PAGE_KB, page_size_name

HELD = "claimed", "allocated"  # the statuses of a PCI device that a guest has
USABLE = "available", *HELD

# Values that pass from a JSON column straight into a field are checked by pydantic.
_INTERFACE: pydantic.TypeAdapter[str | None] = pydantic.TypeAdapter(str | None)


@pydantic.dataclasses.dataclass(frozen=True)
class FreePool:
    """A pool of `pci_stats`, the only record of a free device's physical network."""

    like: tuple[str | None, str | None, str, int | None]
    count: int
    physical_network: str | None
    address: str | None
    interface: str | None


BOTH_CPU_SETS = "CPUs that are both shared and dedicated"
# These keys of a node's `stats` are Nova's own counters. The others come from its driver.
_COUNTERS = "num_", "io_workload", "failed_builds"


@dataclass(frozen=True)
class NodeRecord:
    """A row of `compute_nodes`."""

    service_host: str
    cells: tuple[CellSpec, ...]
    not_modelled: frozenset[str]
    """What the cells have and the format cannot hold."""
    free_pools: tuple[FreePool, ...]
    failed_builds: int
    capabilities: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class DeviceRecord:
    """A row of `pci_devices`."""

    address: str
    parent: str | None
    kind: PoolSpec
    status: str
    holder: str
    request: str
    interface: str | None


@pydantic.dataclasses.dataclass(frozen=True)
class PlacedCell:
    """A NUMA cell of a running guest, with the host cell that it is on."""

    host_cell: int
    shared: frozenset[int]
    pinned: frozenset[int]
    memory_mb: int
    page_kb: int | None
    thread_policy: str | None
    emulator: bool


@dataclass(frozen=True)
class GuestRecord:
    """A row of `instance_extra`."""

    cells: tuple[PlacedCell, ...]
    ports: dict[str, PortSpec]
    """Its SR-IOV ports, by the id of the PCI request."""


@dataclass
class Database:
    """The saved rows of all of Nova's cell databases."""

    nodes: dict[str, NodeRecord] = field(default_factory=dict)
    """The nodes and their devices are keyed by hypervisor hostname."""
    devices: dict[str, dict[str, DeviceRecord]] = field(default_factory=dict)
    guests: dict[str, GuestRecord] = field(default_factory=dict)
    history: HistoryRows = field(default_factory=HistoryRows)
    database_cells: dict[str, str] = field(default_factory=dict)
    """The database cell of each node."""
    row_counts: dict[FilePath, int] = field(default_factory=dict, compare=False)
    """How many rows each file has."""


def read_database(paths: Iterable[FilePath]) -> Database:
    """The files of all cells, in any order. A row that is repeated counts once."""
    found = Database(row_counts=dict.fromkeys(paths, 0))
    nodes_in = defaultdict[FilePath, set[str]](set)
    for row in (row for path in found.row_counts for row in read_rows(path)):
        found.row_counts[row.file] += 1
        match row.text("kind").lower():
            case "node":
                found.nodes[row.name("hypervisor_hostname")] = _node(row)
                nodes_in[row.file].add(row.name("hypervisor_hostname"))
            case "device":
                device, host = _device(row), row.name("hypervisor_hostname")
                found.devices.setdefault(host, {})[device.address] = device
            case "guest":
                cells = _cells(row, _placed_cell)
                guest = GuestRecord(cells, json_column(row, "pci_requests", sriov_ports))
                found.guests[row.name("instance_uuid").lower()] = guest
            case kind:
                found.history.add(kind, row)
    found.database_cells = _database_cells(nodes_in)
    return found


def _database_cells(nodes_in: Mapping[FilePath, set[str]]) -> dict[str, str]:
    """One query lists all the nodes of a cell, so each file with other nodes is another cell."""
    cell_of, names = dict[str, str](), UniqueNames()
    for path, nodes in sorted(nodes_in.items(), key=lambda entry: str(entry[0])):
        known = next((cell_of[node] for node in nodes if node in cell_of), None)
        cell_of |= dict.fromkeys(nodes, known or names.unique(Path(path).stem))
    return cell_of


def _cells(row: CsvRow, parse: Callable[[Json], Parsed]) -> tuple[Parsed, ...]:
    return json_column(row, "numa_topology", lambda t: tuple(map(parse, t["cells"] if t else ())))


def _node(row: CsvRow) -> NodeRecord:
    return NodeRecord(
        row.text("host"),
        _cells(row, _cell),
        frozenset().union(*_cells(row, _not_modelled)),
        json_column(row, "pci_stats", lambda p: tuple(map(_free_pool, p["objects"] if p else ()))),
        json_column(row, "stats", lambda stats: int((stats or {}).get("failed_builds", 0))),
        json_column(row, "stats", _capabilities),
    )


def _capabilities(stats: Json | None) -> dict[str, str]:
    return {k: str(v) for k, v in (stats or {}).items() if k and not k.startswith(_COUNTERS)}


def _cell(cell: Json) -> CellSpec:
    """Reserved huge pages leave the cell, since no guest may have them in any page size."""
    huge = [pool for pool in cell.get("mempages") or () if pool["size_kb"] >= 1024]
    reserved_kb = sum(pool["size_kb"] * (pool.get("reserved") or 0) for pool in huge)
    pages = {pool["size_kb"]: pool["total"] - (pool.get("reserved") or 0) for pool in huge}
    return CellSpec(
        id=cell["id"],
        socket=cell.get("socket"),
        shared_cpus=len(cell.get("cpuset") or ()),
        dedicated_cpus=len(cell.get("pcpuset") or ()),
        threads_per_core=max(map(len, cell.get("siblings") or ()), default=1) or 1,
        memory_mb=cell["memory"] - reserved_kb // 1024,
        hugepages={page_size_name(kb): count for kb, count in sorted(pages.items()) if count > 0},
    )


def _not_modelled(cell: Json) -> set[str]:
    dedicated = set(cell.get("pcpuset") or ())
    cores = [len(dedicated.intersection(core)) for core in cell.get("siblings") or ()]
    threads = max(map(len, cell.get("siblings") or ()), default=1)
    networks, pools = cell.get("network_metadata") or {}, cell.get("mempages") or ()
    small = [pool for pool in pools if pool["size_kb"] < 1024]
    facts = {
        BOTH_CPU_SETS: dedicated & set(cell.get("cpuset") or ()),
        "cores that are only partly dedicated": sum(0 < n < threads for n in cores) > 1,
        "networks bound to a cell": networks.get("physnets") or networks.get("tunneled"),
        "reserved small pages": any(pool.get("reserved") for pool in small),
        "small pages that are not 4 KiB": any(p["size_kb"] != SMALL_PAGE_KB for p in small),
    }
    return {fact for fact, holds in facts.items() if holds}


def _free_pool(pool: Json) -> FreePool:
    tags = pool.get("tags") or {}
    kind = tags.get("dev_type", "type-PCI")
    return FreePool(
        (pool["vendor_id"].lower(), pool["product_id"].lower(), kind, pool.get("numa_node")),
        int(pool["count"]),
        tags.get("physical_network"),
        tags.get("address"),
        tags.get("parent_ifname"),
    )


def _device(row: CsvRow) -> DeviceRecord:
    kind = {
        "name": row.name("address").lower(),
        "device_type": row.one_of("dev_type", get_args(DeviceType)),
        "vendor_id": _hex_id(row, "vendor_id"),
        "product_id": _hex_id(row, "product_id"),
        "cell": None if row.text("numa_node") in ("", "-1") else row.whole("numa_node"),
    }
    return DeviceRecord(
        row.name("address").lower(),
        row.text("parent_addr").lower() or None,
        PoolSpec.model_validate(kind),
        row.one_of("status", (*USABLE, "unavailable", "unclaimable", "removed", "deleted")),
        row.text("instance_uuid").lower(),
        row.text("request_id"),
        json_column(row, "extra_info", _interface),
    )


def _interface(extra: Json | None) -> str | None:
    return _INTERFACE.validate_python((extra or {}).get("parent_ifname"))


def _hex_id(row: CsvRow, column: str) -> str:
    written = row.text(column).lower()
    if len(written) != 4 or written.strip("0123456789abcdef"):
        cause = "should be four hex digits; a spreadsheet may have taken it for a number"
        raise row.error(column, cause)
    return written


def _placed_cell(cell: Json) -> PlacedCell:
    shared, pinned = frozenset(cell.get("cpuset") or ()), frozenset(cell.get("pcpuset") or ())
    if cell.get("cpu_policy") == "dedicated":  # older releases kept them all in `cpuset`
        shared, pinned = frozenset(), shared | pinned
    return PlacedCell(
        int(cell["id"]),
        shared,
        pinned,
        int(cell["memory"]),
        size if (size := cell.get("pagesize") or 0) > 0 else None,
        cell.get("cpu_thread_policy"),
        bool(cell.get("cpuset_reserved")),
    )
