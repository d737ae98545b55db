"""A search with a progress line, which Ctrl-C ends with the answer so far."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from planner.cli.interrupt import on_interrupt
from planner.outputs import complain

if TYPE_CHECKING:
    from solvers import Budget


@contextmanager
def watched(time_limit: float, workers: int | None, seed: int, started: float) -> Iterator[Budget]:
    from planner.settings import start_budget
    from planner.terminal.progress import ProgressLine

    progress = ProgressLine()
    budget = start_budget(time_limit, workers, seed, started, progress.report)
    with on_interrupt(budget.stop), progress.shown(budget):
        yield budget
    if budget.stopped:
        complain("interrupted", "this is the best answer so far")
