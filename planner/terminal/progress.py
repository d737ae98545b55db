"""A live line on standard error while a search runs."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite

from rich.live import Live
from rich.text import Text

from planner.report.words import objective_figure, objective_label
from planner.terminal.layout import console_for
from solvers import Budget, Progress


class ProgressLine:
    """Takes the solver's reports from any thread, and is drawn at the display's own pace."""

    def __init__(self) -> None:
        self._latest: Progress | None = None

    def report(self, progress: Progress) -> None:
        self._latest = progress

    @contextmanager
    def shown(self, budget: Budget) -> Iterator[None]:
        if not sys.stderr.isatty():
            yield
            return
        console = console_for(sys.stderr)
        with Live(
            console=console,
            get_renderable=lambda: self._line(budget),
            transient=True,
            redirect_stdout=False,
        ):
            console.show_cursor()  # an abort would leave it hidden
            yield

    def _line(self, budget: Budget) -> Text:
        line = Text(no_wrap=True, overflow="ellipsis")
        line.append(f"{time.monotonic() - budget.started:.0f}/{budget.time_limit:g} s  ", "cyan")
        step = "starting"
        if latest := self._latest:
            value, bound = (
                objective_figure(latest.objective, figure if isfinite(figure) else None)
                for figure in (latest.value, latest.bound)
            )
            line.append(f"{objective_label(latest.objective)} {value}, bound {bound}  ")
            step = latest.step
        line.append("stopping; Ctrl-C again aborts" if budget.stopped else step, "dim")
        return line
