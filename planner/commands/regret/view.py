"""The page of `planner regret`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from instances.formats.json_fields import json_fields
from instances.formats.result import Result
from instances.model.cloud import Cloud
from planner.commands.regret.comparison_view import against_the_first, comparison_section
from planner.commands.regret.finding import FORESIGHT, HOW_TO_READ, finding, grade, leaders, spread
from planner.commands.regret.fleet_view import fleet_fields, fleet_finding, fleet_section
from planner.commands.regret.report import RegretReport, Today
from planner.questions.packing.blocks import (
    MOST_CARDS,
    MOST_POINTS,
    VIOLATIONS,
    over_time,
    rejections,
    subject,
)
from planner.questions.regret.answer import PolicyReport
from planner.questions.replay import arrivals
from planner.report.blocks import (
    Block,
    Bullets,
    Cell,
    Curve,
    HostMap,
    HtmlOnly,
    IntervalChart,
    LineChart,
    Page,
    Section,
    Table,
    Text,
)
from planner.report.words import (
    counted,
    event_label,
    known_range,
    objective_figure,
    shortened,
    span,
)

# More policies than these would crowd the host maps and the charts over time.
MOST_COMPARED = 8
MOST_OVER_TIME = 5
_MOST_REFUSED = 8  # The terminal lists only the flavors that are refused most.
_TITLES = {
    "admitted": ("Admitted", "Lost"),
    "soft_misses": ("Soft misses", "Extra misses"),
    "host_cost": ("Host cost", "Extra cost"),
}
_MOST_FLAVORS = 20
_OVER_TIME = " Host cost counts every host ever used; --fleet gives the hosts that are needed."
_OF_TODAY = (
    "A safe plan has only live moves, keeps a reserve and makes no loss of a host worse. "
    "`planner moves --reclaim` lists its moves. Nothing has been moved."
)


def page(report: RegretReport) -> Page:
    """The fleet needed, where it was measured, comes first."""
    own = _without_fleet(report)
    if not (opening := fleet_finding(report.policies[0])):
        return own
    paired = comparison_section(report.comparisons, of_fleets=True)
    blocks = [fleet_section(report.policies), paired, own.finding, *own.blocks]
    records = own.records or (lambda: [dict(_fields(entry)) for entry in report.policies])
    return replace(own, finding=Text(opening), blocks=blocks, records=records)


def _without_fleet(report: RegretReport) -> Page:
    if report.today and not report.cloud.requests and not report.unreplayed:
        running = counted(len(report.cloud.servers), "running server")
        return Page(
            f"{report.cloud.name}: {running}, under the filters of {report.today.policy}",
            Text(finding(report)),
            [*_today(report.today), *(Section(t, [b]) for t, b in _details(report.policies[:1]))],
            Text(_OF_TODAY, "quiet"),
        )
    entries = sorted(report.policies, key=lambda entry: entry.rank)
    hint = report.cloud.is_timed and not all(entry.fleet_needed for entry in entries)
    panels = {lost: [e.regret[name] for e in entries] for name, (_, lost) in _TITLES.items()}
    caption = "Shorter is better. The solid part of a bar is proven, and a pale part is still open."
    rows: list[Sequence[Cell]] = [(entry.rank, entry.policy, *_scores(entry)) for entry in entries]
    return Page(
        subject(report.cloud),
        Text(finding(report)),
        [
            Text(leaders(report) or ""),
            Text(against_the_first(report.comparisons)),
            HtmlOnly(lambda: [IntervalChart([e.policy for e in entries], panels, caption)]),
            Table(["#", "Policy"], [title for pair in _TITLES.values() for title in pair], rows),
            comparison_section(report.comparisons, of_fleets=False),
            HtmlOnly(lambda: _pictures(report)),
            *(Section(title, [table]) for title, table in _details(entries)),
            _beside_requests(report.today, report) if report.today else None,
        ],
        Text(f"{HOW_TO_READ} {FORESIGHT}{_OVER_TIME * hint}", "quiet"),
        records=lambda: [dict(_fields(entry)) for entry in entries],
    )


def _beside_requests(today: Today, report: RegretReport) -> Section:
    shown = {caveat.text for caveat in report.caveats}
    own = [caveat.text for caveat in today.caveats if not caveat.aside and caveat.text not in shown]
    blocks = [Text(grade(today)), *_today(today), Bullets(own, _MOST_FLAVORS)]
    return Section("The running servers, without the requests", blocks)


def _today(today: Today) -> Iterator[Block]:
    plans = {"Safe plan": today.least, "No spare or reserve": today.least_without_spare}
    rows: list[Sequence[Cell]] = [("Today", today.hosts, today.host_cost, None, None)]
    rows += [(n, p.hosts, p.host_cost.value, p.host_cost.bound, p.moves) for n, p in plans.items()]
    yield Table(["Placement"], ["Hosts", "Host cost", "Bound", "Moves"], rows)
    changed = [entry for entry in today.headroom if entry.now != entry.repacked]
    changed.sort(key=lambda entry: -(entry.repacked.low + 1) / (entry.now.low + 1))
    rows = [
        (entry.flavor, known_range(entry.now), known_range(entry.repacked)) for entry in changed
    ]
    table = Table(["Flavor"], ["Now", "Repacked"], rows, most=_MOST_FLAVORS)
    yield Section("Headroom that repacking changes, with every host left on", [table])


def _scores(entry: PolicyReport) -> Iterator[str]:
    for name in _TITLES:
        yield objective_figure(name, entry.outcome.objectives[name].value)
        yield span(entry.regret[name])


def _details(entries: Sequence[PolicyReport]) -> Iterator[tuple[str, Table]]:
    rows: list[Sequence[Cell]] = [
        (label, len(result.rejected), result.peak_hosts)
        for label, result in _beside_optima(entries)
        if result.peak_hosts is not None
    ]
    yield "Rejections and peak hosts", Table(["Policy"], ["Rejected", "Peak hosts"], rows)
    rows = [
        (e.policy, e.first_rejection, e.placed_prefix, span(e.longest_prefix))
        for e in entries
        if e.first_rejection is not None
    ]
    figures = ["Placed before it", "Longest prefix that fits"]
    yield "First rejection", Table(["Policy", "Request"], figures, rows)
    rows = [
        (entry.policy, s.kind, f"{s.stranded:,} of {s.free:,}", ", ".join(s.blockers[:2]))
        for entry in entries
        for s in entry.stranded
        if s.stranded
    ]
    notes = ["Largest blockers" if any(row[3] for row in rows) else ""]
    title = "Stranded: free at the end, but usable by no flavor in demand"
    yield title, Table(["Policy", "Resource"], ["Stranded"], rows, notes)
    yield "Refused, by flavor", _refusals(entries)
    yield _shuffles(entries)
    rows = [
        (entry.policy, event_label(name), count)
        for entry in entries
        for name, count in entry.outcome.counts.items()
        if count
    ]
    yield "During the replay", Table(["Policy", "Event"], ["Times"], rows)
    rows = [
        (entry.policy, len(found), f"{found[0].request or 'the result'}: {found[0].reason}")
        for entry in entries
        if (found := entry.outcome.violations)
    ]
    yield VIOLATIONS, Table(["Policy"], ["Count"], rows, ["The first"])


def _refusals(entries: Sequence[PolicyReport]) -> Table:
    asked = {found.flavor: found.requests for entry in entries for found in entry.refusals}
    columns = [{found.flavor: found.refused for found in e.refusals} for e in entries]
    sharing = {id(entry.optimum): entry for entry in entries}.values()
    columns += [{found.flavor: found.optimum_refused for found in e.refusals} for e in sharing]
    flavors = sorted(asked, key=lambda name: -sum(column.get(name, 0) for column in columns))
    rows: list[Sequence[Cell]]
    rows = [(name, asked[name], *(column.get(name, 0) for column in columns)) for name in flavors]
    titles = [shortened(label, 32) for label, _ in _beside_optima(entries)]
    return Table(["Flavor"], ["Requests", *titles], rows, most=_MOST_REFUSED)


def _shuffles(entries: Sequence[PolicyReport]) -> tuple[str, Table]:
    rows, count = [], 0
    for entry in entries:
        if shuffles := entry.shuffles:
            count = shuffles.count
            low, high = (spread(shuffles.admitted_regret[end]) for end in ("low", "high"))
            admitted, cost = (spread(shuffles.objectives[n]) for n in ("admitted", "host_cost"))
            lost = low if low == high else f"at least {low}, at most {high}"
            rows.append((entry.policy, admitted, lost, cost))
    title = f"In {counted(count, 'other arrival order')}: median (least to most)"
    return title, Table(["Policy"], ["Admitted", "Lost", "Host cost"], rows)


def _beside_optima(entries: Sequence[PolicyReport]) -> list[tuple[str, Result]]:
    """Each outcome and then each optimum, labelled. Equal filters share an optimum."""
    firsts: dict[int, PolicyReport] = {}
    for entry in entries:
        firsts.setdefault(id(entry.optimum), entry)
    results = [(entry.policy, entry.outcome) for entry in entries]
    for entry in firsts.values():
        best = "optimum" if entry.optimum.status == "optimal" else "best found"
        results.append((f"{best} for {entry.policy}" if len(firsts) > 1 else best, entry.optimum))
    return results


def _pictures(report: RegretReport) -> Iterator[Section]:
    def cut(most: int) -> Text:
        said = f"Only the first {most} policies are drawn."
        return Text(said if len(report.policies) > most else "", "quiet")

    cloud, compared = report.cloud, report.policies[:MOST_COMPARED]
    if charts := list(over_time(cloud, _beside_optima(report.policies[:MOST_OVER_TIME]))):
        yield Section("Over time", [*charts, cut(MOST_OVER_TIME)])
    maps: list[Section] = []
    for entry in compared:
        best = "optimum" if entry.optimum.status == "optimal" else "best packing found"
        packings = (entry.policy, entry.outcome), (best, entry.optimum)
        rejected = [rejections(cloud, entry.outcome)]
        blocks = (
            HostMap(cloud, packings, MOST_CARDS // len(compared)),
            Section(f"What {entry.policy} rejected", rejected, folded=True),
        )
        maps.append(Section(f"{entry.policy} beside the {best}", blocks, folded=bool(maps)))
    yield Section("Hosts and cells", [*maps, cut(MOST_COMPARED)])
    if not charts and any(entry.first_rejection is not None for entry in compared):
        curves = [Curve(entry.policy, *_losses(cloud, entry.outcome)) for entry in compared]
        caption = "The requests that each policy has not admitted. Equal curves hide each other."
        chart = LineChart(curves, "Arrivals", "Not admitted", caption, steps=True)
        yield Section("As requests arrive", [chart])


def _losses(cloud: Cloud, outcome: Result) -> tuple[list[int], list[int]]:
    """How many arrivals up to this one were not admitted."""
    lost = {entry.request for entry in outcome.rejected} | {v.request for v in outcome.violations}
    totals = [0, *accumulate(int(request.name in lost) for request in arrivals(cloud))]
    points = [*range(0, len(totals) - 1, 1 + len(totals) // MOST_POINTS), len(totals) - 1]
    return points, [totals[point] for point in points]


def _fields(entry: PolicyReport) -> Iterator[tuple[str, str | float | None]]:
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
    yield from ((f"refused:{found.flavor}", found.refused) for found in entry.refusals)
    yield from outcome.counts.items()
    if shuffles := entry.shuffles:
        yield "shuffles", shuffles.count
        regrets = {f"admitted_regret_{end}": s for end, s in shuffles.admitted_regret.items()}
        for name, figures in {**shuffles.objectives, **regrets}.items():
            for statistic, figure in json_fields(figures).items():
                yield f"shuffled_{name}_{statistic}", figure
        for name, estimate in shuffles.means.items():
            for part in ("mean", "low", "high"):
                yield f"shuffled_{name}_{part}", getattr(estimate, part)
        for run in shuffles.runs:
            yield from ((f"shuffle_{run.shuffle}_{name}", n) for name, n in run.objectives.items())
    if entry.fleet_needed:
        yield from fleet_fields(entry.fleet_needed)
