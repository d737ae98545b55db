"""The page of `planner counterexample`, which reads as a bug report."""

from collections.abc import Iterator

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.host import Host
from instances.model.units import quantity, size
from planner.commands.counterexample.report import Counterexample, CounterexampleReport
from planner.report.blocks import Block, Bullets, Code, Page, Section, Table, Text
from planner.report.words import counted, number

_MOST_ROWS = 30


def page(report: CounterexampleReport) -> Page:
    loss = report.loss
    if loss is None:
        return Page("", Text(verdict(report)))
    cloud = loss.cloud
    lists = {
        "Hosts": [_host(host) for host in cloud.hosts],
        "Flavors": list(_flavors(cloud)),
        "Running": [
            f"{s.name} ({s.demand.flavor.name}): {_position(s.placement)}" for s in cloud.servers
        ],
    }
    refusals = [f"{entry.request}: {entry.reason}" for entry in loss.outcome.rejected]
    return Page(
        "",
        Text(f"{_headline(report.policy, loss)} {verdict(report)}"),
        [
            *(Section(title, [Bullets(items, _MOST_ROWS)]) for title, items in lists.items()),
            _decisions(report.policy, loss),
            *_cause(loss),
            Section("Rejected", [Bullets(refusals, _MOST_ROWS)]),
            Section("nova.conf", [Code([Text(n) for n in (loss.nova_conf or "").splitlines()])]),
        ],
        Text("-o FILE saves the instance.", "quiet"),
    )


def verdict(report: CounterexampleReport) -> str:
    if report.doubt:
        return "No regret is proven, nor ruled out."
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


def _headline(policy: str, loss: Counterexample) -> str:
    own, best = number(loss.achieved), number(loss.best)
    by_count = all(request.value == 1 for request in loss.cloud.requests)
    said = {
        "admitted": f"admits {'' if by_count else 'a value of '}{own} where {best} can be placed",
        "soft_misses": f"has {own} soft misses where {best} would do",
        "host_cost": f"uses hosts that cost {own} where {best} would do",
    }
    return f"On {_size(loss.cloud)}, {policy} {said[loss.objective]}."


def _host(host: Host) -> str:
    parts = [
        f"{provider.name} " * bool(index)
        + ", ".join(quantity(name, held.capacity) for name, held in provider.inventories.items())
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
        yield f"{flavor.name}: {counted(flavor.vcpus, 'vCPU')}, {size(flavor.ram)}{specs}"


def _position(placed: Placement) -> str:
    cells = [f"cell {'+'.join(map(str, placed.cells))}"] if placed.cells else []
    return ", ".join([placed.host, *cells, *placed.pci, *placed.providers])


def _decisions(policy: str, loss: Counterexample) -> Table:
    made = {placed.request: _position(placed) for placed in loss.outcome.placements}
    made |= {entry.request: f"rejected: {entry.stage}" for entry in loss.outcome.rejected}
    made |= {v.request or "": f"invalid: {v.rule}" for v in loss.outcome.violations}
    better = {placed.request: _position(placed) for placed in loss.better}
    at_fault = loss.turning_point.request if loss.turning_point else None
    events = list(loss.cloud.timeline())
    while events and not events[-1][0]:
        events.pop()
    rows = []
    for arrives, request in events:
        name, marked = request.name, arrives and request.name == at_fault
        flavor = request.demand.flavor.name + (f" in {request.group.name}" if request.group else "")
        cells = (flavor, made[name], better.get(name, "left out"))
        row = "> " * marked + name, *(cells if arrives else ("leaves", "", ""))
        rows.append([Text(cell, "strong" if marked else "") for cell in row])
    return Table(["Request"], [], rows, ["Flavor", policy, "Better packing"], _MOST_ROWS)


def _cause(loss: Counterexample) -> Iterator[Block]:
    if not (turn := loss.turning_point):
        yield Text("The search ended before the decision at fault was found.")
        return
    goal = "The optimum" if loss.best_is_optimal else "The better packing's figure"
    said = f"{goal} is within reach until {turn.request} is decided, and provably not after."
    yield Text(f"{said} {turn.summary}")
    rows = [(name, *(f"{w:,.3f}" for w in given.values())) for name, given in turn.weights.items()]
    yield Table(["Weigher"], list(next(iter(turn.weights.values()), ())), rows)
