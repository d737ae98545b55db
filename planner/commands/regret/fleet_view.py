"""The fleet needed, in words, tables and CSV fields."""

from collections.abc import Iterator, Sequence
from math import floor, log10

from instances.formats.caveats import doubt_of
from instances.formats.doubt import Doubt, Figure
from instances.formats.fleet import FEWEST_ORDERS, FleetNeeded, PoolFleet
from instances.formats.result import Interval
from instances.model.names import some_of
from planner.commands.regret.fleet_charts import refusal_charts
from planner.questions.regret.answer import PolicyReport
from planner.report.blocks import Block, Cell, HtmlOnly, IntervalChart, Section, Table, Text
from planner.report.words import counted, number, shortened

_MOST_POOL_ROWS = 15
_MOST_FLAVORS = 2
_READING = (
    "Hosts are taken away, or cloned, in seeded orders while each pool keeps its own service. No "
    "running server is refused. The optimum gets the same orders; a range runs from its proven "
    "bound to the best packing found. No fleet keeps a spare host. Another mix of hosts may need "
    "less: `planner buy` and `planner moves --reclaim` choose one."
)


def fleet_finding(entry: PolicyReport) -> str:
    """It is empty unless a fleet was measured for some demand."""
    fleet = entry.fleet_needed
    if not fleet or not fleet.pools:
        return ""
    unit = f" {fleet.cost_unit}" if fleet.cost_unit else ""
    today, goal = _service(entry.policy, fleet)
    if fleet.hosts is None or fleet.cost is None:
        stuck = [pool.first_refused for pool in fleet.pools if pool.hosts is None]
        refused = f": it still fails a guest of {stuck[0]}" if stuck else ""
        own = f"Cloning hosts did not let {entry.policy} {goal}{refused}."
    else:
        varying = f" ({ends} over the orders)" if (ends := _ends(fleet, "hosts")) else ""
        needs = counted(fleet.hosts, "host") + varying
        price = f"{number(fleet.cost)}{unit}"
        own = f"To {goal}, {entry.policy} needs {needs}, at a cost of {price}."
    if fleet.best_hosts is None:
        best = "No packing was found that does so."
    elif Figure.BEST in (doubt := doubt_of(fleet.caveats)):
        best = f"The best packing found uses {fleet.best_hosts:,}, but may break a missing rule."
    else:
        hosts = _between(fleet.bound_hosts, fleet.best_hosts, doubt)
        best = (
            f"The optimum needs {hosts}, at {_between(fleet.bound_cost, fleet.best_cost, doubt)}."
        )
    mix = (
        f"These fleets keep each pool's mix of the {counted(fleet.owned_hosts, 'host')} in service."
    )
    first = dict.fromkeys(pool.first_refused for pool in fleet.pools if pool.first_refused)
    going = f"With fewer hosts, {some_of(first)} would be refused first." if first else ""
    return " ".join(filter(None, (today, own, best, mix, going if fleet.hosts else "")))


def _service(first_policy: str, fleet: FleetNeeded) -> tuple[str, str]:
    """A sentence on today's service if that sets the level, and what the fleets must do."""
    less = f", less {counted(fleet.left_out, 'guest')} that no host can take" * bool(fleet.left_out)
    service = fleet.service or 0
    if service == 1 and not any(pool.refusals for pool in fleet.pools):
        return "", f"serve the demand{less}"
    served = f"{_percent(service)} of the requests by {fleet.measure}{less}"
    if not fleet.is_todays_service:
        return "", f"serve {served}"
    return f"On today's fleet, {first_policy} serves {served}.", "serve as much"


def fleet_section(entries: Sequence[PolicyReport]) -> Section | None:
    fleets = [
        (e.policy, e.fleet_needed) for e in entries if e.fleet_needed and e.fleet_needed.pools
    ]
    if not fleets:
        return None
    as_given = list(fleets)
    fleets.sort(key=lambda p: (p[1].left_out, p[1].hosts is None, p[1].cost, p[1].hosts))
    figures = ["Hosts", "Cost", "Optimum's hosts", "Optimum's cost"]
    rows = [_row(name, fleet) for name, fleet in fleets]
    if any(fleet.left_out for _, fleet in fleets):
        figures.append("Guests left out")
        rows = [[*row, fleet.left_out] for row, (_, fleet) in zip(rows, fleets, strict=True)]
    blocks: list[Block] = [
        Table(["Policy"], figures, rows),
        HtmlOnly(lambda: _chart(fleets)),
        Section("By pool", [_pools(fleets)]),
        HtmlOnly(lambda: refusal_charts(as_given)),
        Text(_READING, "quiet"),
    ]
    orders = len(fleets[0][1].runs)
    ends = " (least to most)" * (orders >= FEWEST_ORDERS)
    return Section(f"Fleet needed: the median{ends} of {counted(orders, 'order')} of hosts", blocks)


