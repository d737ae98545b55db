"""Nova asked many what-if questions of one cloud, each of which leaves the cloud as it was."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from instances.formats.result import Placement
from instances.model.cloud import Request, Server
from solvers.greedy.nova.fleet import Mask
from solvers.greedy.nova.holdings import holding_of, placement_of
from solvers.greedy.nova.nearness import Nearness
from solvers.greedy.nova.scheduler import NovaScheduler
from solvers.greedy.nova.state import Holding, HostState

_EVERYTHING = 2**60


class _AmongSurvivors(Nearness):
    """A lost host is only made to look full, and must not be the example in a refusal."""

    lost: Sequence[int] = ()

    def closest(self, request: Request, among: Mask) -> int:
        surviving = among.copy()
        surviving[list(self.lost)] = False
        return super().closest(request, surviving)


class NovaTrials(NovaScheduler):
    def state(self, host: int) -> HostState:
        return self._fleet.states[host]

    def open_hosts(self, request: Request) -> set[int]:
        self._demands[request.demand] = None
        if self._funnel.gates.rejection(request):
            return set()
        fits = self._funnel.fits(request.demand)
        if self._funnel.listed(request, fits) > self._config.max_placement_results:
            self._cut_short = self._cut_short or request.name
        return set(self._funnel.survivors(request, fits).tolist())

    def fill(self, request: Request, host: int) -> Iterator[Placement | None]:
        """The guests that an open host takes one after another. None is a failed claim."""
        fleet, fitter, demand = self._fleet, self._fitter, request.demand
        state, guests = fleet.states[host], fleet.guests[host]
        shared = fleet.shared_room(state.layout, demand)
        limits = [limit[host] for limit in self._funnel.guest_limits.values()]
        while all(guests < limit for limit in limits):
            verdict = fitter.verdict(demand, state, shared)
            if verdict.passed < len(fitter.options.stages) or not verdict.candidate:
                return
            holding = fitter.claim(demand, state, verdict.candidate).holding
            if not holding:
                yield None
                return
            yield placement_of(request, fleet.hosts[host].name, state.layout, holding)
            state, guests = state.after(holding, +1), guests + 1

    @contextmanager
    def losing(self, hosts: Sequence[int], servers: Sequence[Server]) -> Iterator[None]:
        """The hosts and their servers are gone. What is placed meanwhile is taken back."""
        fleet = self._fleet
        columns = [(column, column.copy()) for column in (fleet.failed_builds, fleet.reports)]
        members = {s.group: fleet.members[s.group].copy() for s in servers if s.group}
        gone = []
        for server in servers:
            host = self._cloud.host_index[server.placement.host]
            slots = holding_of(server, fleet.states[host]).slots
            gone.append((host, server, Holding(slots, (), ())))
            fleet.change(*gone[-1], -1)
        plugs = {
            host: Holding(
                tuple((n, _EVERYTHING) for n in range(len(self.state(host).free))), (), ()
            )
            for host in hosts
        }
        for host, plug in plugs.items():
            fleet.hold(host, plug, +1)
        self._nearness = nearness = _AmongSurvivors(fleet, self._funnel.gates, self._fitter)
        nearness.lost = hosts
        yield
        for request in list(self._held):
            self.release(request)
        for host, plug in plugs.items():
            fleet.hold(host, plug, -1)
        for entry in gone:
            fleet.change(*entry, +1)
        for column, before in columns:
            column[:] = before
        fleet.members.update(members)
        self._decided = 0
