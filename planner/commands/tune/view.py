"""What tuning found, at 80 columns but for the lines to paste."""

from rich.console import Group, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

from instances.formats.result import Interval
from instances.nova.options import text_of
from planner.commands.regret.finding import span
from planner.commands.tune.report import Score, TuningReport
from planner.report.words import counted, number, objective_label, printable
from planner.terminal.layout import WIDTH, clipped, paragraph, spaced, table, warning_list
from solvers import NovaPolicy

_SHARES = {"peak_load": "Peak host load", "imbalance": "Deviation of host loads"}


def tuning_summary(report: TuningReport, footer: str) -> RenderableType:
    sentence = paragraph(finding(report), 6)
    sentence.stylize("bold")
    return spaced(
        clipped(f"{report.name}: {report.policy}, {counted(report.trials, 'trial')}", WIDTH),
        sentence,
        _figures(report),
        _changes(report) if report.improved else None,
        _lines(report) if report.improved else None,
        warning_list(report.warnings),
        clipped(footer, WIDTH, "dim") if footer else None,
    )


def finding(report: TuningReport) -> str:
    test, what = report.test, objective_label(report.objective).lower()
    unit = "held-out order" if report.split == "order" else "later period"
    evidence = (
        f"better in {test.better:,} of {counted(test.better + test.worse + test.same, unit)} "
        f"and worse in {test.worse:,} (sign test, p = {test.p_value:.2g})"
    )
    if not report.improved:
        keep = "Nothing beats the present settings beyond noise; keep them."
        if not report.before.regret.high:
            return f"{keep} They have no regret in {what} on the held-out arrivals."
        if not report.trials:
            return "No other settings were tried: the time limit left no room for a trial."
        return f"{keep} The best candidate is {evidence}." if report.changes else keep
    share = report.share_removed
    ends = dict.fromkeys(f"{end:.0%}" for end in (share.low, share.high)) if share else ["some"]
    return f"Tuning removes {' to '.join(ends)} of the regret in {what}. It is {evidence}."


def _figures(report: TuningReport) -> RenderableType:
    sides = {"Present": _column(report.before, report.split)}
    if report.changes:
        sides["Tuned" if report.improved else "Candidate"] = _column(report.after, report.split)
    by_order = report.split == "order"
    title = "Mean of the held-out orders" if by_order else "The later half, and who stayed"
    grid = table(title, *sides, figures=list(sides))
    for label in sides["Present"]:
        grid.add_row(label, *(column[label] for column in sides.values()))
    return grid


def _column(score: Score, split: str) -> dict[str, str]:
    regrets = {"Regret": score.regret}
    if split == "order":
        regrets |= {"  at its least": score.least_regret, "  at its most": score.most_regret}
    cells = {k: span(Interval(round(r.low, 2), round(r.high, 2))) for k, r in regrets.items()}
    for name, mean in score.means.items():
        if name in _SHARES:
            cells[_SHARES[name]] = f"{mean:.1%}"
        else:
            cells[objective_label(name).capitalize()] = number(round(mean, 2))
    return cells


def _changes(report: TuningReport) -> RenderableType:
    said = (
        f"{name}: {text_of(change['before']) or 'none'} to {text_of(change['after']) or 'none'}"
        for name, change in report.changes.items()
    )
    return Group(Text("Changes", "bold cyan"), *(paragraph(s, 6, "- ", "  ") for s in said))


def _lines(report: TuningReport) -> RenderableType:
    nova = isinstance(report.tuned, NovaPolicy)
    title = "For nova.conf, on the controllers and the compute nodes" if nova else "Weights"
    unwrapped = Segments(Segment(f"{printable(line)}\n") for line in report.lines)
    return Group(Text(title, "bold cyan"), unwrapped)
