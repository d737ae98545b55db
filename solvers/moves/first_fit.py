"""First fit onto hosts that only fill up, so that no guest looks at a full host twice."""

from collections.abc import Hashable, Sequence

import numpy as np

from solvers.model.fits import Mask
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.problem import MoveProblem

_BATCH = 64  # This many hosts are searched for room at once.


class FirstFitMover:
    """The hosts are tried in the order in which they were opened. Every move is live."""

    def __init__(self, problem: MoveProblem) -> None:
        self._problem = problem
        self._hosts: list[int] = []
        self._searched: dict[Hashable, int] = {}
        """For each kind of guest, how many of the hosts have been searched."""
        self._roomy: dict[Hashable, list[int]] = {}
        """Those of them that had room for it, and have not refused it since."""

    def open(self, hosts: Sequence[int]) -> None:
        self._hosts += hosts

    def place(self, state: Assignment, unit: list[int]) -> list[Arrival] | None:
        problem, guest = self._problem, unit[0]
        live = problem.onward(guest, int(state.host[guest]), live=True)
        kind, turn = (problem.shape(guest), id(live)), 0
        roomy = self._roomy.setdefault(kind, [])
        while turn < len(roomy) or self._search(state, guest, live, kind):
            if made := state.move_together(unit, roomy[turn]):
                return made
            if problem.guests[guest].group or state.load:  # It may still take others of this kind.
                turn += 1
            else:
                del roomy[turn]
        return None

    def _search(self, state: Assignment, guest: int, live: Mask, kind: Hashable) -> bool:
        """Whether more hosts with room were found."""
        packing, shape = self._problem.packing, self._problem.shape(guest)
        fit_of, known = packing.table.fit_of[shape], len(self._roomy[kind])
        while len(self._roomy[kind]) == known:
            start = self._searched.get(kind, 0)
            if not len(hosts := np.array(self._hosts[start : start + _BATCH], dtype=np.int64)):
                return False
            self._searched[kind] = start + len(hosts)
            fits, has_room = fit_of[packing.kind_of[hosts]], np.zeros(len(hosts), dtype=bool)
            for fit in set(fits.tolist()) - {-1}:
                has_room |= (fits == fit) & (packing.table.fits[fit].most(state.free[hosts]) > 0)
            self._roomy[kind] += hosts[has_room & live[hosts]].tolist()
        return True
