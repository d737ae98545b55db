"""Bisection for the largest number that passes a monotone test, which may run out of time."""

from collections.abc import Callable

from solvers.budget import Budget

_FIRST_SECONDS = 2.0  # A test gets only this at first, so that one hard number cannot take all.


def largest(
    found: int,
    bound: int,
    passes: Callable[[int, Budget], bool | None],
    budget: Budget,
    seconds: float = _FIRST_SECONDS,
    past_undecided: bool = True,
) -> tuple[int, int]:
    """Raise `found`, which passes, and lower `bound`, above which none does, until they meet.

    With `past_undecided`, numbers above an undecided one are tried too, in the hope of a proof.
    """
    undecided: list[int] = []
    while found < bound and budget.remaining:
        undecided = [number for number in undecided if found < number <= bound]
        below, above = min(undecided, default=bound + 1), max(undecided, default=bound)
        if below - found > 1:
            number = (found + below) // 2
        elif past_undecided and above < bound:
            number = (above + bound + 1) // 2
        else:
            undecided, seconds = [], seconds * 4
            continue
        match passes(number, budget.part(most=seconds)):
            case True:
                found = number
            case False:
                bound = number - 1
            case None:
                undecided.append(number)
    return found, bound
