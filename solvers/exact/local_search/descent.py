"""Drives the overload search: which target to try next, and when to give one up."""

import time
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from solvers.exact.bounds.fleet import FleetModel
from solvers.exact.incumbent import Incumbent
from solvers.exact.local_search.layout import Layout
from solvers.exact.local_search.overload import Attempt
from solvers.exact.packing import ANY, Rank, Score
from solvers.search import Search

_FIRST_PATIENCE = 0.15  # seconds without progress, after which a target is given up
_SECONDS_TO_CHOOSE = 0.3  # a fleet
_MOST_NEW_HOSTS = None, 0, 2, None, 1  # that a fleet may open, in turn after each failure


class Descent:
    """Lowers one objective. The step to the next target doubles on success and shrinks on failure."""

    def __init__(
        self,
        incumbent: Incumbent,
        rank: Rank,
        layout: Layout,
        fleets: Callable[[Score], FleetModel],
        rng: np.random.Generator,
    ) -> None:
        self._incumbent, self._rank, self._layout, self._rng = incumbent, rank, layout, rng
        self._fleets = lru_cache(1)(fleets)
        self._step: int | None = None
        self._patience, self._failures = _FIRST_PATIENCE, 0
        self._attempt: Attempt | None = None
        self._score, self._seats = Score(ANY, ANY, ANY), (np.zeros(0, int), np.zeros(0, int))
        self._next_offer = 0.0

    def run(self, search: Search) -> None:
        incumbent, rank = self._incumbent, self._rank
        while search.remaining and not incumbent.settled(rank):
            if incumbent.score[: rank + 1] < self._score[: rank + 1]:
                best = incumbent.best
                self._score, self._seats = incumbent.judge(best), self._layout.seats(best)
                self._attempt = None
            if self._attempt and self._attempt.caps[rank] < incumbent.bound(rank):
                self._aim(search)
            attempt = self._attempt or self._aim(search)
            found = attempt and attempt.run(search.part(most=0.25), self._patience)
            if attempt and found:
                self._succeed(attempt)
            elif found is False or (not attempt and search.remaining):
                self._fail()
            else:
                continue
            if self._score[rank] <= self._floor() or time.monotonic() > self._next_offer:
                self._offer()
            if not incumbent.settled(rank):
                self._aim(search)
        self._offer()

    def _floor(self) -> int:
        goal = self._incumbent.goal
        return max(self._incumbent.bound(self._rank), goal[self._rank] if goal else 0)

    def _aim(self, search: Search) -> Attempt | None:
        rank, score = self._rank, self._score
        gap = max(1, score[rank] - self._floor())
        self._step = min(self._step or gap, gap)
        caps = Score(*score[:rank], score[rank] - self._step, *[ANY] * (Rank.COST - rank))
        if rank == Rank.COST:
            most_new = _MOST_NEW_HOSTS[self._failures % len(_MOST_NEW_HOSTS)]
            hosts = self._fleets(score._replace(cost=0)).roomiest(
                caps.cost,
                self._layout.host_loads(self._seats[0]),
                most_new,
                search.part(most=_SECONDS_TO_CHOOSE),
            )
            self._attempt = None
            if hosts is not None:
                self._attempt = Attempt(self._layout, self._seats, hosts, caps, self._rng)
        elif self._attempt:
            self._attempt.retarget(rank, caps[rank])
        else:
            hosts = np.ones(self._layout.hosts, dtype=bool)
            self._attempt = Attempt(self._layout, self._seats, hosts, caps, self._rng)
        return self._attempt

    def _succeed(self, attempt: Attempt) -> None:
        assert self._step
        self._seats, self._step = attempt.seats, 2 * self._step
        if self._rank == Rank.COST:
            used = self._layout.host_loads(self._seats[0]) > 0
            value = int(self._incumbent.problem.cost[used].sum())
        else:
            value = attempt.value(self._rank)
        self._score = self._score.with_(self._rank, value)
        if _DEBUG:
            print("      ok", self._rank, value, self._step, f"{attempt.seconds:.2f}")

    def _fail(self) -> None:
        assert self._step
        if _DEBUG:
            print(
                "      fail",
                self._rank,
                self._score,
                self._step,
                self._attempt and f"{self._attempt.seconds:.2f} {self._attempt._least:.1f}",
            )
        self._failures += 1
        if self._step == 1:
            self._patience *= 2
        self._step = max(1, self._step // 4)

    def _offer(self) -> None:
        """Spelling a packing out is slow on a large cloud, so it is done only now and then."""
        started = time.monotonic()
        if self._score[: self._rank + 1] < self._incumbent.score[: self._rank + 1]:
            self._incumbent.offer(self._layout.packing(*self._seats))
            self._next_offer = time.monotonic() + 10 * (time.monotonic() - started)


import os

_DEBUG = os.environ.get("D")
