"""The limits and groups that are already broken."""

from collections.abc import Iterator, Mapping

from instances.model.groups import Group
from instances.model.host import Host
from instances.model.names import some_of
from instances.model.units import amount, quantity
from instances.nova import commands
from planner.questions.audit.findings import Finding
from solvers import Standing


def broken_limits(standing: Standing) -> Iterator[Finding]:
    occupancy = standing.occupancy
    for host, limit, used, of_root in occupancy.over_capacity():
        resource, capacity = limit.resource, limit.capacity
        who = f"{host.name} uses" if host else "the hosts use"
        subject, where = (resource, "") if of_root else (limit.what, f" {limit.where}")
        whole = quantity(resource, capacity, used)
        message = f"{who} {amount(resource, used, capacity)} of {whole}{where}"
        figures = {"used": used, "capacity": capacity}
        name, look = (host.name, (commands.show_inventory(host),)) if host else (None, ())
        yield Finding("over-capacity", subject, message, name, figures, look)
    for group, hosts in occupancy.members.items():
        yield from _broken_group(group, hosts)


def _broken_group(group: Group, hosts: Mapping[Host, int]) -> Iterator[Finding]:
    look, name, broken = (commands.show_group(group.name),), group.name, group.broken_on(hosts)
    if broken and group.must_be_together:
        where = some_of(host.name for host in hosts)
        message = f"the affinity group {name} is on {len(hosts):,} hosts: {where}"
        yield Finding("broken-group", name, message, None, {"hosts": len(hosts)}, look)
        return
    for host in broken:
        message = (
            f"the anti-affinity group {name} has {hosts[host]:,} members on {host.name}, "
            f"and allows {group.max_per_host:,}"
        )
        figures = {"members": hosts[host], "allowed": group.max_per_host}
        yield Finding("broken-group", name, message, host.name, figures, look)
