"""The first decision after which the optimum is out of reach."""

from collections.abc import Sequence
from dataclasses import replace

from instances.formats.result import Placement
from instances.model.cloud import Cloud, Request
from planner.commands.counterexample.judge import Packed, Trial, badness, best
from planner.commands.counterexample.seats import seats
from solvers import Budget, check
from solvers.verify import Evaluation

_MOST_TO_EXHAUST = 500  # arrivals, each of which is a level of recursion


class OutOfTimeError(Exception):
    """A question was left with neither a packing nor a proof."""


class Hindsight:
    """`better` is a best packing that agrees with the policy for as long as any can."""

    def __init__(self, trial: Trial, objective: str, budget: Budget) -> None:
        assert trial.better is not None
        self._cloud, self._objective, self._budget = trial.cloud, objective, budget
        self._own = check(trial.cloud, trial.outcome.valid_placements)
        self._made = {placed.request: placed for placed in self._own.valid}
        self._order = [
            request
            for arrives, request in trial.cloud.timeline()
            if arrives and (objective == "admitted" or request.name in self._made)
        ]
        start = trial.better if objective == "admitted" else self._own.valid
        found, self.optimal = best(trial.cloud, start, objective, budget.part(0.4))
        self.better = min(found, trial.better, key=self._badness)
        self._goal = self._badness(self.better)

    def turning_point(self) -> Request:
        fixed: Packed = ()
        for done, request in enumerate(self._order, 1):
            made = self._made.get(request.name)
            after = (*fixed, made) if made else fixed
            if made != self._in_better(request):
                if (found := self._completion(after, self._order[done:])) is None:
                    self._prefer_near_miss(fixed, request, self._order[done:])
                    return request
                self.better = found
            fixed = after
        raise RuntimeError("the policy's own packing reaches an optimum that is better than it")

    def _badness(self, packing: Packed) -> float:
        return float(badness(check(self._cloud, packing), self._objective))

    def _in_better(self, request: Request) -> Placement | None:
        return next((placed for placed in self.better if placed.request == request.name), None)

    def _prefer_near_miss(self, fixed: Packed, request: Request, rest: Sequence[Request]) -> None:
        """The host is to blame only if no seat on it would do, and admission only if no host."""
        made, other = self._made.get(request.name), self._in_better(request)
        if not made or (other and other.host == made.host):
            return
        hosts = [host for host in self._cloud.hosts if host.name == made.host or not other]
        for host in sorted(hosts, key=lambda host: host.name != made.host):
            for seat in seats(request, host):
                if not self._budget.remaining:
                    raise OutOfTimeError
                if seat == made or check(self._cloud, (*fixed, seat)).violations:
                    continue
                if found := self._completion((*fixed, seat), rest):
                    self.better = found
                    return

    def _completion(self, fixed: Packed, rest: Sequence[Request]) -> Packed | None:
        """A packing that begins with `fixed` and reaches the goal; None if proven impossible."""
        if not self._budget.remaining:
            raise OutOfTimeError
        departures = [self._cloud.request_named[placed.request].depart for placed in fixed]
        start = tuple(self._made[r.name] for r in rest if r.name in self._made)
        # The solver's running servers never leave, and it repacks only what is validly packed.
        if (
            not rest
            or any(t is not None and rest[0].arrive < t <= rest[-1].arrive for t in departures)
            or (self._objective != "admitted" and not self._is_like_own((*fixed, *start)))
        ):
            return self._exhaust(fixed, rest)
        found, proven = best(self._frozen(fixed, rest), start, self._objective, self._budget)
        verdict = check(self._cloud, (*fixed, *found))
        if not verdict.violations and self._may_reach(verdict, ()):
            return verdict.valid
        return None if proven and not verdict.violations else self._exhaust(fixed, rest)

    def _is_like_own(self, packing: Packed) -> bool:
        verdict = check(self._cloud, packing)
        return not verdict.violations and verdict.soft_misses == self._own.soft_misses

    def _frozen(self, fixed: Packed, rest: Sequence[Request]) -> Cloud:
        """The cloud in which the guests placed so far are running, or have left."""
        cloud, used = self._cloud, {placed.host for placed in fixed}
        guests = ((cloud.request_named[placed.request], placed) for placed in fixed)
        running = [
            placed
            for guest, placed in guests
            if guest.depart is None or guest.depart > rest[0].arrive
        ]
        hosts = tuple(replace(h, cost=0) if h.name in used else h for h in cloud.hosts)
        return replace(cloud.commit(running), hosts=hosts).with_requests(rest)

    def _exhaust(self, fixed: Packed, rest: Sequence[Request]) -> Packed | None:
        """Try every seat for each arrival in turn, with only the verifier as the judge."""
        if not self._budget.remaining or len(rest) > _MOST_TO_EXHAUST:
            raise OutOfTimeError
        verdict = check(self._cloud, fixed)
        if verdict.violations or not self._may_reach(verdict, rest):
            return None
        if not rest:
            return fixed
        for host in self._cloud.hosts:
            for seat in seats(rest[0], host):
                if found := self._exhaust((*fixed, seat), rest[1:]):
                    return found
        return self._exhaust(fixed, rest[1:]) if self._objective == "admitted" else None

    def _may_reach(self, verdict: Evaluation, rest: Sequence[Request]) -> bool:
        figure = badness(verdict, self._objective)
        if self._objective == "admitted":
            return float(figure - sum(request.value for request in rest)) <= self._goal
        return float(figure) <= self._goal and verdict.soft_misses <= self._own.soft_misses
