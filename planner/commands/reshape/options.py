"""`planner reshape`, and the same options for every command that imports a cloud."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from planner.options import Anonymize, InstanceFile, Orders, OutputFile, ServersAsRequests
from planner.outputs import check_outputs, deliver_instance

if TYPE_CHECKING:
    from instances.formats.schema import Instance


def reshape(
    instance: InstanceFile,
    orders: Orders = None,
    servers_as_requests: ServersAsRequests = False,
    anonymize: Anonymize = False,
    output: OutputFile = None,
) -> None:
    """Add orders, repack servers, or hide names."""
    from instances.export import as_instance
    from planner.sources import load

    check_outputs([output], instance, orders)
    cloud = load(instance)
    changed = reshaped(
        cloud.history_file or as_instance(cloud), anonymize, servers_as_requests, orders
    )
    deliver_instance(changed, output)


def reshaped(
    instance: Instance,
    anonymize: bool = False,
    servers_as_requests: bool = False,
    orders: Path | None = None,
) -> Instance:
    """Names go last, so that a sheet can use the real ones."""
    from instances.reshape.anonymize import anonymize as anonymized
    from instances.reshape.orders import with_orders
    from instances.reshape.servers import servers_as_requests as emptied

    if servers_as_requests:
        instance = emptied(instance)
    if orders is not None:
        instance = with_orders(instance, orders)
    return anonymized(instance) if anonymize else instance
