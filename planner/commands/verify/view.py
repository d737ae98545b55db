"""The verifier's answer, as plain lines that a log or `grep` can take."""

from collections.abc import Iterator

from planner.commands.verify.report import Verdict
from planner.report.words import counted, objective_figure, objective_label, printable

MOST_VIOLATIONS = 20


def verdict_text(verdict: Verdict) -> str:
    return "".join(printable(line) + "\n" for line in _lines(verdict))


def _lines(verdict: Verdict) -> Iterator[str]:
    if verdict.valid:
        figures = (
            f"{objective_label(name).lower()} {objective_figure(name, entry.value)}"
            for name, entry in verdict.objectives.items()
        )
        yield f"Valid: {', '.join(figures)}."
        return
    yield f"Not valid: {counted(len(verdict.violations), 'violation')}."
    for violation in verdict.violations[:MOST_VIOLATIONS]:
        yield f"- {violation.request or 'the result'} ({violation.rule}): {violation.reason}"
    if rest := verdict.violations[MOST_VIOLATIONS:]:
        yield f"- {len(rest):,} more; --json lists them all"
