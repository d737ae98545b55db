"""The paired comparisons of a regret report, as a sentence, a table and a plot."""

from collections.abc import Iterator, Sequence

from instances.formats.fleet import FEWEST_ORDERS
from planner.commands.regret.comparisons import PairedComparison
from planner.estimates import CONFIDENCE, FEWEST_EQUAL, VERDICT_WORDS
from planner.report.blocks import DifferenceChart, HtmlOnly, Section, Table, Text
from planner.report.words import objective_label, shortened

_MOST_ROWS = 10
_MOST_PLOTTED = 28  # These are all the pairs of eight policies.
_LABELS = {"fleet_hosts": "Hosts needed", "fleet_cost": "Fleet cost"}
_FIRST = "fleet_hosts", "admitted"  # The terminal may have room for only these figures.


def against_the_first(comparisons: Sequence[PairedComparison]) -> str:
    """What the shuffles say of each policy's admitted value, beside the first policy's."""
    admitted = [found for found in comparisons if found.figure == "admitted"]
    by_verdict: dict[str, list[str]] = {}
    for found in admitted:
        if found.against == admitted[0].against:
            by_verdict.setdefault(VERDICT_WORDS[found.estimate.verdict], []).append(found.policy)
    said = "; ".join(f"{', '.join(names)}: {verdict}" for verdict, names in by_verdict.items())
    return said and f"Admitted over the shuffles, against {admitted[0].against}. {said}."


def comparison_section(comparisons: Sequence[PairedComparison], of_fleets: bool) -> Section:
    """Figures other than the first are left out where they never differ, as are single runs."""
    shown = [found for found in comparisons if (found.figure in _LABELS) == of_fleets]
    shown = [found for found in shown if found.figure in _FIRST or any(found.differences)]
    shown = [found for found in shown if found.estimate.runs > 1]
    if of_fleets and not any(any(found.differences) for found in shown):
        shown = []  # The table of fleets already shows that they are equal.
    shown.sort(key=lambda found: found.figure not in _FIRST)
    rows = [
        (
            *(shortened(name, 32) for name in (found.policy, found.against)),
            _label(found.figure),
            found.estimate.text(signed=True),
            VERDICT_WORDS[found.estimate.verdict],
        )
        for found in shown
    ]
    table = Table(["Policy", "Against", "Figure"], ["Difference"], rows, ["Verdict"], _MOST_ROWS)
    subject, flag = ("Fleets in", "--fleet-orders") if of_fleets else ("In", "--shuffles")
    title = f"{subject} pairs: the mean difference"
    too_few = any(found.estimate.verdict == "too_few" for found in shown)
    hint = f"A difference that is equal in every run needs {flag} {FEWEST_EQUAL} or more."
    if any(found.estimate.low is None for found in shown):
        hint = f"A confidence interval needs {FEWEST_ORDERS} orders of hosts or more."
    else:
        title += f" ({CONFIDENCE:.0%} confidence interval)"
    return Section(title, [table, Text(hint * too_few, "quiet"), HtmlOnly(lambda: _charts(shown))])


def _charts(comparisons: Sequence[PairedComparison]) -> Iterator[DifferenceChart]:
    for figure in _FIRST:
        if found := [c for c in comparisons if c.figure == figure][:_MOST_PLOTTED]:
            labels = [
                f"{shortened(c.policy, 24)} against {shortened(c.against, 24)}" for c in found
            ]
            runs = [c.differences for c in found]
            yield DifferenceChart(labels, runs, [c.estimate for c in found], _label(figure))


def _label(figure: str) -> str:
    return _LABELS.get(figure) or objective_label(figure)
