"""The hosts that have room for one kind of guest, rechecked only where something has changed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from instances.model.demand import Demand
from solvers.greedy.classic.best_way import best_way
from solvers.greedy.classic.free_rows import FreeRows
from solvers.model.fits import Fit, Ints
from solvers.model.modes import Misfit, Way

Mask = NDArray[np.bool_]

_ALWAYS = np.iinfo(np.int64).min


class Vacancies:
    """The hosts with room for one kind of guest. All forks of a scheduler share it."""

    def __init__(
        self, left: FreeRows, demand: Demand, by_kind: Sequence[Fit | Misfit | None], kind_of: Ints
    ) -> None:
        self.by_kind = by_kind
        """For each kind of host, the guest's fit, or why no free room would help."""
        fits = [fit if isinstance(fit, Fit) else None for fit in by_kind]
        numbers = {fit: number for number, fit in enumerate(dict.fromkeys(fits))}
        self._fits = list(numbers)
        self._fit_of = np.array([numbers[fit] for fit in fits], dtype=np.int32)[kind_of]
        self._sampled = [(n, fit) for fit, n in numbers.items() if fit and not fit.complete]
        self._ways = [fit.ways if fit else () for fit in self._fits]
        self._rows, self._amounts = _padded(self._ways)
        self._usable = np.zeros(self._rows.shape[:2], dtype=bool)
        self._shared_wants = [
            (number, demand.resources[str(row.detail)])
            for row, number in left.registry.shared_rows.items()
            if row.detail in demand.resources
        ]
        self._shared_seen: list[int] | None = None
        self._versions_seen = left.versions.copy()
        self._open = np.zeros(len(kind_of), dtype=bool)

    def fit(self, host: int) -> Fit | None:
        return self._fits[int(self._fit_of[host])]

    def way(self, left: FreeRows, host: int) -> Way | None:
        fit, free = self.fit(host), left.free[host].tolist()
        return best_way(fit, free, left.shared_free, left.registry) if fit else None

    def now(self, left: FreeRows) -> Mask:
        """For each host, whether the guest fits. The caller must not change it."""
        left.add_new_rows()
        # More of a shared provider than one guest could take makes no difference to it.
        shared = [min(left.shared_free[row], wanted) for row, wanted in self._shared_wants]
        if shared != self._shared_seen:
            self._shared_seen = shared
            self._mark_usable_ways(left.shared_free)
            self._recheck(left, np.arange(len(self._open)))
        elif len(changed := (left.versions != self._versions_seen).nonzero()[0]):
            self._recheck(left, changed)
        self._versions_seen[:] = left.versions
        return self._open

    def _mark_usable_ways(self, shared_free: Sequence[int]) -> None:
        for number, ways in enumerate(self._ways):
            usable = [all(n <= shared_free[row] for row, n in way.shared_usage) for way in ways]
            self._usable[number, : len(ways)] = usable

    def _recheck(self, left: FreeRows, hosts: Ints) -> None:
        fits, free, present = self._fit_of[hosts], left.free, left.present[hosts]
        enough = free[hosts[:, None, None], self._rows[fits]] >= self._amounts[fits]
        found = (enough.all(axis=2) & self._usable[fits]).any(axis=1)
        self._open[hosts] = found & present
        for number, fit in self._sampled:
            doubtful = hosts[~found & present & (fits == number)]
            if len(doubtful):
                self._search(left, doubtful[fit.most(np.maximum(free[doubtful], 0)) > 0])

    def _search(self, left: FreeRows, hosts: Ints) -> None:
        """A way outside the sample may fit these hosts, which share one fit."""
        fitting: dict[bytes, bool] = {}
        for host in hosts.tolist():
            state = left.free[host].tobytes()
            if state not in fitting:
                fitting[state] = self.way(left, host) is not None
            self._open[host] = fitting[state]


def _padded(by_fit: Sequence[Sequence[Way]]) -> tuple[Ints, Ints]:
    """The rows and the amounts of every way, by fit, way and position."""
    most_rows = max((len(way.usage) for ways in by_fit for way in ways), default=0)
    shape = len(by_fit), max(map(len, by_fit), default=0), most_rows
    rows, amounts = np.zeros(shape, dtype=np.int64), np.full(shape, _ALWAYS, dtype=np.int64)
    for fit, ways in enumerate(by_fit):
        for number, way in enumerate(ways):
            for position, (row, amount) in enumerate(way.usage):
                rows[fit, number, position], amounts[fit, number, position] = row, amount
    return rows, amounts
