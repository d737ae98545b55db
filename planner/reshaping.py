"""What `reshape` and the imports of a cloud do to an instance before they write it."""

from collections.abc import Callable
from pathlib import Path

from instances.formats.schema import Instance
from instances.importers.usage.attach import attach_usage
from instances.importers.usage.sources import UsageSources
from instances.model.names import some_of
from instances.reshape.anonymize import anonymize
from instances.reshape.orders import with_orders
from instances.reshape.servers import servers_as_requests
from planner.outputs import complain, remark
from planner.run import announce, attended


def reshaped(
    instance: Instance,
    usage: UsageSources,
    hide_names: bool,
    repack: bool,
    orders: Path | None,
    tell: Callable[[str], None],
    warn: Callable[[str], None],
) -> Instance:
    """Names are hidden last, so that the measurements and the orders can use the real ones."""
    if usage:
        attached = attach_usage(instance, usage, announce)
        instance = attached.instance
        tell(attached.summary)
        for text, names in attached.warnings.items():
            warn(f"{text}: {f'{len(names):,}' if hide_names else some_of(names, 5)}")
    if repack:
        instance = servers_as_requests(instance)
    if orders is not None:
        instance = with_orders(instance, orders)
    return anonymize(instance) if hide_names else instance


def reshaped_by_command(
    instance: Instance, usage: UsageSources, hide_names: bool, repack: bool, orders: Path | None
) -> Instance:
    """Reshape with progress shown, and then say on standard error what was measured."""
    notes: list[str] = []
    warnings: list[str] = []
    with attended():
        instance = reshaped(
            instance, usage, hide_names, repack, orders, notes.append, warnings.append
        )
    for line in notes:
        remark(line)
    for warning in warnings:
        complain("warning", warning)
    return instance
