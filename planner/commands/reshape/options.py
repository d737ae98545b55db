"""`planner reshape`."""

from planner.options import (
    Anonymize,
    InstanceFile,
    Orders,
    OutputFile,
    ServersAsRequests,
    UsageDays,
    UsageSource,
    UsageUntil,
)
from planner.outputs import check_outputs, deliver_instance


def reshape(
    instance: InstanceFile,
    usage: UsageSource = None,
    usage_days: UsageDays = None,
    usage_until: UsageUntil = None,
    orders: Orders = None,
    servers_as_requests: ServersAsRequests = False,
    anonymize: Anonymize = False,
    output: OutputFile = None,
) -> None:
    """Add usage or orders, repack, or hide names."""
    from instances.importers.usage.sources import UsageSources
    from planner.commands.reshape.analysis import whole_instance
    from planner.reshaping import reshaped_by_command

    sources = UsageSources.of(usage, usage_days, usage_until)
    check_outputs([output], instance, orders, *sources.files)
    whole = whole_instance(instance)
    changed = reshaped_by_command(whole, sources, anonymize, servers_as_requests, orders)
    deliver_instance(changed, output)
