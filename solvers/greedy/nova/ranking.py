"""Weighs the hosts that pass the filters, and finds the best of them."""

from collections.abc import Sequence

import numpy as np

from instances.model.guests import Request
from solvers.greedy.nova.arrays import BLOCK, Floats, Indices, Weighers
from solvers.greedy.nova.compilation import run
from solvers.greedy.nova.decisions import add_weights, rank, scale
from solvers.greedy.nova.demand_fits import NO_SEARCHES
from solvers.greedy.nova.filter_chain import FilterChain
from solvers.greedy.nova.kinds import RequestKind
from solvers.greedy.nova.weighers import BoundWeigher

_LAZY_ROUNDS = 6  # After this many rankings that a search has upset, every host is searched.


class Ranking:
    """These weighers, in their order, on a cloud with this many hosts. Forks share it."""

    def __init__(self, weighers: Sequence[BoundWeigher], hosts: int) -> None:
        self._weighers = weighers
        tabulated = [weigher for weigher in weighers if weigher.figure is not None]
        self._policies = {weigher.group_policy for weigher in weighers if weigher.figure is None}
        """The group policies for which Python has to weigh. None stands for every request."""
        multipliers, starts = np.zeros((len(tabulated), hosts)), np.arange(0, hosts, BLOCK)
        for row, weigher in zip(multipliers, tabulated, strict=True):
            row[:] = weigher.multiplier
        self.arrays = Weighers(
            figure=np.array([weigher.figure for weigher in tabulated], np.int64),
            from_zero=np.array([weigher.from_zero for weigher in tabulated], np.bool_),
            multipliers=multipliers,
            highest_multipliers=np.maximum.reduceat(multipliers, starts, axis=1),
            least=np.zeros(len(tabulated)),
            span=np.zeros(len(tabulated)),
            weights=np.zeros(hosts),
            bounds=np.zeros(len(starts)),
            decisive=np.zeros(2 * len(tabulated) + hosts, np.int64),
        )

    def is_tabulated(self, request: Request | None = None) -> bool:
        """Whether the hosts' figures are all that is weighed for it, or for one in no group."""
        group = request.group if request else None
        return None not in self._policies and not (group and group.policy in self._policies)

    def best(
        self, filters: FilterChain, request: Request, kind: RequestKind, count: int
    ) -> Indices:
        """The best hosts for a request that `is_tabulated`, in order.

        A search that is yet to be made is taken to succeed. Only the hosts on which the answer
        then rests are searched, and it stands if they all pass.
        """
        manager, arrays, fits = filters.manager, self.arrays, kind.fits
        start, count = 2 * len(arrays.figure), min(count, len(manager.hosts))
        row, rounds = filters.row_of(request, kind), 0
        while True:
            found = run(
                rank, manager.arrays, filters.kinds.tables, fits.searches, arrays, row, count
            )
            decisive = arrays.decisive[: start + found]
            if not found or not fits.needs_search:
                return decisive[start:].copy()
            if fits.search(manager, [host for host in decisive.tolist() if host >= 0]):
                return decisive[start:].copy()
            if (rounds := rounds + 1) == _LAZY_ROUNDS:
                filters.survivors(request)

    def weights(self, filters: FilterChain, request: Request, hosts: Indices) -> Floats:
        """The weight of each of these hosts, which are all that pass the filters."""
        if len(hosts) < 2:  # Nova does not weigh a lone host.
            return np.zeros(len(hosts))
        manager, arrays, kinds = filters.manager, self.arrays, filters.kinds
        among = np.zeros(len(manager.hosts), np.bool_)
        among[hosts] = True
        row = kinds.narrowed(kinds.of(request), [among])
        run(scale, manager.arrays, kinds.tables, NO_SEARCHES, arrays, row)
        arrays.weights[:], number = 0, 0
        for weigher in self._weighers:
            if weigher.figure is not None:
                if arrays.span[number]:
                    run(add_weights, manager.arrays, arrays, number, 0, len(among))
                number += 1
            else:
                raw = weigher.values(manager, request, hosts)
                if raw is not None and (scaled := weigher.normalised(raw)) is not None:
                    arrays.weights[hosts] += scaled * weigher.multipliers(hosts)
        return arrays.weights[hosts]
