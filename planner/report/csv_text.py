"""Tables as CSV that a spreadsheet opens without running anything."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from planner.commands.regret.finding import ranked
from planner.commands.regret.report import PolicyReport, RegretReport
from planner.report.words import printable

Field = str | float | None

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_text(rows: Sequence[Mapping[str, Field]]) -> str:
    """The columns are the keys of all rows, in the order in which they first appear."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    # Quoted text stays in one cell also where a spreadsheet splits on semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def regret_csv(report: RegretReport) -> str:
    return csv_text([dict(_fields(entry)) for entry in ranked(report)])


def _inert(field: Field) -> Field:
    if not isinstance(field, str):
        return field
    text = printable(field)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _fields(entry: PolicyReport) -> Iterator[tuple[str, Field]]:
    outcome = entry.outcome
    yield "rank", entry.rank
    yield "policy", entry.policy
    for name, regret in entry.regret.items():
        yield name, outcome.objectives[name].value
        yield f"{name}_regret_low", regret.low
        yield f"{name}_regret_high", regret.high
    yield "rejected", len(outcome.rejected)
    yield "violations", len(outcome.violations)
    yield "first_rejection", entry.first_rejection
    yield "placed_prefix", entry.placed_prefix
    yield "longest_prefix_low", entry.longest_prefix.low
    yield "longest_prefix_high", entry.longest_prefix.high
    yield "not_modelled", "; ".join(outcome.not_modelled)
    for stranded in entry.stranded:
        yield f"stranded_{stranded.kind.lower().replace(' ', '_')}", stranded.stranded
    yield from outcome.counts.items()
    if shuffles := entry.shuffles:
        yield "shuffles", shuffles.count
        regrets = {f"admitted_regret_{end}": s for end, s in shuffles.admitted_regret.items()}
        for name, spread in {**shuffles.objectives, **regrets}.items():
            for statistic, figure in asdict(spread).items():
                yield f"shuffled_{name}_{statistic}", figure
