"""A capacity report at 80 columns."""

from rich.console import Group, RenderableType

from planner.commands.capacity.report import CapacityReport, Headroom, Part
from planner.report.words import counted
from planner.terminal.layout import clipped, folded, paragraph, spaced, warning_list

_FIGURES = "Scheduler", "Best", "Bound"


def capacity_summary(report: CapacityReport) -> RenderableType:
    answers = report.answers
    rows = ((a.flavor, *_figures(a), a.runs_out_first or "no host suits it") for a in answers)
    parts = [(a.flavor, part.name, *_figures(part)) for a in answers for part in a.parts]
    sets = any(sum(answer.mix.values()) > 1 for answer in answers)
    unit = "whole sets of the mix" if sets else "guests, if only that flavor is booted"
    return spaced(
        Group(
            clipped(report.name, 80, "bold"),
            paragraph(f"Headroom in {report.scope}, under {report.policy}. {report.basis}", 6),
        ),
        folded(("Flavor", *_FIGURES, "Runs out first"), _FIGURES, rows),
        folded(("Flavor", "In", *_FIGURES), _FIGURES, parts) if parts else None,
        _leftovers(answers[0]) if len(answers) == 1 else None,
        warning_list(report.warnings),
        paragraph(f"Figures count {unit}. Best is optimal where it equals its bound.", 3),
    )


def _figures(answer: Headroom | Part) -> tuple[str, str, str]:
    more = "" if answer.policy_complete else "+"
    return f"{answer.policy_fits:,}{more}", f"{answer.fits:,}", f"{answer.bound:,}"


def _leftovers(answer: Headroom) -> RenderableType:
    facts = {
        "Stopped by": [f"{n} on {counted(h, 'host')}" for n, h in answer.hosts_stopped_by.items()],
        "Free after the best packing": [f"{n:,} {name}" for name, n in answer.left.items()],
        "Then usable by no flavor": [
            f"{entry.stranded:,} of {entry.free:,} free {entry.kind}"
            for entry in answer.stranded or ()
            if entry.stranded
        ],
    }
    lines = (f"{title}: {', '.join(found)}." for title, found in facts.items() if found)
    return Group(*(paragraph(line, 6, rest="  ") for line in lines))
