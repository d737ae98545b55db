"""The fewest moves on a tiny cloud, by trying every sequence.

The policy chooses how a guest lands, and `check` says whether it fits. Of the rule of mobility,
only the place of a disk forbids a move in these clouds.
"""

import random
from dataclasses import replace
from itertools import product

from instances.formats.plan import Move
from instances.formats.result import Placement
from instances.formats.schema import parse_instance
from instances.resolve import resolve
from planner.policies.lookup import policy_for
from solvers.verify import check
from tests.brute_force import candidates
from tests.tiny import tiny_instance

MOST_SERVERS = 5
POLICY = policy_for(None, "nova")


def running_cloud(seed):
    """A tiny instance on three hosts, with its requests scattered over them at random."""
    document, rng = tiny_instance(seed), random.Random(seed)
    document["hosts"][0]["count"] += 3 - sum(host["count"] for host in document["hosts"])
    cloud = resolve(parse_instance(document))
    requests, cloud = cloud.requests, cloud.with_requests(())
    for request in requests[: MOST_SERVERS - len(cloud.servers)]:
        asked = cloud.with_requests([replace(request, arrive=0, depart=None)])
        if found := list(valid_placements(asked, asked.requests[0], cloud.hosts)):
            cloud = asked.commit([rng.choice(found)])
    return cloud


def valid_placements(cloud, request, hosts):
    asked, topology = cloud.with_requests([request]), request.demand.topology
    for host in hosts:
        offered = {cell.id: list(cell.page_memory_mb) for cell in host.hardware.cells}
        for placement in candidates(request, host):
            is_open = topology and isinstance(topology.page_size, str)
            for sizes in product(*(offered[cell] for cell in placement.cells if is_open)):
                if check(asked, [sized := replace(placement, page_sizes_kb=sizes)]).valid:
                    yield sized


def booted(cloud, request):
    """Where the policy puts the guest, or None if it refuses or breaks a rule."""
    asked = cloud.with_requests([request]).under(POLICY.rules)
    placed = POLICY.start(asked).place(request)
    return placed if isinstance(placed, Placement) and check(asked, [placed]).valid else None


def _reaches_its_disks(server, host):
    held = server.placement.providers
    pools = {name for name in held if "DISK_GB" in held[name]}
    lacks_own = "DISK_GB" in server.resources and "DISK_GB" not in host.hardware.root.inventories
    return not lacks_own and pools <= {provider.name for provider in host.shared_providers}


def successors(cloud):
    """Each cloud that one move leads to, with that move. An affinity group moves as a whole."""
    units = {}
    for server in cloud.servers:
        joint = server.group and server.group.policy == "affinity"
        units.setdefault(server.group if joint else server, []).append(server)
    for unit in units.values():
        source, *others = {server.placement.host for server in unit}
        if not others and cloud.host_named[source].up:
            for host in (host for host in cloud.hosts if host.name != source):
                yield from _moved(cloud, unit, host)


def _moved(cloud, unit, host):
    if not unit:
        yield cloud, []
        return
    server, request = unit[0], unit[0].as_request(only_hosts=frozenset([host.name]))
    if server.group and server.group.policy == "affinity":
        request = replace(request, group=None)
    if _reaches_its_disks(server, host) and (placement := booted(cloud, request)):
        move = Move(server.placement.host, placement)
        yield from (
            (end, [move, *more]) for end, more in _moved(cloud.move([move]), unit[1:], host)
        )


def reachable(cloud, most_moves):
    """Each cloud within so many moves, with the fewest moves that reach it, nearest first."""
    by_depth, seen = {0: [(cloud, [])]}, set()
    for depth in range(most_moves + 1):
        for state, moves in by_depth.get(depth, ()):
            if (key := frozenset(repr(server.placement) for server in state.servers)) not in seen:
                seen.add(key)
                yield state, moves
                for after, more in successors(state) if depth < most_moves else ():
                    by_depth.setdefault(depth + len(more), []).append((after, moves + more))


def fewest_moves(cloud, reached, most_moves):
    """None if it takes more."""
    return next((len(moves) for end, moves in reachable(cloud, most_moves) if reached(end)), None)
