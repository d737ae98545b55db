"""A migration names only the host. The policy then chooses the cells, devices and providers."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace

from instances.formats.result import Placement
from instances.model.guests import Server
from instances.model.likeness import inventory_key
from instances.model.running import ServerFactory
from solvers.exact.warm_start import way_of
from solvers.model.modes import Way
from solvers.model.placements import placement_of
from solvers.moves.problem import MoveProblem
from solvers.verify import check


class Landing:
    """Replays the policy on one host at a time. Like guests on like hosts share the answer."""

    def __init__(self, problem: MoveProblem) -> None:
        self._problem, self._fixed = problem, problem.packing.cloud
        self._burdened = {held.host for held in self._fixed.allocations}
        self._known: dict[Hashable, Way | None] = {}

    def way(self, guest: int, host: int, residents: Mapping[int, Way | None]) -> Way | None:
        """How the guest lands beside these others, or None if the policy fails with it."""
        problem, target = self._problem, self._fixed.hosts[host]
        alone = self._fixed.server_indices[target.name] or target.name in self._burdened
        others = Counter(
            (problem.guests[other].demand, way or id(problem.at_home[other]))
            for other, way in residents.items()
        )
        like = host if alone else (inventory_key(target), problem.packing.kind_of[host])
        key = problem.shape(guest), like, frozenset(others.items())
        if key not in self._known:
            self._known[key] = self._replay(guest, host, residents)
        return self._known[key]

    def _replay(self, guest: int, host: int, residents: Mapping[int, Way | None]) -> Way | None:
        problem, target = self._problem, self._fixed.hosts[host]
        request = replace(problem.guests[guest], group=None, only_hosts=None)
        cloud = self._fixed.only_hosts([target.name])
        others = (self._server(other, host, way) for other, way in residents.items())
        cloud = replace(cloud, servers=(*cloud.servers, *others), requests=(request,))
        outcome = problem.policy.start(cloud).place(request)
        if not (isinstance(outcome, Placement) and check(cloud, [outcome]).valid):
            return None
        return way_of(problem.packing.compiler, request, target, outcome)

    def _server(self, guest: int, host: int, way: Way | None) -> Server:
        if way is None:
            return self._problem.servers[guest]
        request, target = replace(self._problem.guests[guest], group=None), self._fixed.hosts[host]
        return ServerFactory().placed(request, placement_of(request, target, way), target)
