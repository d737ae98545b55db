"""The page of `planner tune`."""

from instances.nova.options import text_of
from planner.commands.tune.report import HeldOutFigures, TuningReport
from planner.report.blocks import Bullets, Cell, Code, Page, Section, Table, Text
from planner.report.words import counted, number, objective_label

_SHARES = {"peak_load": "Peak host load", "imbalance": "Deviation of host loads"}


def page(report: TuningReport) -> Page:
    changes = [
        f"{name}: {text_of(change['before']) or 'none'} to {text_of(change['after']) or 'none'}"
        for name, change in report.changes.items()
    ]
    nova = report.tuned.nova_config
    title = "For nova.conf, on the controllers and the compute nodes" if nova else "Weights"
    advice = (
        Section("Changes", [Bullets(changes)]),
        Section(title, [Code([Text(line) for line in report.lines])]),
    )
    return Page(
        f"{report.name}: {report.policy}, {counted(report.trials, 'trial')}",
        Text(finding(report)),
        [_figures(report), *(advice if report.improved else ())],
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
        if not report.complete:
            return "Tuning was cut short before any change proved better than the present settings."
        if not report.before.regret.high:
            return f"{keep} They have no regret in {what} on the held-out arrivals."
        if not report.trials:
            return "No other settings were tried: the time limit left no room for a trial."
        return f"{keep} The best candidate is {evidence}." if report.changes else keep
    share = report.share_removed
    ends = dict.fromkeys(f"{end:.0%}" for end in (share.low, share.high)) if share else ["some"]
    return f"Tuning removes {' to '.join(ends)} of the regret in {what}. It is {evidence}."


def _figures(report: TuningReport) -> Table:
    sides = {"Present": _column(report.before, report.split)}
    if report.changes:
        sides["Tuned" if report.improved else "Candidate"] = _column(report.after, report.split)
    by_order = report.split == "order"
    title = "Mean of the held-out orders" if by_order else "The later half, and who stayed"
    rows = [(label, *(column[label] for column in sides.values())) for label in sides["Present"]]
    return Table([title], list(sides), rows)


def _column(score: HeldOutFigures, split: str) -> dict[str, Cell]:
    regrets = {"Regret": score.regret}
    if split == "order":
        regrets |= {"Least regret": score.least_regret, "Most regret": score.most_regret}
    cells: dict[str, Cell] = {
        label: " to ".join(dict.fromkeys(number(round(end, 2)) for end in (r.low, r.high)))
        for label, r in regrets.items()
    }
    for name, mean in score.means.items():
        if name in _SHARES:
            cells[_SHARES[name]] = f"{mean:.1%}"
        else:
            cells[objective_label(name).capitalize()] = round(mean, 2)
    return cells
