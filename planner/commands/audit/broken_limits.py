"""The limits and groups that are already broken."""

from collections.abc import Iterator

from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.nova import commands
from planner.commands.audit.report import Finding
from solvers.verify.limits import Used
from solvers.verify.running import Occupancy, running_occupancy


def broken_limits(cloud: Cloud) -> Iterator[Finding]:
    occupancy = running_occupancy(cloud)
    for host, usage in occupancy.hosts.items():
        for what, text, figures in _excesses(usage):
            message, look = f"{host.name} uses {text}", (commands.show_inventory(host),)
            yield Finding("over-capacity", what, message, host.name, figures, look)
    for what, text, figures in _excesses(occupancy.shared):
        yield Finding("over-capacity", what, f"the hosts use {text}", figures=figures)
    yield from _broken_groups(occupancy)


def _excesses(usage: Used) -> Iterator[tuple[str, str, dict[str, int]]]:
    for limit, used in usage.items():
        if used > limit.capacity:
            what = limit.what.removesuffix(" of the host")
            figures = {"used": used, "capacity": limit.capacity}
            yield what, f"{used:,} of {limit.capacity:,} {what}", figures


def _broken_groups(occupancy: Occupancy) -> Iterator[Finding]:
    for group, hosts in occupancy.members.items():
        look, name = (commands.show_group(group.name),), group.name
        if group.policy == "affinity" and len(hosts) > 1:
            where = some_of(host.name for host in hosts)
            message = f"the affinity group {name} is on {len(hosts):,} hosts: {where}"
            yield Finding("broken-group", name, message, None, {"hosts": len(hosts)}, look)
        for host, members in hosts.items():
            if group.policy == "anti-affinity" and members > group.max_per_host:
                message = (
                    f"the anti-affinity group {name} has {members:,} members on {host.name}, "
                    f"and allows {group.max_per_host:,}"
                )
                figures = {"members": members, "allowed": group.max_per_host}
                yield Finding("broken-group", name, message, host.name, figures, look)
