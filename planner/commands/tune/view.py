"""The page of `planner tune`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from instances.model.names import some_of
from instances.nova.options import text_of
from planner.commands.tune.report import (
    HeldOutFigures,
    JudgedChanges,
    PairedTest,
    Risk,
    TuningLoad,
    TuningReport,
)
from planner.questions.load_view import (
    coverage_words,
    days_words,
    hottest_words,
    load_chart,
    overload_cell,
    time_share,
)
from planner.report.blocks import Bullets, Cell, Code, HtmlOnly, Page, Section, Table, Text
from planner.report.words import counted, number, objective_label

_SHARES = {"peak_load": "Peak host load", "imbalance": "Deviation of host loads"}
_MOST_FLAVORS = 10


def page(report: TuningReport) -> Page:
    nova = report.tuned.nova_config
    title = "For nova.conf, on the controllers and the compute nodes" if nova else "Weights"
    advice = (
        Section("Changes", [Bullets(_changes(report.changes))]),
        Section(title, [Code([Text(line) for line in report.lines])]),
    )
    return Page(
        f"{report.name}: {report.policy}, {counted(report.trials, 'trial')}",
        Text(" ".join([finding(report), *_load_finding(report)])),
        [
            _figures(report),
            *_candidates(report),
            _load(report, report.load) if report.load else None,
            *(advice if report.improved else ()),
        ],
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
        if load := report.load:
            if not load.present or (load.candidates and load.candidates[0].overloads is None):
                return "Keep the present settings: time ran out before the load was replayed."
            if load.candidates and load.candidates[0].overloads:
                return "Keep the present settings: the best candidate overloads hosts."
            if load.ruled_out:
                keep = "Nothing that carries the load beats the present settings; keep them."
        if not report.complete:
            return "Tuning was cut short before any change proved better than the present settings."
        if not report.before.regret.high:
            return f"{keep} They have no regret in {what} on the held-out arrivals."
        if not report.trials:
            return "No other settings were tried: the time limit left no room for a trial."
        if not report.tried_a_change:
            return "No other settings were tried: the first trial is of the present ones."
        return f"{keep} The best candidate is {evidence}." if report.changes else keep
    share = report.share_removed
    ends = dict.fromkeys(f"{end:.0%}" for end in (share.low, share.high)) if share else ["some"]
    gain = f"removes {' to '.join(ends)} of the regret in {what}. It is {evidence}."
    if not report.candidates or not report.present_risk:
        return f"Tuning {gain}"
    best = report.candidates[0]
    settings = (f"{name} = {text_of(new['after']) or 'none'}" for name, new in best.changes.items())
    return " ".join([f"Setting {' and '.join(settings)} {gain}", *_risk(best, report.present_risk)])


def _load_finding(report: TuningReport) -> Iterator[str]:
    if not (report.load and (present := report.load.present)):
        return
    for best in report.load.candidates[:1]:
        if best.load and (report.improved or best.overloads):
            shares = best.load.later.running.share, present.later.running.share
            if best.overloads or any(shares):
                after, before = map(time_share, shares)
                yield f"With it hosts are overloaded {after} of the time, against {before}."
            else:
                yield "It overloads no host on the later days."
    if count := report.load.ruled_out:
        yield f"Ruled out for overloading hosts: {counted(count, 'other setting')}."


def _load(report: TuningReport, load: TuningLoad) -> Section:
    """The candidates have the numbers or the title that they have in the tables above."""
    alone = "Tuned" if report.improved else "Candidate"
    sides = {"Present": load.present}
    for rank, one in enumerate(load.candidates, 1):
        sides[f"Candidate {rank}" if report.candidates else alone] = one.load
    dropped = {"First ruled out": load.first_ruled_out} if load.first_ruled_out else {}
    sides |= {label: one.load for label, one in dropped.items()}
    known = {label: side for label, side in sides.items() if side}
    rows: list[tuple[Cell, ...]] = [
        (
            label,
            side.later.hosts,
            overload_cell(side.earlier),
            overload_cell(side.later.running),
            None if label in dropped else overload_cell(side.later.one_host_lost),
            hottest_words(side.later.running),
        )
        for label, side in known.items()
    ]
    later = load.coverage.later_days
    key = (
        "The running servers are placed again with each setting. The figures are the share of the "
        "hosts' time with more load than CPUs. "
    )
    key += f"Later is the last {days_words(later)}." if later else "No days are held out."
    notes = [f"{label}: {'; '.join(_changes(one.changes))}" for label, one in dropped.items()]
    notes += [
        f"{label}: no host is found for {counted(side.refused, 'server')}, whose load is left out"
        for label, side in known.items()
        if side.refused
    ]
    figures = "Hosts", "Earlier", "Later", "With a host lost"
    replays = {label: side.later.replay for label, side in known.items()}
    blocks = (
        Text(coverage_words(load.coverage)),
        Table(["Overloaded"], figures, rows, ["Hottest host"]),
        Bullets(notes),
        HtmlOnly(lambda: [load_chart(replays)] if replays else []),
        Text(key, "quiet"),
    )
    return Section("Measured load", blocks)


def _risk(candidate: JudgedChanges, present: Risk) -> Iterator[str]:
    now, then = present.fleet_hosts, candidate.risk.fleet_hosts
    if now and then and now != then:
        yield f"To refuse nobody it needs {counted(then, 'host')}, against {now:,} at present."
    if lost := candidate.losses_no_longer_survived:
        yield f"It no longer survives the loss of {some_of(lost)}."


def _changes(changes: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [
        f"{name}: {text_of(change['before']) or 'none'} to {text_of(change['after']) or 'none'}"
        for name, change in changes.items()
    ]


def _candidates(report: TuningReport) -> Iterator[Section]:
    """A column for the present settings, and a numbered one for each candidate."""
    candidates, present = report.candidates, report.present_risk
    if not candidates or not present:
        return
    risks = [present, *(candidate.risk for candidate in candidates)]
    columns = ["Present", *map(str, range(1, len(risks)))]
    means = report.before.means, *(candidate.means for candidate in candidates)
    newly = [candidate.losses_no_longer_survived for candidate in candidates]
    objectives = dict.fromkeys((report.objective, "soft_misses"))
    rows: list[tuple[Cell, ...]] = [
        (objective_label(name), *(round(mean[name], 2) for mean in means)) for name in objectives
    ]
    rows += [
        ("Better / worse", None, *(f"{c.test.better} / {c.test.worse}" for c in candidates)),
        ("p-value", None, *(f"{c.test.p_value:.2g}" for c in candidates)),
        ("Significance level", None, *(f"{c.test.level:.2g}" for c in candidates)),
        ("Beyond noise", None, *(_verdict(c.test) for c in candidates)),
        ("Hosts needed", *(_known(risk.fleet_hosts) for risk in risks)),
        ("Their cost", *(_known(risk.fleet_cost) for risk in risks)),
        ("Hottest host", *(risk.hottest_host for risk in risks)),
        ("Its peak load", *(f"{risk.peak_load:.1%}" for risk in risks)),
        ("Host losses not survived", *(_size(risk.losses_not_survived) for risk in risks)),
        ("Of those, survived at present", None, *map(_size, newly)),
    ]
    flavors = sum((Counter(risk.refusals) for risk in risks), Counter[str]()).most_common()
    refusals: list[list[Cell]] = [[f, *(r.refusals.get(f, 0) for r in risks)] for f, _ in flavors]
    labels = [
        "; ".join(_changes(candidate.changes))
        + (f". It no longer survives the loss of {some_of(hosts)}." if hosts else "")
        for candidate, hosts in zip(candidates, newly, strict=True)
    ]
    yield Section(
        "The best changes in training, ranked on the held-out arrivals",
        [Bullets(labels, numbered=True), Table([""], columns, rows)],
    )
    if refusals:
        table = Table(["Flavor"], columns, refusals, most=_MOST_FLAVORS)
        yield Section("Refused, by flavor", [table])


def _verdict(test: PairedTest) -> str:
    if test.passed:
        return "yes"
    return "too few to tell" if test.better and not test.worse else "no"


def _known(figure: float | None) -> Cell:
    return "unknown" if figure is None else figure


def _size(hosts: Sequence[str] | None) -> Cell:
    return _known(None if hosts is None else len(hosts))


def _figures(report: TuningReport) -> Table:
    sides = {"Present": _column(report.before, report.split)}
    if report.changes:
        sides["Tuned" if report.improved else "Candidate"] = _column(report.after, report.split)
    by_order = report.split == "order"
    title = "Mean of the held-out orders" if by_order else "Later half of the requests"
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
