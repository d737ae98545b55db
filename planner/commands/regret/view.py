"""A regret report at 80 columns."""

from rich.console import Group, RenderableType
from rich.text import Text

from planner.commands.regret.finding import CAVEAT, READING, finding, leaders
from planner.commands.regret.report import RegretReport
from planner.commands.regret.tables import TextTable, details, ranking
from planner.report.words import counted, printable
from planner.terminal.layout import WIDTH, clipped, paragraph, spaced, table, warning_list

MOST_WARNINGS = 10


def regret_summary(report: RegretReport, footer: str) -> RenderableType:
    cloud = report.cloud
    sizes = f": {counted(len(cloud.requests), 'request')} on {counted(len(cloud.hosts), 'host')}"
    sentence = paragraph(finding(report), 6)
    sentence.stylize("bold")
    first = leaders(report)
    notes = paragraph(f"{READING} {CAVEAT}", 8)
    notes.stylize("dim")
    omitted = (what for entry in report.policies for what in entry.outcome.not_modelled)
    return spaced(
        Text.assemble(clipped(cloud.name, 40, "bold"), sizes),
        Group(sentence, paragraph(first, 3)) if first else sentence,
        *map(_section, (ranking(report), *details(report))),
        warning_list(report.warnings, MOST_WARNINGS, omitted),
        notes,
        clipped(footer, WIDTH, "dim"),
    )


def _section(content: TextTable) -> RenderableType:
    grid = table(*content.headings, figures=[content.headings[i] for i in content.figures])
    for column in grid.columns:
        # What does not fit folds onto another line: a cut figure would mislead.
        column.no_wrap, column.overflow = False, "fold"
    for row in content.rows:
        grid.add_row(*map(printable, row))
    return Group(Text(content.title, "bold cyan"), grid) if content.title else grid
