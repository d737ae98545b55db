"""Independent pieces of work, which a caller may spread over processes."""

from collections.abc import Callable, Sequence
from typing import Any

from solvers.budget import Budget

Task = Callable[[Budget], Any]
"""It keeps to the budget that it is given, and returns None if that was too little."""
TaskRunner = Callable[[Sequence[Task], Budget], list[Any]]
"""It returns each task's answer in order, with None for those that time or a stop cut off."""


def in_turn(tasks: Sequence[Task], budget: Budget) -> list[Any]:
    """Run the tasks one after another, in this process."""
    return [task(budget) if budget.remaining else None for task in tasks]
