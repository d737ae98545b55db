"""A study at 80 columns, and its progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from planner.commands.regret.tables import TextTable
from planner.commands.whatif.report import StudyReport
from planner.commands.whatif.tables import READING, comparison, finding
from planner.report.words import printable
from planner.terminal.layout import clipped, console_for, paragraph, spaced, table, warning_list

MOST_WARNINGS = 20
_NAMING_COLUMNS = 2
_FIGURES_ABREAST = 5


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """On standard error, if that is a terminal. Call it with the jobs done and their total."""
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    columns = title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    console = console_for(sys.stderr)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def study_summary(report: StudyReport, footer: str) -> RenderableType:
    sentence, notes = paragraph(finding(report), 4), paragraph(f"{READING} {footer}", 12)
    sentence.stylize("bold")
    notes.stylize("dim")
    grids = _grids(comparison(report))
    return spaced(
        clipped(report.name, 80, "bold"),
        sentence,
        *grids,
        warning_list(report.warnings, MOST_WARNINGS),
        notes,
    )


def _grids(content: TextTable) -> Iterator[RenderableType]:
    """Columns that do not fit continue in a table below."""
    for start in range(0, len(content.figures), _FIGURES_ABREAST):
        shown = [*range(_NAMING_COLUMNS), *content.figures[start : start + _FIGURES_ABREAST]]
        headings = [printable(content.headings[i]).replace(" ", "\n", 1) for i in shown]
        grid = table(*headings, figures=headings[_NAMING_COLUMNS:])
        grid.padding = 0, 1, 0, 0
        for column, index in zip(grid.columns, shown, strict=True):
            widest = max(len(content.headings[index]), *(len(row[index]) for row in content.rows))
            column.no_wrap, column.overflow = index > 0 and widest <= 12, "fold"
        for row in content.rows:
            grid.add_row(*(printable(row[i]) for i in shown), style="" if row[0] else "cyan")
        yield grid
