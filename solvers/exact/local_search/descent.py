"""Drives the overload search: which target to try next, and when to give one up."""

import time
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from solvers.budget import Budget
from solvers.exact.bounds.fleet import Fleets
from solvers.exact.incumbent import Incumbent
from solvers.exact.local_search.encoding import EncodedPacking, Encoding
from solvers.exact.local_search.overload import OpenHosts, OverloadSearch
from solvers.exact.packing import ANY, Rank, Score

_FIRST_PATIENCE = 0.2  # A target is given up after this many seconds without progress.
# A target gets as long as all of the work before it, and this much more.
_FIRST_SECONDS, _SECONDS_A_GUEST = 2.0, 5e-5
_SECONDS_BETWEEN_LOOKS = 0.2  # The search looks this often at what other threads have found.
_SECONDS_TO_CHOOSE = 0.3  # Choosing a fleet may take this long, since any roomy one will do.
# After each failure the next of these limits on new hosts applies, so that the fleets differ.
_MOST_NEW_HOSTS = None, 0, 2, None, 1


class Descent:
    """Lowers one objective, by a step that grows with each success and shrinks with each failure.

    When a target proves too hard, the search goes on from where it stands towards an easier one,
    so that its work is not lost. For the cost, each target is a fleet.
    """

    def __init__(
        self,
        incumbent: Incumbent,
        rank: Rank,
        encoding: Encoding,
        fleets: Callable[[Score], Fleets],
        rng: np.random.Generator,
    ) -> None:
        self._incumbent, self._rank, self._encoding, self._rng = incumbent, rank, encoding, rng
        self._fleets = lru_cache(1)(fleets)
        self._adopt_incumbent()
        self._attempt: OverloadSearch | None = None
        self._unfinished: EncodedPacking | None = None
        """Where the last attempt stood when it was given up."""
        # The target is `_step` below the best value. Each failure in a row gives up twice as much.
        self._step, self._retreat = ANY, 0
        self._patience, self._failures = _FIRST_PATIENCE * min(4, 1 + encoding.hosts / 600), 0
        self._started = self._next_offer = time.monotonic()
        self._first_seconds = _FIRST_SECONDS + _SECONDS_A_GUEST * len(self._packed.bins)
        self.stuck = False
        """Whether even the smallest step has failed, since the last success."""

    def run(self, budget: Budget, objective_ends: Budget) -> None:
        """`objective_ends` is all of the time for this objective, of which `budget` is a slice."""
        incumbent, rank = self._incumbent, self._rank
        while budget.remaining and not incumbent.settled(rank):
            self._catch_up()
            attempt = self._attempt or self._aim(budget)
            if not attempt:
                if budget.remaining:
                    self._fail()
                if self.stuck:
                    break
                continue
            found = attempt.run(budget.part(most=_SECONDS_BETWEEN_LOOKS), self._patience)
            if found:
                self._succeed(attempt)
            elif found is False or self._too_slow(attempt, objective_ends):
                self._fail()
        self._offer()

    def _too_slow(self, attempt: OverloadSearch, objective_ends: Budget) -> bool:
        """A distant target gives way in time for a nearer one to be reached."""
        earlier = time.monotonic() - self._started - attempt.seconds
        allowed = self._first_seconds + earlier
        allowed = max(min(allowed, objective_ends.remaining / 2), _FIRST_PATIENCE)
        return self._step > 1 and attempt.seconds > allowed

    def _adopt_incumbent(self) -> None:
        best = self._incumbent.best
        self._score, self._packed = self._incumbent.judge(best), self._encoding.encode(best)

    def _catch_up(self) -> None:
        """Take in what other steps have found and proven."""
        rank, attempt = self._rank, self._attempt
        if self._incumbent.score[: rank + 1] < self._score[: rank + 1]:
            self._adopt_incumbent()
            if attempt and self._score[: rank + 1] <= attempt.caps[: rank + 1]:
                self._attempt = None
            elif attempt:
                self._step = self._score[rank] - attempt.caps[rank]
        if self._attempt and self._attempt.caps[rank] < self._floor():
            self._retarget()

    def _floor(self) -> int:
        """The lowest target that is worth trying."""
        goal = self._incumbent.goal
        return max(self._incumbent.bound(self._rank), goal[self._rank] if goal else 0)

    def _caps(self) -> Score:
        rank, score = self._rank, self._score
        self._step = max(1, min(self._step, score[rank] - self._floor()))
        return score.aiming(rank, score[rank] - self._step)

    def _aim(self, budget: Budget) -> OverloadSearch | None:
        """Start an attempt from the best packing; None if no fleet is found for it."""
        caps, encoding = self._caps(), self._encoding
        packed, most_new = self._packed, _MOST_NEW_HOSTS[self._failures % len(_MOST_NEW_HOSTS)]
        if self._unfinished and self._rank == Rank.COST:
            # The fleet may grow by what the easier target pays for, but is not chosen afresh.
            cost = self._incumbent.problem.cost
            packed, most_new = self._unfinished, 2 + self._retreat // int(cost[cost > 0].min())
        self._unfinished = None
        hosts: OpenHosts | None = np.ones(encoding.hosts, dtype=bool)
        if self._rank == Rank.COST:
            fleets, loads = self._fleets(caps._replace(cost=0)), encoding.host_loads(packed)
            choosing = budget.part(most=_SECONDS_TO_CHOOSE)
            hosts = fleets.roomiest(caps.cost, loads, most_new, choosing)
        if hosts is not None:
            self._attempt = OverloadSearch(encoding, packed, hosts, caps, self._rng)
        return self._attempt

    def _retarget(self) -> None:
        if self._attempt and self._rank != Rank.COST:
            self._attempt.retarget(self._rank, self._caps()[self._rank])
        else:
            self._attempt = None

    def _succeed(self, attempt: OverloadSearch) -> None:
        self._packed, self.stuck = attempt.packed, False
        if self._rank == Rank.COST:
            used = self._encoding.host_loads(self._packed) > 0
            value = int(self._incumbent.problem.cost[used].sum())
        else:
            value = attempt.value(self._rank)
        self._score = self._score.with_(self._rank, value)
        self._step, self._retreat = self._retreat // 2 if self._retreat else 2 * self._step, 0
        if value <= self._floor() or time.monotonic() > self._next_offer:
            self._offer()
        self._retarget()

    def _fail(self) -> None:
        self._failures += 1
        # Short of a goal there is nothing to gain, so the attempt goes on with the same target.
        last_resort = self._step == 1 or self._incumbent.goal
        if last_resort:
            self._patience, self.stuck = self._patience * 1.5, True
        else:
            self._retreat = min(max(2 * self._retreat, self._step // 8, 1), self._step - 1)
            self._step -= self._retreat
            self._unfinished = self._attempt.packed if self._attempt else None
        self._retarget()

    def _offer(self) -> None:
        """Decoding a packing is slow on a large cloud, so it is done only now and then."""
        started = time.monotonic()
        if self._score[: self._rank + 1] < self._incumbent.score[: self._rank + 1]:
            self._incumbent.offer(self._encoding.decode(self._packed))
            self._next_offer = time.monotonic() + 10 * (time.monotonic() - started)
