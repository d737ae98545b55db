"""The page of `planner report`: the summary first, and then each pool."""

from collections.abc import Iterator, Sequence

from instances.formats.doubt import Range
from instances.model.names import some_of
from instances.model.units import amount, resource_label
from planner.commands.report.advice_view import ratio_sections, rightsizing_section
from planner.commands.report.figures import KINDS, figures
from planner.commands.report.report import (
    AuditError,
    CloudReport,
    FigureChange,
    FlavorRoom,
    PoolReport,
    PoolResource,
    Survival,
)
from planner.commands.report.saved import saved
from planner.commands.report.summary import has_costs, headline, money, summary
from planner.questions.effects import PoolEffect
from planner.questions.growth import RunOut
from planner.questions.load_view import load_section
from planner.questions.views import before_and_after, forecast_section, pool_labels, run_out_text
from planner.report.blocks import (
    Block,
    Bullets,
    Cell,
    Curve,
    Facts,
    HtmlOnly,
    LineChart,
    Page,
    Section,
    ShareChart,
    Table,
    Text,
)
from planner.report.words import counted, known_range, number

MOST_ROWS = 5
MOST_CHANGES = 20
MOST_BARS = 24
_LABELS = {"VCPU": "vCPUs", "PCPU": "Pinned CPUs"}
_READING = (
    "A pool is a set of hosts that can take each other's guests. N+1 means that the guests of any "
    "one lost host restart on the others; the number after a no counts the hosts for which they "
    "do not. Usable is what new guests can take, if each host is filled with the flavor that takes "
    "the most of that resource. The pools' own sections describe the cloud as it runs today. "
    "Nothing has been moved."
)


def page(report: CloudReport) -> Page:
    changed = (p for p in report.pools if report.reclaim and report.reclaim.hosts)
    effects = [PoolEffect(p.name, p.before, p.after) for p in changed if p.before and p.after]
    late = Section("Out of time", [Bullets(list(report.unfinished.values()))], "bad")
    return Page(
        f"{report.name} on {report.date}, under {report.policy}",
        headline(report),
        [
            summary(report),
            late,
            Section("Pools", [_overview(report)]),
            before_and_after(effects, report.horizon),
            forecast_section([p.growth for p in report.pools if p.growth], _use_of_growth(report)),
            load_section(report.load),
            *ratio_sections(report),
            rightsizing_section(report),
            _changes(report),
            HtmlOnly(lambda: _charts(report)),
            *(_pool(report, pool) for pool in report.pools),
            HtmlOnly(lambda: [_moves(report)]),
            Section("Audit errors outside the pools", [_errors(report.errors)], "bad"),
        ],
        Text(_READING, "quiet"),
        records=lambda: [key._asdict() | {"value": n} for key, n in figures(saved(report)).items()],
    )


def _use_of_growth(report: CloudReport) -> str:
    if not (plan := report.reclaim) or plan.reserve is None:
        return ""
    if plan.months:
        return "The plan keeps room for the high end."
    return "The plan keeps only its reserve; --months N keeps room for the high end."


def _pool_labels(report: CloudReport) -> dict[str, str]:
    """A pool's own section keeps its full name, which `--keep` takes."""
    changed = (c.pool for c in report.since.changes if c.pool) if report.since else ()
    return pool_labels([*(pool.name for pool in report.pools), *changed])


def _overview(report: CloudReport) -> Table:
    rows, labels = [], _pool_labels(report)
    for pool in report.pools:
        row: dict[str, Cell] = {"Hosts": pool.hosts, "Servers": pool.servers}
        row["Switch off"] = len(pool.switch_off) if report.reclaim else None
        if has_costs(report):
            row |= {"Cost": pool.cost, "Saving": pool.cost_freed if report.reclaim else None}
        row["N+1 today"] = _verdict(pool.survival)
        row["N+1 after"] = _verdict(pool.survival_after) if report.reclaim else None
        rows.append((labels[pool.name], *row.values()))
    return Table(["Pool"], list(row), rows)


def _moves(report: CloudReport) -> Section:
    moves = report.reclaim.moves if report.reclaim else ()
    why = ["Downtime because"] * any(move.downtime for move in moves)
    rows = [
        (n, m.server, m.project, m.source, m.target, m.downtime_reason)[: 5 + len(why)]
        for n, m in enumerate(moves, 1)
    ]
    table = Table(["#", "Server", "Project", "From", "To"], [], rows, why)
    return Section(f"The plan's {counted(len(moves), 'move')}, in order", [table], folded=True)


def _verdict(survival: Survival) -> Text:
    if survival.losses:
        return Text(f"no ({len(survival.losses):,}{'+' * bool(survival.undecided)})", "bad")
    return Text("yes", "good") if survival.survives else Text("unknown", "warning")


def _charts(report: CloudReport) -> Iterator[Block]:
    if report.reclaim and len(curve := report.reclaim.curve) > 1:
        unit = report.cost_unit or ("Cost" if has_costs(report) else "Hosts")
        moves, saved = [0, *(p.moves for p in curve)], [0, *(p.cost_freed for p in curve)]
        line = Curve(f"{unit} saved", moves, saved)
        caption = "Each step is a plan that was found. Fewer moves win a part of the saving."
        chart = LineChart([line], "Moves", line.label, caption, steps=True)
        yield Section("What moving servers saves", [chart])
    shown = [(pool, r) for pool in report.pools for r in pool.resources if _may_bind(r)][:MOST_BARS]
    shares: dict[str, Sequence[float]] = {
        "In use": [r.capacity - r.free for _, r in shown],
        "Free and usable": [r.usable.low for _, r in shown],
        "Free, but of no use to any flavor": [r.free - (r.usable.high or 0) for _, r in shown],
        "Free, use unknown": [(r.usable.high or 0) - r.usable.low for _, r in shown],
    }
    short = _pool_labels(report)
    labels = [
        f"{short[pool.name]}: " * (len(report.pools) > 1) + _label(r.name) for pool, r in shown
    ]
    caption = "Shares of the capacity in service. A pool is full when one of its resources is."
    if shown:
        yield Section("Free against usable capacity", [ShareChart(labels, shares, caption)])


