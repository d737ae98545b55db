"""Turns the solver's packing into placements in the instance's own names."""

from itertools import islice

from instances.formats.result import Placement
from instances.model.cloud import Request
from solvers.exact.packing import Packing
from solvers.model.placements import PlacementCache


def placements(packing: Packing) -> list[Placement]:
    """In the order of the requests. Of like requests, the earliest are the ones admitted."""
    problem, cache = packing.problem, PlacementCache()
    waiting = [iter(item.requests) for item in problem.items]
    found: dict[Request, Placement] = {}
    for index in sorted(packing.loads):
        host = problem.cloud.hosts[index]
        for (item, way), count in packing.loads[index].items():
            for request in islice(waiting[item], count):
                found[request] = cache.placement_of(request, host, way)
    return [found[request] for request in problem.cloud.requests if request in found]
