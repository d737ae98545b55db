"""A counterexample, as a bug report."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from instances.formats.result import Placement
from instances.model.cloud import Cloud, Host
from planner.commands.counterexample.report import CounterexampleReport, Loss, Turn
from planner.report.words import counted, number, printable
from planner.terminal.layout import clipped, paragraph, spaced, table

_MOST_ROWS = 30
_LINES = 8


def counterexample_view(report: CounterexampleReport, saved: str) -> RenderableType:
    warnings = [paragraph(text, _LINES, "warning: ", "  ") for text in report.warnings]
    ending = Group(*warnings) if warnings else None
    loss = report.loss
    if loss is None:
        return spaced(paragraph(verdict(report), _LINES), ending)
    cloud, conf = loss.cloud, (loss.nova_conf or "").splitlines()
    return spaced(
        paragraph(f"{_headline(report.policy, loss)} {verdict(report)}", _LINES),
        _section("Hosts", [_host(host) for host in cloud.hosts]),
        _section("Flavors", list(_flavors(cloud))),
        _section(
            "Running",
            [f"{s.name} ({s.demand.flavor.name}): {_seat(s.placement)}" for s in cloud.servers],
        ),
        _decisions(report.policy, loss),
        *_cause(loss),
        _conf(conf),
        ending,
        paragraph(saved or "-o FILE saves the instance.", _LINES),
    )


def verdict(report: CounterexampleReport) -> str:
    if report.status == "no_regret":
        return f"{report.policy} has no regret on this instance, so there is no counterexample."
    if report.status == "undecided":
        return "Time ran out with no regret proven, nor ruled out. A longer --time-limit may tell."
    shrunk = f"Shrunk from {_size(report.original)}"
    if report.status == "minimal":
        return f"{shrunk}; no single host, request or running server can be dropped."
    return f"{shrunk}. The search ended early, so a smaller one may exist."


def _size(cloud: Cloud) -> str:
    running = f", {counted(len(cloud.servers), 'running server')}" if cloud.servers else ""
    hosts, requests = counted(len(cloud.hosts), "host"), counted(len(cloud.requests), "request")
    return f"{hosts}{running} and {requests}"


def _headline(policy: str, loss: Loss) -> str:
    own, best = number(loss.achieved), number(loss.best)
    by_count = all(request.value == 1 for request in loss.cloud.requests)
    said = {
        "admitted": f"admits {'' if by_count else 'a value of '}{own} where {best} can be placed",
        "soft_misses": f"misses {own} of the soft wishes where {best} would do",
        "host_cost": f"uses hosts that cost {own} where {best} would do",
    }
    return f"On {_size(loss.cloud)}, {policy} {said[loss.objective]}."


def _section(title: str, lines: list[str]) -> RenderableType | None:
    if len(lines) > _MOST_ROWS:
        lines = [*lines[:_MOST_ROWS], f"and {len(lines) - _MOST_ROWS:,} more"]
    rows = (paragraph(line, _LINES, "  ", "    ") for line in lines)
    return Group(Text(title, "bold"), *rows) if lines else None


def _conf(lines: list[str]) -> RenderableType | None:
    """Neither wrapped nor indented, so that it can be pasted."""
    rows = (Text(printable(line), no_wrap=True, overflow="ignore") for line in lines)
    return Group(Text("# nova.conf", "bold"), *rows) if lines else None


def _host(host: Host) -> str:
    parts = [
        f"{provider.name} " * bool(index)
        + ", ".join(f"{held.capacity:,} {name}" for name, held in provider.inventories.items())
        for index, provider in enumerate(host.providers)
    ]
    for cell in host.hardware.cells:
        cpus = {"dedicated": cell.dedicated_cpus, "shared": cell.shared_cpus}
        has = [f"{count} {kind} CPUs" for kind, count in cpus.items() if count]
        has += [f"{p.count} of {p.name}" for p in host.hardware.pools if p.cell == cell.id]
        parts.append(f"cell {cell.id}: {', '.join(has) or 'no CPUs'}")
    parts += [f"{p.count} of {p.name}" for p in host.hardware.pools if p.cell is None]
    return f"{host.name}: {'; '.join(parts)}"


def _flavors(cloud: Cloud) -> Iterator[str]:
    for flavor in cloud.flavors:
        specs = "".join(f", {key}={value}" for key, value in flavor.extra_specs.items())
        yield f"{flavor.name}: {counted(flavor.vcpus, 'vCPU')}, {flavor.ram:,} MiB{specs}"


def _seat(placed: Placement) -> str:
    cells = [f"cell {'+'.join(map(str, placed.cells))}"] if placed.cells else []
    return ", ".join([placed.host, *cells, *placed.pci, *placed.providers])


def _decisions(policy: str, loss: Loss) -> RenderableType:
    made = {placed.request: _seat(placed) for placed in loss.outcome.placements}
    made |= {entry.request: f"rejected: {entry.stage}" for entry in loss.outcome.rejected}
    for violation in loss.outcome.violations:
        made[violation.request or ""] = f"invalid: {violation.rule}"
    better = {placed.request: _seat(placed) for placed in loss.better}
    turn = loss.turning_point.request if loss.turning_point else None
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("", "Request", "Flavor", printable(policy), "Better packing"):
        grid.add_column(Text(heading), overflow="fold")
    events = list(loss.cloud.timeline())
    while events and not events[-1][0]:
        events.pop()
    for arrives, request in events[:_MOST_ROWS]:
        name = request.name
        flavor = request.demand.flavor.name + (f" in {request.group.name}" if request.group else "")
        cells = [flavor, made[name], better.get(name, "left out")] if arrives else ["leaves"]
        mark = ">" if arrives and name == turn else ""
        grid.add_row(*(Text(printable(c), "bold" if mark else "") for c in (mark, name, *cells)))
    more = len(events) - _MOST_ROWS
    return Group(grid, Text(f"and {more:,} more; --json has them all")) if more > 0 else grid


def _cause(loss: Loss) -> Iterator[RenderableType]:
    if turn := loss.turning_point:
        goal = "The optimum" if loss.best_is_optimal else "The better packing's figure"
        said = f"{goal} is within reach until {turn.request} is decided, and provably not after."
        yield paragraph(f"{said} {turn.summary}", _LINES)
        if turn.weights:
            yield _weights(turn)
    else:
        yield Text("The search ended before the decision at fault was found.")
    refusals = [f"{entry.request}: {entry.reason}" for entry in loss.outcome.rejected]
    if rejected := _section("Rejected", refusals):
        yield rejected


def _weights(turn: Turn) -> Table:
    hosts = [clipped(host, 24).plain for host in next(iter(turn.weights.values()))]
    grid = table("Weigher", *hosts, figures=hosts)
    for weigher, given in turn.weights.items():
        grid.add_row(clipped(weigher, 28), *(f"{weight:,.3f}" for weight in given.values()))
    return grid
