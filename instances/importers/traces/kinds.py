"""The kinds of trace that can be imported, and the files that each one takes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from instances.errors import InputError
from instances.formats.csv_file import has_columns
from instances.formats.schema import Instance
from instances.importers.traces import alibaba_gpu, huawei_topology
from instances.importers.traces.bytedance import read_bytedance
from instances.importers.traces.huawei_east import read_huawei_east
from instances.importers.traces.vbp import read_vbp


class _Table(NamedTuple):
    role: str
    columns: Sequence[str]
    usual_file: str


_READERS: dict[str, Callable[..., Instance]] = {
    "huawei-topology": huawei_topology.read_huawei_topology,
    "alibaba-gpu-2023": alibaba_gpu.read_alibaba_gpu,
    "huawei-east-1": read_huawei_east,
    "bytedance": read_bytedance,
    "vbp": read_vbp,
}
# The traces that have one table of hosts and another of guests. The others are one file.
_TABLES = {
    "huawei-topology": (
        _Table("hosts", huawei_topology.HOST_COLUMNS, "PM_res.csv"),
        _Table("requests", huawei_topology.REQUEST_COLUMNS, "VM_data_C1.csv"),
    ),
    "alibaba-gpu-2023": (
        _Table("nodes", alibaba_gpu.NODE_COLUMNS, "openb_node_list_all_node.csv"),
        _Table("pods", alibaba_gpu.POD_COLUMNS, "openb_pod_list_default.csv"),
    ),
}


def import_trace(kind: str, paths: Sequence[Path], **options: Any) -> Instance:
    """Read a trace from its files, in any order, or from their folder."""
    read = _READERS[kind]
    if kind not in _TABLES:
        return read(*paths, **options)
    hosts, guests = _TABLES[kind]
    if len(paths) == 1 and Path(paths[0]).is_dir():
        instance = read(*(Path(paths[0], table.usual_file) for table in (hosts, guests)), **options)
        note = f"read {hosts.usual_file} and {guests.usual_file}; name two files to choose others"
        return instance.model_copy(update={"notes": (note, *instance.notes)})
    if len(paths) != 2:
        cause = f"{kind} takes two files, the {hosts.role} and the {guests.role}, or their folder"
        raise InputError(cause, file=paths[0] if len(paths) == 1 else "")
    swapped = has_columns(paths[0], guests.columns) or has_columns(paths[1], hosts.columns)
    return read(*(paths[::-1] if swapped else paths), **options)
