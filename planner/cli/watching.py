"""A search with a progress line, which Ctrl-C ends with the answer so far."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from planner.cli.interrupt import on_interrupt
from planner.cli.output import complain

if TYPE_CHECKING:
    from solvers.search import Search


@contextmanager
def watched(time_limit: float, workers: int | None, seed: int, started: float) -> Iterator[Search]:
    from planner.settings import start_search
    from planner.terminal.progress import ProgressLine

    progress = ProgressLine()
    search = start_search(time_limit, workers, seed, started, progress.report)
    with on_interrupt(search.stop), progress.shown(search):
        yield search
    if search.stopped:
        complain("interrupted", "this is the best answer so far")
