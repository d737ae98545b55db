"""`--count max`: the most new guests that a given number of moves makes room for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from instances.formats.plan import MoveOutcome
from instances.formats.result import Objective
from solvers import Budget, largest

MOST_NEW_GUESTS = 10_000
_CURVE = 0.5, 0.25  # The curve also has plans for these shares of the gain.
_SECONDS_FOR_A_COUNT = 15  # A count gets this at first, so that one hard count cannot take all.


@dataclass(frozen=True)
class RoomPoint:
    """A plan that was found on the way: its moves, and the guests that it makes room for."""

    moves: int
    guests: int


def most_guests(
    room_for: Callable[[int, Budget], MoveOutcome], today: int, moves: int, budget: Budget
) -> tuple[MoveOutcome, Sequence[RoomPoint]]:
    """The plan for the most guests, and the curve up to it. `today` guests need no move.

    `moves` is the most that a plan may make. The search asks for one guest more than today, then
    for `moves // 2` more, and then doubles that gain. Once a count has no plan, it bisects.
    """
    outcomes: dict[int, MoveOutcome] = {}

    def has_plan(count: int, turn: Budget) -> bool | None:
        budget.count("guests", max(_counts(outcomes), default=0), count, "trying more")
        outcomes[count] = outcome = room_for(count, turn)
        return outcome.has_plan or (False if outcome.status == "impossible" else None)

    found, count = 0, min(max(today, 1), MOST_NEW_GUESTS)
    while found < count and budget.remaining:
        passed = has_plan(count, budget.part(0.5, most=_SECONDS_FOR_A_COUNT))
        if not passed:
            highest = count - (passed is False)
            found, _ = largest(found, highest, has_plan, budget, _SECONDS_FOR_A_COUNT)
            if found < count:
                break
        gain = max(2 * (count - today), moves // 2) if count > today else 1
        found, count = count, min(today + gain, MOST_NEW_GUESTS)
    for share in _CURVE:
        if (count := today + round(share * (found - today))) > today and count not in outcomes:
            has_plan(count, budget.part(0.5, most=_SECONDS_FOR_A_COUNT))
    if not (counts := _counts(outcomes)):
        return outcomes[min(outcomes)] if outcomes else room_for(1, budget), ()
    best = outcomes[found := max(counts)]
    impossible = (n for n, outcome in outcomes.items() if outcome.status == "impossible")
    guests = Objective(found, min((n - 1 for n in impossible), default=None))
    status = best.status if guests.bound == found else "feasible"
    best = replace(best, status=status, objectives={"guests": guests, **best.objectives})
    return best, _curve(outcomes)


def _counts(outcomes: dict[int, MoveOutcome]) -> list[int]:
    return [count for count, outcome in outcomes.items() if outcome.has_plan]


def _curve(outcomes: dict[int, MoveOutcome]) -> list[RoomPoint]:
    """Each point takes more moves than the one before, and makes room for more."""
    curve: list[RoomPoint] = []
    for count in sorted(_counts(outcomes), reverse=True):
        moves = len(outcomes[count].plan.moves)
        if not curve or moves < curve[-1].moves:
            curve.append(RoomPoint(moves, count))
    return curve[::-1]
