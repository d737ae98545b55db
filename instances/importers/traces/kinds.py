"""The kinds of trace that can be imported, and the files that each one takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from instances.errors import InputError, spelt_as_known
from instances.formats.csv_file import has_columns
from instances.formats.schema import Instance
from instances.importers.traces import alibaba_gpu, huawei_topology
from instances.importers.traces.huawei_east import read_huawei_east
from instances.importers.traces.vbp import read_vbp


@dataclass(frozen=True)
class _Table:
    role: str
    columns: Sequence[str]
    usual_file: str


@dataclass(frozen=True)
class _Trace:
    read: Callable[..., Instance]
    tables: tuple[_Table, ...] = ()
    """The hosts and the guests; none if the trace is one file."""
    options: tuple[str, ...] = ()


_TRACES = {
    "huawei-topology": _Trace(
        huawei_topology.read_huawei_topology,
        (
            _Table("hosts", huawei_topology.HOST_COLUMNS, "PM_res.csv"),
            _Table("requests", huawei_topology.REQUEST_COLUMNS, "VM_data_C1.csv"),
        ),
    ),
    "alibaba-gpu-2023": _Trace(
        alibaba_gpu.read_alibaba_gpu,
        (
            _Table("nodes", alibaba_gpu.NODE_COLUMNS, "openb_node_list_all_node.csv"),
            _Table("pods", alibaba_gpu.POD_COLUMNS, "openb_pod_list_default.csv"),
        ),
        ("load", "seed", "value", "timed"),
    ),
    "huawei-east-1": _Trace(
        read_huawei_east, options=("hosts", "cpus", "memory_gb", "cells", "first", "fleet")
    ),
    "vbp": _Trace(read_vbp),
}


def import_trace(kind: str, paths: Sequence[Path], **options: Any) -> Instance:
    """Read a trace from its files, in any order, or from their folder.

    An option that is None counts as not given.
    """
    trace = _TRACES[spelt_as_known("kind of trace", kind, _TRACES)]
    given = {name: value for name, value in options.items() if value is not None}
    if foreign := given.keys() - set(trace.options):
        raise InputError(f"{kind} has no such option", min(foreign))
    if not trace.tables:
        if len(paths) != 1:
            raise InputError(f"{kind} takes one file; got {len(paths)}")
        return trace.read(paths[0], **given)
    if len(paths) == 1 and Path(paths[0]).is_dir():
        files = [Path(paths[0], table.usual_file) for table in trace.tables]
        instance = trace.read(*files, **given)
        note = f"read {files[0].name} and {files[1].name}; name two files to choose others"
        return instance.model_copy(update={"notes": (note, *instance.notes)})
    return trace.read(*_in_order(kind, paths, *trace.tables), **given)


def _in_order(kind: str, paths: Sequence[Path], hosts: _Table, guests: _Table) -> Sequence[Path]:
    if len(paths) != 2:
        cause = f"{kind} takes two files, the {hosts.role} and the {guests.role}, or their folder"
        raise InputError(cause, file=paths[0] if len(paths) == 1 else "")
    swapped = has_columns(paths[0], guests.columns) or has_columns(paths[1], hosts.columns)
    return paths[::-1] if swapped else paths
