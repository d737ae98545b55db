"""The cloud that a question of headroom is about: which hosts, and which guests come first."""

from collections.abc import Collection

from instances.errors import InputError, unknown
from instances.model.cloud import DEFAULT_ZONE, Cloud
from planner.commands.failures.cases import aggregate_members
from planner.report.words import counted
from solvers import Policy, check, simulate
from solvers.sizing.largest_packing import without


def divisions(cloud: Cloud, kind: str) -> dict[str, list[int]]:
    """The hosts of each zone or aggregate. Those in no zone are in Nova's default one."""
    if kind == "aggregate":
        return aggregate_members(cloud)
    if kind != "zone":
        raise InputError(f"the breakdown is by 'zone' or 'aggregate'; got {kind!r}")
    zones: dict[str, list[int]] = {}
    for index, host in enumerate(cloud.hosts):
        zones.setdefault(host.zone or DEFAULT_ZONE, []).append(index)
    return zones


def within(cloud: Cloud, kind: str, name: str) -> Cloud:
    known = divisions(cloud, kind)
    if name not in known:
        raise unknown(kind, name, known)
    return only(cloud, set(known[name]))


def only(cloud: Cloud, hosts: Collection[int]) -> Cloud:
    return without(cloud, (index for index in range(len(cloud.hosts)) if index not in hosts))


def starting_point(cloud: Cloud, policy: Policy, seed: int, pending: bool) -> tuple[Cloud, str]:
    """The cloud that new guests come on top of, and a sentence that says what it holds."""
    basis = f"On top of {counted(len(cloud.servers), 'running server')}"
    asked = counted(len(cloud.requests), "pending request")
    if not cloud.requests:
        return cloud, f"{basis}."
    if not pending:
        return cloud, f"{basis}. Not counted: {asked}, which --with-pending places first."
    cloud, end = cloud.under(policy.rules), max(request.arrive for request in cloud.requests)
    valid = check(cloud, simulate(cloud, policy, seed).placements).valid
    gone = {r.name for r in cloud.requests if r.depart is not None and r.depart <= end}
    servers = [placement for placement in valid if placement.request not in gone]
    placed = f"{len(servers):,} of {asked}, as {policy.name} has them after the last arrival"
    return cloud.commit(servers).with_requests(cloud.requests), f"{basis} and {placed}."