def _may_bind(resource: PoolResource) -> bool:
    """Where roots are on volumes, local disks stand mostly empty, and that is no waste."""
    return resource.name != "DISK_GB" or 2 * resource.free < resource.capacity


def _pool(report: CloudReport, pool: PoolReport) -> Section:
    saving = f", for {money(report, pool.cost_freed)}" * has_costs(report)
    subject = "At the high end of its growth, it" if pool.growth else "It"
    facts = {
        "Switch off": f"{some_of(pool.switch_off, 12)}{saving}." if pool.switch_off else "",
        "Host loss": _survival(pool),
        "Growth": _growth(pool.runs_out, subject) if pool.runs_out else "",
    }
    losses = [
        (x.host, x.guests, x.scheduler, known_range(Range(x.bound, x.best)))
        for x in pool.survival.losses
    ]
    room = [(f.name, known_range(f.scheduler), known_range(f.best)) for f in pool.flavors]
    headroom = Table(["Flavor"], ["The scheduler places", "Fit at best"], room)
    columns = "Guests", "Left without a home", "At best"
    blocks = (
        Table(["Resource"], ["Capacity", "Free", "Usable"], list(map(_amounts, pool.resources))),
        Facts([(label, text) for label, text in facts.items() if text]),
        Bullets([f"{f.name} cannot boot. {_remedy(f)}" for f in pool.blocked], 2 * MOST_ROWS),
        Table(["Lost host"], columns, losses, most=MOST_ROWS),
        _errors(pool.errors),
        HtmlOnly(lambda: [Section("Room for each flavor", [headroom], folded=True)]),
    )
    idle = f" ({pool.out_of_service:,} out of service)" * bool(pool.out_of_service)
    sizes = f"{counted(pool.hosts, 'host')}{idle}, {counted(pool.servers, 'server')}"
    return Section(
        f"Pool {pool.name}: {sizes}" if len(report.pools) > 1 else f"One pool: {sizes}", blocks
    )


def _label(resource: str) -> str:
    return _LABELS.get(resource) or resource_label(resource).removeprefix("CUSTOM_")


def _amounts(resource: PoolResource) -> Sequence[Cell]:
    counts = resource.capacity, resource.free, int(resource.usable.low)
    capacity, free, usable = (amount(resource.name, count) for count in counts)
    if not resource.usable.is_exact:
        usable = f"at least {usable}" if resource.usable.low else "unknown"
    return _label(resource.name), capacity, free, usable


def _survival(pool: PoolReport) -> str:
    lost, undecided = len(pool.survival.losses), pool.survival.undecided
    said = [f"Not survived for {lost:,} of {counted(pool.hosts, 'host')}."] * bool(lost)
    said += [f"Not decided for {counted(undecided, 'host')}."] * bool(undecided)
    return " ".join(said) or "The loss of any one host is survived."


def _growth(out: RunOut, subject: str) -> str:
    if out.scheduler is None:
        return f"{subject} lasts all {counted(out.months, 'month')}."
    return run_out_text(subject, "the scheduler", out).text


def _remedy(flavor: FlavorRoom) -> str:
    if not (remedy := flavor.remedy) or (remedy.status == "unknown" and not remedy.moves):
        return "No moves were found or ruled out."
    if remedy.status == "impossible":
        return "No moves would make room for it."
    moves = (f"{m.server} to {m.target}{' (downtime)' * m.downtime}" for m in remedy.moves)
    proof = "" if remedy.status == "optimal" else f" (at least {number(remedy.bound or 0)} must)"
    if remedy.status == "unknown":
        proof = " (on the facts given)"
    return f"It fits if {counted(len(remedy.moves), 'server')} moved{proof}: {some_of(moves, 4)}."


def _errors(errors: Sequence[AuditError]) -> Bullets:
    return Bullets([f"Audit error, {error.code}: {error.message}" for error in errors], MOST_ROWS)


def _changes(report: CloudReport) -> Section | None:
    if not report.since:
        return None
    # Where the cloud is one pool, that pool's totals would repeat the cloud's.
    totals = {(c.figure, c.before, c.now) for c in report.since.changes if not c.pool}
    changes = [
        c
        for c in report.since.changes
        if not (c.pool and len(report.pools) == 1 and (c.figure, c.before, c.now) in totals)
    ]
    labels = _pool_labels(report)
    rows = [_change(c, labels[c.pool] if c.pool else "all") for c in sorted(changes, key=_detail)]
    table = Table(["Pool", "Figure"], ["Before", "Now"], rows, most=MOST_CHANGES)
    return Section(f"Since {report.since.date}", [table if rows else Text("No figure changed.")])


def _detail(change: FigureChange) -> int:
    """Totals come first, then what has run out or come back, and the room for a flavor last."""
    if change.subject and change.before and change.now:
        return 3 if change.figure == "headroom" else 2
    return bool(change.pool)


def _change(change: FigureChange, pool: str) -> Sequence[Cell]:
    kind, subject = KINDS[change.figure], change.subject or ""
    values: list[Cell] = [change.before, change.now]
    if kind.subject == "resource":
        values = [n if n is None else amount(subject, int(n)) for n in (change.before, change.now)]
        return pool, f"{_label(subject)}, {kind.title.lower()}", *values
    return pool, f"{kind.title} {subject}".strip(), *values
