"""Overload search: fix a target, let hosts overflow, and move guests until none does.

Each overloaded row has a weight that grows while the search is stuck on it, as in guided local
search. The value lost and the soft misses are rows too, so one search serves every objective.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from solvers.budget import Budget
from solvers.exact.local_search import rounds
from solvers.exact.local_search.encoding import EncodedPacking, Encoding
from solvers.exact.local_search.state import MISSES_ROW, NONE, VALUE_ROW
from solvers.exact.packing import Rank, Score
from solvers.model.fits import Ints

OpenHosts = NDArray[np.bool_]
"""By host, whether it is open."""

_ROUND_SECONDS = 0.03  # Between rounds the clock is read, and the hosts are dealt out again.
_FIRST_WORK = 50_000  # The first round does this much work. Later ones adapt to the clock.
_LEAST_HOSTS_A_THREAD = 32  # With fewer hosts, a thread has too few moves to choose from.
_MANY_HOSTS = 1_500  # Past this many open hosts, a round works on only some of them.
_LEAST_OF_EACH = 100  # Each thread then gets about this many roomy hosts and random ones, or more.
# Weights that last learn which hosts are scarce. Weights that fade suit the tightest packings,
# and timelines, where one weight serves all of a row's slots. Without time, the two take turns.
_LONG_MEMORY, _SHORT_MEMORY, _ROUNDS_A_MEMORY = 1.0, 0.2, 30
_PROGRESS = 0.95  # Overload must fall to this share of its least so far to count as progress.


class OverloadSearch:
    """One search for a packing within `caps` on the `open_hosts`, which can be resumed."""

    def __init__(
        self,
        encoding: Encoding,
        packed: EncodedPacking,
        open_hosts: OpenHosts,
        caps: Score,
        rng: np.random.Generator,
    ) -> None:
        self.caps, self._rng = caps, rng
        self._hosts = np.flatnonzero(open_hosts)
        self._states = encoding.empty_states(packed.ways, caps)
        self._state = state = self._states[0]
        bins = np.where(np.append(open_hosts, False)[packed.bins], packed.bins, encoding.hosts)
        rounds.load(state, rng.permutation(np.flatnonzero(~state.guests["fixed"])), bins)
        self._work, self._rounds = _FIRST_WORK, 0
        self._shares: list[Ints] = []
        self._begin()

    def _begin(self) -> None:
        self._least = np.inf
        self.seconds = self.stalled_seconds = 0.0

    def retarget(self, rank: Rank, cap: int) -> None:
        """Go on from the present state, towards another cap on the value lost or the misses."""
        self._allowances(rank)[0] += cap - self.caps[rank]
        self.caps, self._shares = self.caps.with_(rank, cap), []
        self._begin()

    @property
    def packed(self) -> EncodedPacking:
        guests = self._state.guests
        bins = np.minimum(guests["bin"], self._state.hosts).astype(np.int64)
        return EncodedPacking(bins, np.where(bins < self._state.hosts, guests["way"], NONE))

    def value(self, rank: Rank) -> int:
        """The value lost or the misses, as they stand."""
        return self.caps[rank] - int(self._allowances(rank).sum())

    def _allowances(self, rank: Rank) -> Ints:
        """By thread, what is left of the cap on the value lost or the misses. It is a view."""
        pool = self._state.hosts
        first, row = (pool, VALUE_ROW) if rank == Rank.LOST else (pool + 1, MISSES_ROW)
        free: Ints = self._state.rows["free"][first::2, row]
        return free

    def run(self, budget: Budget, patience: float) -> bool | None:
        """True on success, False after `patience` seconds without progress, None if time is up."""
        if not len(self._hosts):
            return False
        threads = min(budget.cores, len(self._states), len(self._hosts) // _LEAST_HOSTS_A_THREAD)
        with ThreadPoolExecutor(max(threads - 1, 1)) as helpers:
            while budget.remaining:
                started = time.monotonic()
                self._deal(max(threads, 1))
                dealing = time.monotonic() - started
                overload = self._round(helpers)
                took = time.monotonic() - started
                if not overload:
                    return True
                # On a large fleet, rounds are longer, so that dealing does not crowd out searching.
                growth = min(2, max(_ROUND_SECONDS, 2 * dealing) / max(took, 1e-6))
                self._work = int(self._work * growth) + _FIRST_WORK // 4
                self.seconds += took
                self.stalled_seconds += took
                if overload < self._least * _PROGRESS:
                    self._least, self.stalled_seconds = overload, 0
                elif self.stalled_seconds > max(patience, self.seconds / 2):
                    return False
        return None

    def _deal(self, threads: int) -> None:
        """Give each thread its hosts for the next round."""
        self._rounds += 1
        # A group that spans two threads' hosts cannot move, so at times one thread has them all.
        if threads > 1 and self._rounds % 4 == 0 and self._state.guests["pinned"].any():
            threads = 1
        if threads > 1 or len(self._shares) != 1 or len(self._hosts) > _MANY_HOSTS:
            hosts = self._rng.permutation(self._working_set(threads))
            self._shares = np.array_split(hosts, threads)
            self._state.bins["thread"][self._hosts] = NONE
            for thread, share in enumerate(self._shares):
                self._state.bins["thread"][share] = thread
            rounds.share_out(self._state, threads, int(self._rng.integers(2**31)))

    def _working_set(self, threads: int) -> Ints:
        """The hosts for one round. They include every host that is overloaded.

        Near the end on a large fleet, a random host seldom has room. So most rounds get only the
        overloaded hosts, the roomiest on a row that is overloaded, and some others to swap with.
        Every fourth has all hosts, for the guests that fit only a few.
        """
        state, hosts = self._state, self._hosts
        only_on_hosts = not state.bins["overloaded"][state.hosts :].any()
        if len(hosts) <= _MANY_HOSTS or self._rounds % 4 == 0 or not only_on_hosts:
            return hosts
        overloaded = hosts[state.bins["overloaded"][hosts]]
        count = max(len(overloaded), _LEAST_OF_EACH * threads)
        if not len(overloaded) or 3 * count > len(hosts):
            return hosts
        row = self._rng.choice(np.nonzero(state.rows["free"][overloaded] < 0)[1])
        shuffled = self._rng.permutation(hosts)
        roomiest = shuffled[np.argpartition(-state.rows["free"][shuffled, row], count)[:count]]
        return np.unique(np.concatenate([overloaded, roomiest, shuffled[:count]]))

    def _round(self, helpers: ThreadPoolExecutor) -> float:
        """Search for a short while. Returns a measure of the overload that is left."""
        threads = len(self._shares)
        seed = int(self._rng.integers(2**31 - threads))
        lasting = self._rounds // _ROUNDS_A_MEMORY % 2 == 0 and self._state.slots.shape[2] == 1
        memory = _LONG_MEMORY if lasting else _SHORT_MEMORY

        def work(thread: int) -> float:
            return rounds.search(
                self._states[thread], self._shares[thread], self._work, memory, seed + thread
            )

        others = [helpers.submit(work, thread) for thread in range(1, threads)]
        return work(0) + sum(other.result() for other in others)
