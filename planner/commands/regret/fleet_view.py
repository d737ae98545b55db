"""The fleet needed, in words, tables and CSV fields."""

from collections.abc import Iterator, Sequence

from instances import Interval
from planner.commands.regret.report import PolicyReport
from planner.report.blocks import Block, Cell, HtmlOnly, IntervalChart, Section, Table, Text
from planner.report.words import counted, number, shortened
from solvers import FleetNeeded, FleetSize

_MOST_POOL_ROWS = 15
_READING = (
    "Hosts are taken away, or cloned, in seeded orders until no guest is refused. The optimum gets "
    "the same orders; a range runs from its proven bound to the best packing found."
)


def fleet_finding(entry: PolicyReport) -> str:
    """It is empty unless a fleet was measured for some demand."""
    fleet = entry.fleet_needed
    if not fleet or not fleet.pools:
        return ""
    unit = f" {fleet.cost_unit}" if fleet.cost_unit else ""
    if fleet.hosts is None or fleet.cost is None:
        stuck = [pool.first_refused for pool in fleet.pools if pool.hosts is None]
        refused = f": it still fails a guest of {stuck[0]}" if stuck else ""
        own = f"No number of cloned hosts lets {entry.policy} serve the demand{refused}."
    else:
        needs = f"{counted(fleet.hosts, 'host')}, at a cost of {number(fleet.cost)}{unit}"
        own = f"To serve the demand, {entry.policy} needs {needs}."
    if fleet.best_hosts is None:
        best = "No packing was found that serves it."
    else:
        hosts, cost = _best(fleet)
        best = f"The optimum needs {hosts}, at {cost}."
    return f"{own} {best} The cloud has {fleet.owned_hosts:,} in service."


def fleet_section(entries: Sequence[PolicyReport]) -> Section | None:
    fleets = [
        (e.policy, e.fleet_needed) for e in entries if e.fleet_needed and e.fleet_needed.pools
    ]
    if not fleets:
        return None
    fleets.sort(key=lambda pair: (pair[1].hosts is None, pair[1].cost, pair[1].hosts))
    rows = [
        (shortened(name, 32), _hosts(fleet), _figure(fleet.cost), *_best(fleet))
        for name, fleet in fleets
    ]
    blocks: list[Block] = [
        Table(["Policy"], ["Hosts", "Cost", "Optimum's hosts", "Optimum's cost"], rows),
        HtmlOnly(lambda: _chart(fleets)),
        _pools(fleets),
        Text(_READING, "quiet"),
    ]
    orders = counted(len(fleets[0][1].runs), "order")
    return Section(f"Fleet needed: the median (least to most) of {orders} of hosts", blocks)


def fleet_fields(fleet: FleetNeeded) -> Iterator[tuple[str, float | None]]:
    for name, spread in fleet.spread.items():
        yield f"fleet_{name}", spread["median"]
        yield from ((f"fleet_{name}_{end}", spread[end]) for end in ("least", "most"))
    for turn, run in enumerate(fleet.runs, 1):
        yield from ((f"fleet_{turn}_hosts", run.hosts), (f"fleet_{turn}_cost", run.cost))


def _pools(fleets: Sequence[tuple[str, FleetNeeded]]) -> Table:
    rows: list[Sequence[Cell]] = [
        (p.name, shortened(name, 32), p.owned_hosts, _figure(p.hosts), _best(p)[0], p.first_refused)
        for name, fleet in fleets
        for p in fleet.pools
        if len(fleet.pools) > 1
    ]
    pools = list(dict.fromkeys(row[0] for row in rows))
    rows.sort(key=lambda row: pools.index(row[0]))
    figures = ["Has", "Needs", "Optimum"]
    return Table(["Pool", "Policy"], figures, rows, ["Refused first"], _MOST_POOL_ROWS)


def _chart(fleets: Sequence[tuple[str, FleetNeeded]]) -> Iterator[IntervalChart]:
    labels, hosts, costs = [], [], []
    for name, fleet in fleets:
        if fleet.hosts is not None and fleet.cost is not None:
            labels.append(name)
            hosts.append(_excess(fleet.hosts, fleet.best_hosts, fleet.bound_hosts))
            costs.append(_excess(fleet.cost, fleet.best_cost, fleet.bound_cost))
    if labels:
        caption = "Beyond the optimum. The solid part of a bar is proven, and a pale part is open."
        yield IntervalChart(labels, {"Extra hosts": hosts, "Extra cost of hosts": costs}, caption)


def _excess(own: float, best: float | None, bound: float | None) -> Interval:
    return Interval(own - (own if best is None else best), own - (bound or 0))


def _hosts(fleet: FleetNeeded) -> str:
    least, median, most = map(_figure, fleet.spread["hosts"].values())
    return median if least == most else f"{median} ({least} to {most})"


def _best(size: FleetSize) -> tuple[str, str]:
    def between(bound: float | None, found: float | None) -> str:
        if found is None:
            return f"at least {_figure(bound)}" if bound else "unknown"
        return number(found) if bound == found else f"{_figure(bound)} to {number(found)}"

    return between(size.bound_hosts, size.best_hosts), between(size.bound_cost, size.best_cost)


def _figure(value: float | None) -> str:
    return "never" if value is None else number(value)
