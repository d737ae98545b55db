"""`planner import`: a command for each kind of source."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from instances.examples import locate
from planner.commands.import_.openstack import openstack
from planner.commands.import_.proxmox import proxmox
from planner.options import OutputFile, Seed
from planner.outputs import check_outputs, deliver_import

app = Typer(help="Make an instance from a cloud or a public trace.", no_args_is_help=True)
app.command()(openstack)
app.command()(proxmox)

Tables = Annotated[
    list[Path], Argument(metavar="PATH...", help="The two CSV files, or their folder.")
]


class PodValue(StrEnum):
    """What admitting a pod is worth."""

    pod = "pod"
    gpu = "gpu"


@app.command("huawei-topology")
def huawei_topology(paths: Tables, output: OutputFile = None) -> None:
    """Huawei's two-cell hosts, VMs and groups."""
    _import_trace("huawei-topology", paths, output)


@app.command("alibaba-gpu-2023")
def alibaba_gpu(
    paths: Tables,
    load: Annotated[
        float | None,
        Option(metavar="SHARE", help="Resample the pods to ask for this share of the GPUs."),
    ] = None,
    seed: Seed = 0,
    value: Annotated[
        PodValue, Option(help="A pod is worth 1, or the GPUs that it asks for.")
    ] = PodValue.pod,
    timed: Annotated[bool, Option("--timed", help="Keep arrivals and departures.")] = False,
    output: OutputFile = None,
) -> None:
    """Alibaba's GPU nodes and pods."""
    options = {"load": load, "seed": seed, "value": value.value, "timed": timed}
    _import_trace("alibaba-gpu-2023", paths, output, **options)


@app.command("huawei-east-1")
def huawei_east(
    path: Annotated[Path, Argument(metavar="FILE", help="The CSV file of VMs and lifetimes.")],
    hosts: Annotated[int | None, Option(metavar="N", help="The number of equal hosts.")] = None,
    cpus: Annotated[int | None, Option(metavar="C", help="The CPUs of each host.")] = None,
    memory_gb: Annotated[int | None, Option(metavar="M", help="The memory of each host.")] = None,
    cells: Annotated[
        int | None,
        Option(metavar="K", help="The NUMA cells of each host. A VM spans as few as it can."),
    ] = None,
    fleet: Annotated[
        str | None, Option(metavar="INSTANCE", help="Take this instance's hosts instead.")
    ] = None,
    first: Annotated[int | None, Option(metavar="N", help="Only the first N arrivals.")] = None,
    output: OutputFile = None,
) -> None:
    """A month of Huawei's arrivals and departures, on your fleet."""
    if fleet is not None:
        check_outputs([output], fleet)
    shape = {"hosts": hosts, "cpus": cpus, "memory_gb": memory_gb, "cells": cells}
    own = None if fleet is None else locate(fleet)
    _import_trace("huawei-east-1", [path], output, fleet=own, first=first, **shape)


@app.command("bytedance")
def bytedance(
    path: Annotated[Path, Argument(metavar="FILE", help="A snapshot in JSON.")],
    output: OutputFile = None,
) -> None:
    """ByteDance's running hosts and VMs, with their NUMA cells."""
    _import_trace("bytedance", [path], output)


@app.command("vbp")
def vbp(
    path: Annotated[Path, Argument(metavar="PATH", help="A .vbp file.")], output: OutputFile = None
) -> None:
    """A vector bin packing instance."""
    _import_trace("vbp", [path], output)


def _import_trace(kind: str, paths: list[Path], output: Path | None, **options: object) -> None:
    from instances.importers.traces.kinds import import_trace

    in_folders = [file for path in paths for file in path.glob("*.csv")]
    check_outputs([output], *paths, *in_folders)
    deliver_import(import_trace(kind, paths, **options), output)
