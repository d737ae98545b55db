"""The page of `planner moves`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from instances.formats.result import Objective
from instances.model.ha import Quorum, is_cluster
from instances.model.names import some_of
from instances.model.units import size
from planner.commands.moves.most_guests import RoomPoint
from planner.commands.moves.relief_view import hot_hosts_section, relief_finding
from planner.commands.moves.report import MovesReport
from planner.commands.moves.savings import saving_facts, savings, savings_finding
from planner.commands.moves.wave_view import wave_blocks
from planner.questions.load_view import ceiling_words, load_section
from planner.questions.views import (
    before_and_after,
    grouped,
    harm_words,
    moves_words,
    stopped_guest_words,
)
from planner.report.blocks import (
    Bullets,
    Cell,
    Curve,
    Facts,
    HtmlOnly,
    LineChart,
    Page,
    Record,
    Section,
    Table,
    Text,
)
from planner.report.words import counted, objective_figure, objective_label

MOST_ROWS = 20


def page(report: MovesReport) -> Page:
    plan, known = report.plan, [(n, o) for n, o in report.objectives.items() if o.value is not None]
    rows = [
        (objective_label(name), *(objective_figure(name, n) for n in (entry.value, entry.bound)))
        for name, entry in known
    ]
    headline = finding(report)
    if harm := list(harm_words(report.pools)):
        headline = Text(" ".join((headline.text, *harm)), "warning")
    landing = dict.fromkeys(placement.host for placement in plan.placements)
    facts = {"New guests fit on": some_of(landing, 6), "Emptied": some_of(plan.emptied, 12)}
    facts["Load"] = ceiling_words(report.load.ceilings) if report.load else ""
    moves = _moves(report)
    return Page(
        f"{report.cloud.name}: {report.question}, under the filters of {report.policy}",
        replace(headline, text=" ".join((headline.text, *_conditions(report))), lines=12),
        [
            Table(["Objective"], ["Value", "Bound"], rows),
            Facts(
                [(label, text) for label, text in (*facts.items(), *saving_facts(report)) if text]
            ),
            None if report.waves else _staying(report.staying),
            hot_hosts_section(report),
            before_and_after(report.pools, report.terms.horizon),
            load_section(report.load),
            savings(report),
            _room_curve(report.room_curve),
            *wave_blocks(report),
            Section("The moves, in order", [moves]),
        ],
        Text("This is a score, not a runbook. Nothing has been moved." * bool(plan.moves), "quiet"),
        records=lambda: list(_records(report, moves)),
    )


def _conditions(report: MovesReport) -> Iterator[str]:
    """What else must be done, or not be done, for the plan to be safe."""
    cloud, plan = report.cloud, report.plan
    yield from stopped_guest_words([(move.server, move.target) for move in plan.stopped_guests])
    voting = sum(cloud.host_named[name].up for name in plan.emptied)
    if voting and is_cluster(cloud) and (lack := Quorum.of(cloud).lack(voting)):
        yield f"The emptied nodes must stay on while they are in the cluster, or there is {lack}."
    if plan.wave_size and is_cluster(cloud):
        most = Quorum.of(cloud).spare_nodes
        if 0 < most < plan.wave_size:
            yield f"The quorum allows only {counted(most, 'node')} to be off at once."


def _staying(reasons: Mapping[str, str]) -> Section | None:
    """A lone guest is named in the headline. Each reason is worded for one guest."""
    names = grouped((reason, name) for name, reason in reasons.items())
    items = [
        f"{'each of ' * (len(guests) > 1)}{some_of(guests, 12)}: {reason}"
        for reason, guests in names.items()
    ]
    bullets = Bullets(items, MOST_ROWS)
    return Section("Guests that cannot leave", [bullets]) if len(reasons) > 1 else None


def _records(report: MovesReport, moves: Table) -> Iterator[Record]:
    projects = {server.name: server.project for server in report.cloud.servers}
    for move, row in zip(report.moves, moves.rows, strict=True):
        more = {"Project": projects[move.server], "Downtime because": move.downtime_reason}
        yield dict(zip(moves.titles, row, strict=True)) | more  # type: ignore[misc]
    for move in report.plan.stopped_guests:
        yield {"Server": move.server, "From": move.source, "To": move.target, "Note": "stopped"}


def finding(report: MovesReport) -> Text:
    if report.reclaim and report.curve:
        return savings_finding(report, report.reclaim)
    if "hot_hosts" in report.objectives:
        return relief_finding(report)
    if guests := report.objectives.get("guests"):
        return _most_guests_finding(report, guests)
    if report.waves or (report.moves and not report.reclaim):
        return _plan_finding(report)
    if report.reclaim:
        return Text(f"Not decided: {report.reason}.", "warning")
    stuck = len(report.staying)
    reason = f"{stuck:,} guests cannot leave" if stuck > 1 else report.reason
    if report.status == "impossible":
        return Text(f"It cannot be done: {reason}.", "bad")
    if not report.has_plan:
        least = _least(report, next(iter(report.objectives)))
        return Text(f"Not decided: {reason}{least}.", "warning")
    return Text(f"No {'running ' * bool(report.plan.stopped_guests)}server needs to move.", "good")


def _most_guests_finding(report: MovesReport, guests: Objective) -> Text:
    moves = moves_words(len(report.moves), sum(move.downtime for move in report.moves))
    said = f"With {moves}, there is room for {counted(len(report.plan.placements), 'guest')}."
    if guests.bound == guests.value:
        return Text(f"{said} No plan within the moves allowed makes room for more.", "good")
    most = "" if guests.bound is None else f" (at most {guests.bound:,})"
    return Text(f"{said} That is not proven to be the most{most}.", "warning")


def _room_curve(curve: Sequence[RoomPoint]) -> Section | None:
    if len(curve) < 2:
        return None
    line = Curve("New guests", [p.moves for p in curve], [p.guests for p in curve])
    caption = "Each step is a plan that was found. To see its moves, give its guests as --count."
    chart = LineChart([line], "Moves allowed", "New guests", caption, steps=True)
    table = Table([], ["Moves", "New guests"], [(p.moves, p.guests) for p in curve])
    return Section("Room against moves allowed", [HtmlOnly(lambda: [chart]), table])


def _plan_finding(report: MovesReport) -> Text:
    stopped = sum(len(wave.stopped) for wave in report.waves)
    said = counted(len(report.moves), "move")
    if downtime := sum(move.downtime for move in report.moves):
        said += f", {downtime:,} with downtime"
    if report.waves:
        stops = counted(stopped, "guest") if stopped else "no guest"
        stops += " that stays on its host" * (downtime > 0 == stopped)
        said = f"{counted(len(report.waves), 'wave')} and {said}, and stops {stops}"
    if report.status == "optimal":
        return Text(f"It takes {said}. No plan does better.", "warning" if stopped else "good")
    open_ = (name for name, entry in report.objectives.items() if entry.bound != entry.value)
    least = _least(report, next(open_, "moves"))
    return Text(f"It takes {said}. That is not proven best{least}.", "warning")


def _least(report: MovesReport, name: str) -> str:
    bound = report.objectives[name].bound
    said = f" ({objective_label(name).lower()}: at least {objective_figure(name, bound)})"
    return "" if bound is None else said


def _moves(report: MovesReport) -> Table:
    flavors = {server.name: server.demand.flavor for server in report.cloud.servers}
    wave_of = {turn + 1: n for n, wave in enumerate(report.waves) for turn in wave.moves}
    last = {(move.server, wave_of.get(turn)): turn for turn, move in enumerate(report.moves, 1)}
    rows: list[Sequence[Cell]] = []
    for turn, move in enumerate(report.moves, 1):
        parked = last[move.server, wave_of.get(turn)] != turn
        notes = [f"downtime ({move.downtime_reason})"] * move.downtime + ["parked"] * parked
        notes += [f"wave {wave_of[turn] + 1:,}"] if report.waves else []
        memory = size(flavors[move.server].ram)
        rows.append((turn, move.server, move.source, move.target, memory, ", ".join(notes)))
    return Table(["#", "Server", "From", "To"], ["Memory"], rows, ["Note"], MOST_ROWS)
