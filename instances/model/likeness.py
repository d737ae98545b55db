"""When hosts are alike. Group hosts by one of these keys, and never by a tuple made on the spot.

None of them holds the host's name or cost.

    inventory_key      The same guests fit in the same ways, where the rules let them in.
    fit_key            The rules let in the same guests, too.
    configuration_key  They are built and set up alike, whatever state they are in.
    scheduler_key      Both of those hold, so no scheduler tells them apart while they are empty.
    occupied_keys      The same runs on them too, so they could swap places unnoticed.
"""

from collections import defaultdict
from collections.abc import Hashable

from instances.model.cloud import Cloud, Host
from instances.model.rules import Rules


def inventory_key(host: Host) -> Hashable:
    return host.hardware, host.shared_providers


def fit_key(host: Host, rules: Rules) -> Hashable:
    return inventory_key(host), host.enabled, host.up, host.zone, rules.host_key(host)


def configuration_key(host: Host) -> Hashable:
    driver = host.spec.hypervisor_type, host.hypervisor_version, host.spec.database_cell
    return inventory_key(host), *driver, *(a.name for a in host.aggregates)


def scheduler_key(host: Host, rules: Rules) -> Hashable:
    return fit_key(host, rules), configuration_key(host), host.failed_builds


def occupied_keys(cloud: Cloud) -> list[Hashable]:
    """A key for each host, in order. The servers' order counts, since evacuation follows it."""
    held: defaultdict[str, list[Hashable]] = defaultdict(list)
    for server in cloud.servers:
        at = server.placement
        holds = str((server.resources, at.cells, at.pci, at.providers, at.page_sizes_kb))
        wishes = server.demand, server.group, server.zone, server.project
        restrictions = server.spec.restrictions if server.spec else ()
        held[at.host].append((*wishes, holds, server.status, restrictions))
        for name in (name for restriction in restrictions for name in restriction.except_to):
            held[name].append((server.name, "may come here"))
    for entry in cloud.allocations:
        held[entry.host].append(str((entry.resources, entry.providers, entry.pci)))
    return [(scheduler_key(host, cloud.rules), *held[host.name]) for host in cloud.hosts]
