"""The page of `planner tune`."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from instances.formats.result import Interval
from instances.model.names import some_of
from planner.commands.tune.cures import Cure
from planner.commands.tune.report import (
    CandidateCure,
    HeldOutFigures,
    Risk,
    TuningLoad,
    TuningReport,
)
from planner.commands.tune.summary import (
    change_words,
    finding,
    labels,
    objection_words,
    reserved_words,
)
from planner.questions.load_view import (
    days_words,
    hottest_words,
    load_chart,
    measured_load_section,
    overload_cell,
)
from planner.report.blocks import Bullets, Cell, Code, Facts, HtmlOnly, Page, Section, Table, Text
from planner.report.words import counted, objective_label, span

_MOST_FLAVORS = 10


class _Row(NamedTuple):
    """The present settings, a candidate or the optimum, which has no `figures`."""

    label: str
    risk: Risk
    figures: HeldOutFigures | None = None
    candidate: CandidateCure | None = None


def page(report: TuningReport) -> Page:
    rows = _ranked(report)
    return Page(
        f"{report.name}: {report.policy}, {counted(report.trials, 'trial')}",
        Text(finding(report), lines=14),
        [
            _ranking(report, rows),
            Facts(list(_descriptions(report))),
            Section("Refused, by flavor", [_refusals(rows)]),
            _risks(report, rows),
            _load(report, report.load) if report.load else None,
            *_steps(report),
        ],
    )


def _ranked(report: TuningReport) -> list[_Row]:
    """The optimum leads, and the present settings come before all that gain nothing."""
    if not (report.present_risk and report.optimum_risk):
        return []
    named = zip(labels(report), report.candidates, strict=True)
    rows = [_Row(label, one.risk, one.figures, one) for label, one in named]
    ahead = sum(one.test.mean_gain > 0 for one in report.candidates)
    rows.insert(ahead, _Row("Present", report.present_risk, report.before))
    is_proven = report.optimum.value == report.optimum.bound
    return [_Row("Optimum" if is_proven else "Best known", report.optimum_risk), *rows]


def _ranking(report: TuningReport, rows: list[_Row]) -> Table:
    best = report.optimum
    gap = Interval(0, abs((best.bound or 0) - (best.value or 0)))
    cells: list[tuple[Cell, ...]] = [
        (
            label,
            round(figures.means[report.objective] if figures else best.value or 0, 2),
            _rounded_span(figures.regret if figures else gap),
            round(sum(risk.refusals.values()), 2),
            _fatal(risk),
            _verdict(report, candidate),
        )
        for label, risk, figures, candidate in rows
    ]
    title = "Held-out orders" if report.split == "order" else "Later half"
    columns = objective_label(report.objective), "Regret", "Refused", "Fatal losses"
    return Table([title], columns, cells, ["Verdict"])


def _verdict(report: TuningReport, candidate: CandidateCure | None) -> Cell:
    if not candidate:
        return ""
    if candidate.objection:
        return objection_words(candidate)
    if (index := report.candidates.index(candidate)) == report.advice:
        return Text("advised", "good")
    if index == report.stock_advice:
        return Text("advised for stock Nova", "good")
    return "ahead only by noise" if index < (report.advice or 0) else "gains no more"


def _descriptions(report: TuningReport) -> Iterator[tuple[str, str]]:
    for label, candidate in zip(labels(report), report.candidates, strict=True):
        if (cure := candidate.cure).kind == "multipliers":
            disks = " (the disk weigher does nothing on Ceph)" * cure.rests_on_local_disks
            proposed = " (a proposal, which stock Nova cannot run)" * cure.is_proposal
            yield label, "; ".join(change_words(cure.changes)) + disks + proposed
        elif cure.kind == "aggregate":
            yield label, f"reserves {reserved_words(cure)}"
        elif cure.is_proposal:
            yield label, "a weigher that also reads the use of child providers, unlike stock Nova"
        else:
            yield label, "keeps room for the cloud's flavors, and runs in stock Nova"


def _refusals(rows: list[_Row]) -> Table:
    flavors = sum((Counter(row.risk.refusals) for row in rows), Counter[str]()).most_common()
    cells: list[list[Cell]] = [
        [name, *(round(row.risk.refusals.get(name, 0), 2) for row in rows)] for name, _ in flavors
    ]
    return Table(["Flavor"], [row.label for row in rows], cells, most=_MOST_FLAVORS)


def _risks(report: TuningReport, rows: list[_Row]) -> Section:
    columns = [dict(_risk_cells(report, row)) for row in rows]
    names = dict.fromkeys(name for own in sorted(columns, key=len, reverse=True) for name in own)
    cells: list[list[Cell]] = [[name, *(own.get(name) for own in columns)] for name in names]
    notes = [
        f"{row.label} no longer survives the loss of {some_of(hosts)}"
        for row in rows
        if row.candidate and (hosts := row.candidate.losses_no_longer_survived)
    ]
    key = (
        "A host's loss is fatal if one of its guests then finds no other host, at the moment when "
        "most memory is asked for."
    )
    table = Table([""], [row.label for row in rows], cells)
    return Section(
        "Risks and evidence", [table, Bullets(notes), Text(key, "quiet")] if rows else []
    )


def _risk_cells(report: TuningReport, row: _Row) -> Iterator[tuple[str, Cell]]:
    yield "Fatal losses", _fatal(row.risk)
    if row.candidate and (same := row.candidate.with_same_guests):
        yield "With the same guests", f"{same.present:,} to {same.candidate:,}"
    yield "Hottest host", row.risk.hottest_host
    yield "Its peak load", f"{row.risk.peak_load:.1%}"
    if figures := row.figures:
        yield "Deviation of loads", f"{figures.means['imbalance']:.1%}"
        yield "Soft misses", round(figures.means["soft_misses"], 2)
        yield "Host cost", round(figures.means["host_cost"], 2)
        yield "Violations", round(figures.means["violations"], 2)
        if report.split == "order":
            yield "Least regret", _rounded_span(figures.least_regret)
            yield "Most regret", _rounded_span(figures.most_regret)
    if row.candidate:
        test = row.candidate.test
        yield "Better / worse", f"{test.better} / {test.worse}"
        yield "p-value", f"{test.p_value:.2g}"
        yield "Significance level", f"{test.level:.2g}"


def _fatal(risk: Risk) -> Cell:
    return "unknown" if risk.losses_not_survived is None else len(risk.losses_not_survived)


def _rounded_span(figure: Interval) -> str:
    return span(Interval(round(figure.low, 2), round(figure.high, 2)))


def _load(report: TuningReport, load: TuningLoad) -> Section:
    sides = {"Present": load.present}
    sides |= {label: one.load for label, one in zip(labels(report), load.candidates, strict=True)}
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
    notes = [f"{label}: {'; '.join(change_words(one.changes))}" for label, one in dropped.items()]
    notes += [
        f"{label}: no host is found for {counted(side.refused, 'server')}, whose load is left out"
        for label, side in known.items()
        if side.refused
    ]
    figures = "Hosts", "Earlier", "Later", "With a host lost"
    replays = {label: side.later.replay for label, side in known.items()}
    return measured_load_section(
        load.coverage,
        Table(["Overloaded"], figures, rows, ["Hottest host"]),
        Bullets(notes),
        HtmlOnly(lambda: [load_chart(replays)] if replays else []),
        Text(key, "quiet"),
    )


def _steps(report: TuningReport) -> Iterator[Section]:
    """How to follow each advice, and what is in the folder."""
    saved = report.best_weigher if report.folder else None
    for index in dict.fromkeys((report.advice, report.stock_advice, report.without_weigher, saved)):
        if index is None:
            continue
        label, cure = labels(report)[index], report.candidates[index].cure
        if cure.kind == "weigher":
            where = Text(_weigher_steps(report, index))
            yield Section(f"{label}: what it keeps room for", [Bullets(cure.keeps_room_for), where])
            continue
        lines = Code([Text(line) for line in cure.lines] if cure.changes else [])
        place = "for nova.conf, on the controllers and the compute nodes"
        yield Section(f"{label}: {place if cure.policy.nova_config else 'the weights'}", [lines])
        if cure.aggregates:
            yield _reserving(label, cure)


def _weigher_steps(report: TuningReport, index: int) -> str:
    if not (folder := report.folder):
        return "To get its files, run this command again with --weigher DIR."
    if not (path := folder.path if index == report.best_weigher else folder.stock_path):
        return f"It is not in {folder.path}, since it does not beat the other weigher beyond noise."
    return f"Its files are in {path}, with the steps to switch it on and off. --policy replays it."


def _reserving(label: str, cure: Cure) -> Section:
    commands = Code([Text(str(c), "warning" if c.dangerous else "") for c in cure.commands])
    notes = "The marked commands change the cloud. Remove the mark to run them."
    if others := cure.other_servers:
        notes += (
            f" Servers of other flavors run on {some_of(others)} today, {sum(others.values()):,} in"
            " all. Nova leaves them there, so their room is not reserved until they go."
        )
    return Section(f"{label}: the commands", [commands, Text(notes)])
