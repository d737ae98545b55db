"""`planner import proxmox`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from planner.options import (
    Anonymize,
    Orders,
    OutputFile,
    ServersAsRequests,
    UsageDays,
    UsageSource,
    UsageUntil,
)
from planner.outputs import check_outputs, deliver_import


def proxmox(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="PATH...",
            help="The JSON of /cluster/resources, HA files and datacenter.cfg, or their folder.",
        ),
    ],
    cpu_ratio: Annotated[
        float, Option(metavar="R", help="The vCPUs allowed for each CPU of a node.")
    ] = 4,
    memory_ratio: Annotated[
        float, Option(metavar="R", help="The guests' memory allowed, as a share of the node's.")
    ] = 1,
    stopped_as_requests: Annotated[
        bool, Option("--stopped-as-requests", help="Ask for the guests that are not running.")
    ] = False,
    release: Annotated[
        str | None,
        Option(metavar="R", help="The version of Proxmox VE, such as 8.4.  [default: the newest]"),
    ] = None,
    usage: UsageSource = None,
    usage_days: UsageDays = None,
    usage_until: UsageUntil = None,
    orders: Orders = None,
    servers_as_requests: ServersAsRequests = False,
    anonymize: Anonymize = False,
    output: OutputFile = None,
) -> None:
    """A Proxmox VE cluster, from saved files."""
    from instances.importers.proxmox.build import read_proxmox
    from instances.importers.proxmox.files import files_in
    from instances.importers.usage.sources import UsageSources
    from planner.reshaping import reshaped_by_command

    sources = UsageSources.of(usage, usage_days, usage_until)
    check_outputs([output], *files_in(paths), orders, *sources.files)
    instance = read_proxmox(paths, cpu_ratio, memory_ratio, stopped_as_requests, release)
    instance = reshaped_by_command(instance, sources, anonymize, servers_as_requests, orders)
    deliver_import(instance, output)
