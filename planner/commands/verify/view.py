"""The page of `planner verify`."""

from planner.commands.verify.report import Verdict
from planner.report.blocks import Bullets, Page, Text
from planner.report.words import counted, objective_figure, objective_label

MOST_VIOLATIONS = 20


def page(verdict: Verdict) -> Page:
    figures = (
        f"{objective_label(name).lower()} {objective_figure(name, entry.value)}"
        for name, entry in verdict.objectives.items()
    )
    faults = [f"{v.request or 'the result'} ({v.rule}): {v.reason}" for v in verdict.violations]
    invalid = Text(f"Not valid: {counted(len(faults), 'violation')}.", "bad")
    return Page(
        "",
        Text(f"Valid: {', '.join(figures)}.", "good") if not faults else invalid,
        [Bullets(faults, MOST_VIOLATIONS)],
        records=lambda: verdict.to_dict()["violations"],
    )