def fleet_fields(fleet: FleetNeeded) -> Iterator[tuple[str, float | None]]:
    yield "fleet_service", fleet.service
    for name, spread in fleet.spread.items():
        yield f"fleet_{name}", spread["median"]
        yield from ((f"fleet_{name}_{end}", spread[end]) for end in ("least", "most"))
    for turn, run in enumerate(fleet.runs, 1):
        yield from ((f"fleet_{turn}_hosts", run.hosts), (f"fleet_{turn}_cost", run.cost))


def _row(policy: str, fleet: FleetNeeded) -> list[Cell]:
    """A proven optimum has its spread too, or a policy's best order would seem to beat it."""
    doubt = doubt_of(fleet.caveats)
    hosts = _between(fleet.bound_hosts, fleet.best_hosts, doubt)
    cost = _between(fleet.bound_cost, fleet.best_cost, doubt)
    if not doubt and all(run.best_hosts == run.bound_hosts for run in fleet.runs):
        hosts = _with_spread(fleet, "best_hosts")
    return [shortened(policy, 32), _with_spread(fleet, "hosts"), _figure(fleet.cost), hosts, cost]


def _pools(fleets: Sequence[tuple[str, FleetNeeded]]) -> Table:
    rows: list[Sequence[Cell]] = [
        (
            pool.name,
            shortened(name, 32),
            _percent(pool.service),
            pool.owned_hosts,
            _figure(pool.hosts),
            _between(pool.bound_hosts, pool.best_hosts, doubt_of(fleet.caveats)),
            pool.first_refused,
            _refusals(pool),
        )
        for name, fleet in fleets
        for pool in fleet.pools
    ]
    pools = list(dict.fromkeys(row[0] for row in rows))
    rows.sort(key=lambda row: pools.index(row[0]))
    figures = ["Service", "Has", "Needs", "Optimum"]
    notes = ["Refused first", "Refused on that fleet"]
    if not any(row[-1] for row in rows):
        notes, rows = notes[:-1], [row[:-1] for row in rows]
    return Table(["Pool", "Policy"], figures, rows, notes, _MOST_POOL_ROWS)


def _refusals(pool: PoolFleet) -> str:
    return some_of([f"{n:,} of {flavor}" for flavor, n in pool.refusals.items()], _MOST_FLAVORS)


def _percent(service: float) -> str:
    """It has two digits of the share that is refused, so only no refusal reads as 100%."""
    if service == 1:
        return "100%"
    return f"{number(round(100 * service, max(1, -1 - floor(log10(1 - service)))))}%"


def _chart(fleets: Sequence[tuple[str, FleetNeeded]]) -> Iterator[IntervalChart]:
    """With a fact missing, the replay may be wrong either way, so no excess is proven."""
    labels, hosts, costs = [], [], []
    for name, fleet in fleets:
        if fleet.hosts is not None and fleet.cost is not None:
            sure = not doubt_of(fleet.caveats)
            labels.append(name)
            hosts.append(_excess(fleet.hosts, fleet.best_hosts, fleet.bound_hosts, sure))
            costs.append(_excess(fleet.cost, fleet.best_cost, fleet.bound_cost, sure))
    if labels:
        caption = "Beyond the optimum. The solid part of a bar is proven, and a pale part is open."
        if len(labels) < len(fleets):
            caption += " A policy that never gives the service has no bar."
        yield IntervalChart(labels, {"Extra hosts": hosts, "Extra cost of hosts": costs}, caption)


def _excess(own: float, best: float | None, bound: float | None, sure: bool) -> Interval:
    return Interval(own - best if sure and best is not None else 0, own - (bound or 0))


def _with_spread(fleet: FleetNeeded, name: str) -> str:
    median, ends = _figure(fleet.spread[name]["median"]), _ends(fleet, name)
    return f"{median} ({ends})" if ends else median


def _ends(fleet: FleetNeeded, name: str) -> str:
    """The least and the most over the orders, if these differ and there are enough orders."""
    least, _, most = map(_figure, fleet.spread[name].values())
    return f"{least} to {most}" if least != most and len(fleet.runs) >= FEWEST_ORDERS else ""


def _between(bound: float | None, found: float | None, doubt: Doubt) -> str:
    """What the optimum needs. A packing that a missing rule may forbid sets no upper end."""
    if found is None or Figure.BEST in doubt:
        return f"at least {_figure(bound)}" if bound else "unknown"
    return number(found) if bound == found else f"{_figure(bound)} to {number(found)}"


def _figure(value: float | None) -> str:
    return "never" if value is None else number(value)
