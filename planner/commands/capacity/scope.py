"""The cloud that a question of headroom is about: which hosts, and which guests come first."""

from dataclasses import replace

from instances.errors import InputError, unknown
from instances.formats.caveats import EVERY_FIGURE, Caveat
from instances.model.cloud import DEFAULT_ZONE, Cloud
from planner.report.words import counted
from solvers import Budget, Policy, admit_by_policy


def divisions(cloud: Cloud, kind: str) -> dict[str, list[int]]:
    """The hosts of each zone or aggregate. Those in no zone are in Nova's default one."""
    if kind == "aggregate":
        return cloud.aggregate_members
    if kind != "zone":
        raise InputError(f"the breakdown is by 'zone' or 'aggregate'; got {kind!r}")
    zones: dict[str, list[int]] = {}
    for index, host in enumerate(cloud.hosts):
        zones.setdefault(host.zone or DEFAULT_ZONE, []).append(index)
    return zones


def hosts_outside(cloud: Cloud, kind: str, name: str) -> set[str]:
    known = divisions(cloud, kind)
    if name not in known:
        raise unknown(kind, name, known)
    return cloud.host_index.keys() - {cloud.hosts[index].name for index in known[name]}


def starting_point(
    cloud: Cloud, policy: Policy, pending: bool, budget: Budget
) -> tuple[Cloud, str, list[Caveat]]:
    """The cloud that new guests come on top of, a sentence on what it holds, and its caveats."""
    basis = f"On top of {counted(len(cloud.servers), 'running server')}"
    asked = counted(len(cloud.requests), "pending request")
    if not cloud.requests:
        return cloud, f"{basis}.", []
    if not pending:
        return cloud, f"{basis}. Not counted: {asked}, which --with-pending places first.", []
    cloud, end = cloud.under(policy.rules), max(request.arrive for request in cloud.requests)
    replay = admit_by_policy(cloud, policy, budget)
    gone = {r.name for r in cloud.requests if r.depart is not None and r.depart <= end}
    staying = [placement for placement in replay.valid if placement.request not in gone]
    when = "after the last arrival" if replay.complete else "when time ran out"
    placed = f"{len(staying):,} of {asked}, as {policy.name} has them {when}"
    doubts = [replace(c, bears_on=EVERY_FIGURE) if c.bears_on else c for c in replay.caveats]
    return cloud.commit(staying), f"{basis} and {placed}.", doubts
