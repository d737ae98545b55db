"""How a plan that switches hosts off treats the moves that would let a blocked flavor boot."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np

from solvers.budget import Budget
from solvers.moves.assignment import Assignment
from solvers.moves.emptying import Emptier, Target
from solvers.moves.ordering import order_moves
from solvers.moves.outcome import as_plan
from solvers.moves.promises import BootRemedy, Promises

_WORK_TO_PLACE = 0.5


class Remedies:
    """Its targets switch no host off yet, and send no other server to any remedy's hosts."""

    def __init__(self, today: Assignment, promises: Promises) -> None:
        self._today, self._problem, self._promises = today, today.problem, promises
        self.left_alone = self.made = self._target(())
        """The first makes no remedy's moves, and the second those that keep the promises."""
        self.needed = self.made.frozen
        """The hosts that are still needed afterwards. Of a remedy that is made, that is one."""

    def make(self, emptier: Emptier, budget: Budget) -> None:
        """All are tried at once, and then one on top of another."""
        remedies, made = self._promises.remedies, list[BootRemedy]()
        movable = {server.name for server in self._problem.servers}
        possible = [r for r in remedies if all(move.server in movable for move in r.plan.moves)]
        for more in (possible, *([remedy] for remedy in possible if len(possible) > 1)):
            if len(made) == len(possible) or budget.remaining <= self._promises.work:
                break
            target = self._target([*made, *more])
            end = emptier.one_more(self._today, target, budget.in_work(_WORK_TO_PLACE))
            steps = end and order_moves(self._today, end, budget)
            with suppress(TimeoutError):
                if steps and not self._promises.breach(as_plan(self._problem, steps, ()), budget):
                    self.made, made = target, [*made, *more]
        needed = {placement.host for remedy in made for placement in remedy.plan.placements}
        needed.update(*(remedy.hosts for remedy in remedies if remedy not in made))
        self.needed = self._problem.cloud.mask(frozenset(needed))

    def give_up(self) -> None:
        """From now on no remedy is made, which takes fewer moves."""
        self.made, self.needed = self.left_alone, self.left_alone.frozen

    def _target(self, made: Collection[BootRemedy]) -> Target:
        servers, cloud = self._problem.servers, self._problem.cloud
        moves = {move.server: move.target for remedy in made for move in remedy.plan.moves}
        number = {server.name: n for n, server in enumerate(servers) if server.name in moves}
        remedial = tuple((number[name], cloud.host_index[host]) for name, host in moves.items())
        frozen = cloud.mask(frozenset(host for r in self._promises.remedies for host in r.hosts))
        none = np.zeros_like(frozen)
        return Target(none, none, frozen, remedial)
