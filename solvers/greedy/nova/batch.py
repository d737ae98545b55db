"""Turns events into the rows that the compiled loop plays, and its answers into placements."""

from collections.abc import Sequence

import numpy as np

from instances.formats.result import Placement, Rejection
from instances.model.guests import Request
from solvers.greedy.nova import arrays as at
from solvers.greedy.nova.compilation import run
from solvers.greedy.nova.decisions import play
from solvers.greedy.nova.demand_fits import NO_SEARCHES
from solvers.greedy.nova.filter_chain import FilterChain
from solvers.greedy.nova.state import Holding
from solvers.greedy.simulate import Event

Landing = tuple[int, Holding, tuple[int, int] | None]
"""A guest's host and what it holds there, with its kind and choice if the loop placed it."""

_IN_PYTHON = -1
_NO_LIMIT = 2**62
_NO_DEVICES: dict[str, int] = {}


class Batch:
    """Events on their way through the loop. `held` is up to date again after `finish`."""

    def __init__(
        self,
        events: Sequence[Event],
        filters: FilterChain,
        held: dict[Request, Landing],
        in_loop: bool,
    ) -> None:
        """Without `in_loop`, every arrival is left to Python."""
        self._events, self._filters, self._held, self._in_loop = events, filters, held, in_loop
        self._staying: dict[Request, int] = {}
        """The guests that arrive in this batch and do not leave in it, with their events."""
        self._settled: dict[int, Placement | Rejection] = {}
        self._rows = np.array(self._encoded(), np.int64)
        self._columns = self._rows.reshape(-1, at.EVENT_COLUMNS).T
        self._kinds = self._columns[at.KIND].tolist()
        self._arrivals = (self._columns[at.ARRIVAL] < 0).nonzero()[0]
        self._turns = np.cumsum(self._columns[at.ARRIVAL] < 0).data
        self.arrivals = len(self._arrivals)

    def _encoded(self) -> list[int]:
        rows, staying, held = list[int](), self._staying, self._held
        kinds = self._filters.kinds.in_loop
        for number, (arrives, request) in enumerate(self._events):
            if arrives:
                staying[request] = number
                named_zone = request.spec and request.spec.availability_zone
                key = request.demand, request.zone, named_zone, request.project
                if request.group or request.origin or request.only_hosts is not None:
                    kind = _IN_PYTHON
                elif key in kinds:
                    kind = kinds[key]
                else:
                    kind = kinds[key] = self._kind(request)
                rows += kind, -1, 0, -1, 0
            elif (arrival := staying.pop(request, None)) is not None:
                rows += rows[arrival * at.EVENT_COLUMNS + at.KIND], arrival, 0, -1, 0
            elif (landing := held.get(request)) and landing[2]:
                del held[request]
                rows += landing[2][0], number, 0, landing[0], landing[2][1]
            else:
                rows += _IN_PYTHON, number, 0, -1, 0
        return rows

    def _kind(self, request: Request) -> int:
        if not self._in_loop or self._filters.static.rejection(request):
            return _IN_PYTHON
        kind = self._filters.kinds.of(request)
        return kind.number if kind.is_plain else _IN_PYTHON

    def set_draws(self, draws: Sequence[int]) -> None:
        self._columns[at.DRAW, self._arrivals] = draws

    def arrivals_before(self, arrival: int) -> int:
        return self._turns[arrival] - 1

    def play(self, start: int, weighers: at.Weighers, subset: int, limit: float) -> int:
        """Play on from this event, and return the next that is left to Python, or their number."""
        if start == len(self._events) or self._kinds[start] == _IN_PYTHON:
            return start
        hosts, tables = self._filters.manager.arrays, self._filters.kinds.tables
        subset, limit = min(subset, len(hosts.present)), int(min(limit, _NO_LIMIT))
        return run(play, hosts, tables, NO_SEARCHES, weighers, self._rows, start, subset, limit)

    def settle(self, arrival: int, outcome: Placement | Rejection) -> None:
        """Note what Python made of an arrival."""
        self._settled[arrival] = outcome

    def finish(self) -> list[Placement | Rejection]:
        """What became of each arrival."""
        manager, kinds, events = self._filters.manager, self._filters.kinds, self._events
        columns = self._columns[[at.KIND, at.HOST, at.CHOICE]][:, self._arrivals].tolist()
        hosts, layout_of, staying = manager.hosts, manager.views.layout_of, self._staying
        outcomes = []
        for number, kind, host, choice in zip(self._arrivals.tolist(), *columns, strict=True):
            if host < 0:
                outcomes.append(self._settled[number])
                continue
            request, (holding, providers) = (
                events[number][1],
                kinds.claim(kind, layout_of[host], choice),
            )
            outcomes.append(Placement(request.name, hosts[host].name, (), _NO_DEVICES, providers))
            if staying.get(request) == number:
                self._held[request] = host, holding, (kind, choice)
        return outcomes
