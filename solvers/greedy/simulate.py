"""The one loop that hands a scheduler its arrivals and departures."""

import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from instances.formats.result import Placement, Rejection
from instances.model.guests import Request
from solvers.budget import Budget
from solvers.greedy.policy import Scheduler

Event = tuple[bool, Request]
"""Whether the guest arrives or departs, and the guest."""

_SECONDS_A_TURN = 0.05  # Longer turns would save little, and would delay a stop.
_LONGEST_TURN = 1000  # Requests that are far slower than those before must not delay it either.


class BatchScheduler(Scheduler):
    """A scheduler that is quicker if it gets many events at once."""

    @abstractmethod
    def play(self, events: Sequence[Event]) -> list[Placement | Rejection]:
        """What `place` makes of each arrival. Departures are released, if they were placed."""


class Simulation:
    """A replay of events, as `Cloud.timeline` gives them. It goes on from where it last paused."""

    def __init__(self, scheduler: Scheduler, events: Iterable[Event]) -> None:
        self.scheduler, self._events, self._played = scheduler, list(events), 0
        self._arrivals = [number for number, (arrives, _) in enumerate(self._events) if arrives]
        self._decided = 0
        self.outcomes: dict[Request, Placement | Rejection] = {}

    def advance(self, count: int) -> list[Placement | Rejection]:
        """What becomes of the next requests. If fewer are left, the last guests depart too."""
        decided = self._decided + count
        end = self._arrivals[decided - 1] + 1 if decided <= len(self._arrivals) else None
        events = self._events[self._played : end]
        if isinstance(self.scheduler, BatchScheduler):
            outcomes = self.scheduler.play(events)
            arrivals = [request for arrives, request in events if arrives]
            self.outcomes.update(zip(arrivals, outcomes, strict=True))
        else:
            outcomes = list(self._one_by_one(events))
        self._played, self._decided = self._played + len(events), self._decided + len(outcomes)
        return outcomes

    def _one_by_one(self, events: Iterable[Event]) -> Iterator[Placement | Rejection]:
        for arrives, request in events:
            if arrives:
                outcome = self.outcomes[request] = self.scheduler.place(request)
                yield outcome
            elif isinstance(self.outcomes.get(request), Placement):
                self.scheduler.release(request)

    def __iter__(self) -> Iterator[Placement | Rejection]:
        """What becomes of each request that has not arrived yet. The scheduler may be ahead."""
        for count in self._own_turns():
            if not (outcomes := self.advance(count)):
                return
            yield from outcomes

    def run(self, budget: Budget, step: str, least: int = 0) -> None:
        """Go on while the budget lasts, but until at `least` this many requests are decided."""
        total = len(self._arrivals)
        for count in self._own_turns():
            # Progress after every request would slow a replay down.
            between_reports = (
                _LONGEST_TURN if min(self._decided, 2 * count) >= _LONGEST_TURN else 100
            )
            if not (since_report := self._decided % between_reports):
                budget.count("requests", self._decided, total, step)
            wanted = min(count, between_reports - since_report)
            if not budget.remaining:
                wanted = min(wanted, least - self._decided)
            if wanted <= 0 or len(self.advance(wanted)) < wanted:
                return

    def _own_turns(self) -> Iterator[int]:
        return self.turns() if isinstance(self.scheduler, BatchScheduler) else repeat(1)

    @property
    def placements(self) -> tuple[Placement, ...]:
        return tuple(found for found in self.outcomes.values() if isinstance(found, Placement))

    @staticmethod
    def turns() -> Iterator[int]:
        """How many requests to decide before the next look at the clock. It follows their pace."""
        count = 1
        while True:
            started = time.perf_counter()
            yield count
            brief = time.perf_counter() - started < _SECONDS_A_TURN
            count = min(2 * count, _LONGEST_TURN) if brief else max(count // 2, 1)
