"""`planner reshape`."""

from planner.options import Anonymize, InstanceFile, Orders, OutputFile, ServersAsRequests
from planner.outputs import check_outputs, deliver_instance


def reshape(
    instance: InstanceFile,
    orders: Orders = None,
    servers_as_requests: ServersAsRequests = False,
    anonymize: Anonymize = False,
    output: OutputFile = None,
) -> None:
    """Add orders, repack servers, or hide names."""
    from instances.export import as_instance
    from instances.reshape.steps import reshaped
    from planner.sources import load

    check_outputs([output], instance, orders)
    cloud = load(instance)
    whole = cloud.history_file or as_instance(cloud)
    deliver_instance(reshaped(whole, anonymize, servers_as_requests, orders), output)
