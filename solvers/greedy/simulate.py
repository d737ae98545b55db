"""The one loop that hands a scheduler its arrivals and departures."""

from collections.abc import Iterable, Iterator

from instances.formats.result import Placement, Rejection
from instances.model.guests import Request
from solvers.budget import Budget
from solvers.greedy.policy import Scheduler

_REQUESTS_PER_REPORT = 100  # Progress after every request would slow a replay down.


class Simulation:
    """A replay of events, as `Cloud.timeline` gives them. It goes on from where it last paused."""

    def __init__(self, scheduler: Scheduler, events: Iterable[tuple[bool, Request]]) -> None:
        listed = list(events)
        self.scheduler, self._events = scheduler, iter(listed)
        self._arrivals = sum(arrives for arrives, _ in listed)
        self.outcomes: dict[Request, Placement | Rejection] = {}

    def __iter__(self) -> Iterator[Placement | Rejection]:
        """What becomes of each request that has not arrived yet."""
        for arrives, request in self._events:
            if arrives:
                outcome = self.outcomes[request] = self.scheduler.place(request)
                yield outcome
            elif isinstance(self.outcomes.get(request), Placement):
                self.scheduler.release(request)

    def run(self, budget: Budget, step: str, least: int = 0) -> None:
        """Go on while the budget lasts, but until at `least` so many requests are decided."""
        decisions = iter(self)
        while True:
            if not len(self.outcomes) % _REQUESTS_PER_REPORT:
                budget.count("requests", len(self.outcomes), self._arrivals, step)
            stops = len(self.outcomes) >= least and not budget.remaining
            if stops or next(decisions, None) is None:
                return

    @property
    def placements(self) -> tuple[Placement, ...]:
        return tuple(found for found in self.outcomes.values() if isinstance(found, Placement))
