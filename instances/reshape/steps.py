"""The changes that `reshape` and the imports of a cloud can make, in their order."""

from pathlib import Path

from instances.formats.schema import Instance
from instances.reshape.anonymize import anonymize
from instances.reshape.orders import with_orders
from instances.reshape.servers import servers_as_requests


def reshaped(instance: Instance, hide_names: bool, repack: bool, orders: Path | None) -> Instance:
    """Names go last, so that a sheet can use the real ones."""
    if repack:
        instance = servers_as_requests(instance)
    if orders is not None:
        instance = with_orders(instance, orders)
    return anonymize(instance) if hide_names else instance
