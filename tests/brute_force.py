"""The optimum of a tiny cloud by exhaustive search. Only the verifier knows the rules."""

from collections import Counter
from itertools import combinations_with_replacement, permutations, product

from instances.formats.result import Placement
from solvers.verify import check


def brute_force(cloud, weights=None):
    """The best (admitted, soft_misses, host_cost), or with weights (…, peak_load)."""
    verdict = best_packing(cloud, weights)
    return verdict.admitted, verdict.soft_misses, _last_objective(verdict)


def best_packing(cloud, weights=None):
    """The verdict on a best packing.

    Requests are decided in order of arrival. A later one then never mends a violation, nor lowers
    misses, cost or load, so a branch may end once it is invalid or can no longer win.
    """
    requests = [request for arrives, request in cloud.timeline() if arrives]
    options = [valid_alone(cloud, request) for request in requests]
    worth = [r.value if found else 0 for r, found in zip(requests, options, strict=True)]
    twin_before = _earlier_twins(cloud)
    best = check(cloud, [], weights)

    def search(depth, verdict, first):
        nonlocal best
        best = min(best, verdict, key=_rank)
        if depth == len(requests):
            return
        # Like requests take their options in order, and like hosts come into use in order.
        alike = depth + 1 < len(requests) and _kind(requests[depth]) == _kind(requests[depth + 1])
        used = {None} | {placement.host for placement in verdict.valid}
        for index, placement in enumerate([*options[depth], None][first:], first):
            if _rank(verdict, sum(worth[depth:])) >= _rank(best):
                return
            if placement is None:
                search(depth + 1, verdict, index * alike)
            elif twin_before.get(placement.host) in used:
                grown = check(cloud, [*verdict.valid, placement], weights)
                if not grown.violations:
                    search(depth + 1, grown, index * alike)

    search(0, best, 0)
    return best


def candidates(request, host):
    """Every placement with the right numbers of things. Page sizes are left to the verifier."""
    demand, hardware = request.demand, host.hardware
    guest_cells = len(demand.topology.cells) if demand.topology else 0
    devices = sum(wanted.count for wanted in demand.devices)
    for cells, pools, providers in product(
        permutations([cell.id for cell in hardware.cells], guest_cells),
        combinations_with_replacement([pool.name for pool in hardware.pools], devices),
        _provider_choices(demand, host),
    ):
        yield Placement(request.name, host.name, cells, dict(Counter(pools)), providers)


def _provider_choices(demand, host):
    asked = [pair for group in demand.groups for pair in group.resources]
    able = [[p for p in host.providers if resource in p.inventories] for resource, _ in asked]
    choices = []
    for providers in product(*able):
        held = {}
        for provider, (resource, amount) in zip(providers, asked, strict=True):
            if provider is not host.hardware.root:
                amounts = held.setdefault(provider.name, {})
                amounts[resource] = amounts.get(resource, 0) + amount
        if held not in choices:
            choices.append(held)
    return choices


def valid_alone(cloud, request):
    every = (placement for host in cloud.hosts for placement in candidates(request, host))
    return [placement for placement in every if not check(cloud, [placement]).violations]


def _earlier_twins(cloud):
    """For each empty host, the previous one that differs only in name."""
    busy = {server.placement.host for server in cloud.servers}
    busy |= {allocation.host for allocation in cloud.allocations}
    latest, twins = {}, {}
    for host in cloud.hosts:
        if host.name not in busy:
            kind = host.hardware, host.in_service, host.cost, host.zone, host.shared_providers
            twins[host.name], latest[kind] = latest.get(kind), host.name
    return twins


def _kind(r):
    return r.demand, r.group, r.zone, r.value, r.arrive, r.depart


def _last_objective(verdict):
    return verdict.host_cost if verdict.peak_load is None else verdict.peak_load


def _rank(verdict, still_to_gain=0):
    return -verdict.admitted - still_to_gain, verdict.soft_misses, _last_objective(verdict)
