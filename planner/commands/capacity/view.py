"""The page of `planner capacity`."""

from instances.formats.doubt import Doubt, Figure
from instances.model.names import some_of
from instances.model.units import quantity, resource_label
from planner.commands.capacity.report import CapacityReport
from planner.questions.headroom import Headroom, PartHeadroom, ranges
from planner.questions.views import pool_labels
from planner.report.blocks import Cell, Facts, Page, Table, Text
from planner.report.words import counted, known_range

_FIGURES = "Scheduler", "Best", "Bound"
_NO_HOST = "no host suits it"


def page(report: CapacityReport) -> Page:
    answers = report.answers
    rows = [(a.flavor, *_figures(a, a.doubt), _limit(a)) for a in answers]
    labels = pool_labels(part.name for answer in answers for part in answer.parts)
    parts = [(a.flavor, labels[p.name], *_figures(p, a.doubt)) for a in answers for p in a.parts]
    sets = any(sum(answer.mix.values()) > 1 for answer in answers)
    unit = "whole sets of the mix" if sets else "guests, if only that flavor is booted"
    unknown = [a.flavor for a in answers if a.doubt]
    open_ = f" Only a range is known for {some_of(unknown)}." if unknown else ""
    return Page(
        report.name,
        Text(f"Headroom in {report.scope}, under {report.policy}. {report.basis}{open_}"),
        [
            Table(["Flavor"], _FIGURES, rows, ["Runs out first"]),
            Table(["Flavor", "In"], _FIGURES, parts),
            _leftovers(answers[0]) if len(answers) == 1 and not unknown else None,
        ],
        Text(f"Figures count {unit}. Best is optimal where it equals its bound.", "quiet"),
    )


def _limit(answer: Headroom) -> str:
    if Figure.BEST in answer.doubt or Figure.BOUND in answer.doubt:
        return "unknown"
    return resource_label(answer.runs_out_first or _NO_HOST)


def _figures(answer: Headroom | PartHeadroom, doubt: Doubt) -> tuple[Cell, ...]:
    if doubt:
        return *map(known_range, ranges(answer, doubt)), answer.bound
    scheduler = answer.policy_fits if answer.policy_complete else f"{answer.policy_fits:,}+"
    return scheduler, answer.fits, answer.bound


def _leftovers(answer: Headroom) -> Facts:
    stops = answer.hosts_stopped_by.items()
    facts = {
        "Stopped by": [f"{resource_label(n)} on {counted(hosts, 'host')}" for n, hosts in stops],
        "Free at best": [quantity(*entry) for entry in answer.left.items()],
        "Then stranded": [
            f"{entry.stranded:,} of {entry.free:,} free {entry.kind}"
            for entry in answer.stranded or ()
            if entry.stranded
        ],
    }
    return Facts([(label, ", ".join(found)) for label, found in facts.items() if found])
