"""The figures that are followed from week to week, by `--since` and by Prometheus."""

from collections.abc import Iterator
from typing import NamedTuple

from instances.formats.limits import DECIMALS
from planner.commands.report.saved import SavedPool, SavedReport


class FigureKind(NamedTuple):
    """How a figure is headed on the page, and described to Prometheus."""

    title: str
    help: str
    subject: str = ""
    """What it is given for within a pool, if anything."""


MEASURED_KINDS = {
    "measured_servers": FigureKind("Measured servers", "Servers with a day of CPU samples."),
    "idle_servers": FigureKind("Idle servers", "Servers that are idle by measured load."),
    "oversized_servers": FigureKind("Oversized servers", "Servers that a smaller flavor serves."),
    "safe_cpu_ratio": FigureKind("Safe CPU ratio", "Highest safe CPU ratio with an effect."),
    "safe_memory_ratio": FigureKind(
        "Safe memory ratio", "Highest safe memory ratio with an effect."
    ),
}
"""A report has these only as far as load is measured."""
KINDS = {
    "hosts": FigureKind("Hosts", "Hosts, in service or not."),
    "servers": FigureKind("Servers", "Running servers."),
    "cost": FigureKind("Cost", "Cost of the hosts that are in service or hold a server."),
    "reclaimable_hosts": FigureKind("Hosts to switch off", "Hosts that the plan switches off."),
    "reclaimable_cost": FigureKind("Cost to save", "Cost of the hosts that the plan switches off."),
    "reclaim_moves": FigureKind("Moves to save it", "Moves of the plan that switches hosts off."),
    "blocked_flavors": FigureKind("Flavors that cannot boot", "Flavors that cannot boot now."),
    "losses_not_survived": FigureKind(
        "Losses not survived", "Hosts whose loss leaves a guest without a home."
    ),
    "audit_errors": FigureKind("Audit errors", "Errors that the audit finds."),
    "full_months": FigureKind(
        "Months of growth that fit", "Whole months of growth that fit, of those that were tried."
    ),
    "capacity": FigureKind("Capacity", "Capacity in service, in Placement's units.", "resource"),
    "free": FigureKind("Free", "Free capacity, in Placement's units.", "resource"),
    "usable": FigureKind("Usable", "Free capacity that a flavor can use.", "resource"),
    "headroom": FigureKind("Room for", "Further guests that the scheduler places.", "flavor"),
    **MEASURED_KINDS,
}
_SUMMED = (
    *("hosts", "servers", "cost", "reclaimable_hosts", "reclaimable_cost"),
    *("blocked_flavors", "losses_not_survived", "audit_errors"),
)


class Key(NamedTuple):
    """Names one figure. That of the whole cloud has no pool."""

    figure: str
    pool: str | None = None
    subject: str | None = None


def figures(report: SavedReport) -> dict[Key, float | None]:
    """Those that time or a missing fact left open are None."""
    pools = {
        Key(figure, pool.name, subject): value
        for pool in report.pools
        for figure, subject, value in _of_pool(report, pool)
    }
    whole: dict[Key, float | None] = {}
    for figure in _SUMMED:
        terms = [pools[Key(figure, pool.name)] for pool in report.pools]
        terms += [len(report.errors)] * (figure == "audit_errors")
        whole[Key(figure)] = None if None in terms else round(sum(filter(None, terms)), DECIMALS)
    whole[Key("reclaim_moves")] = (
        len(plan.moves) if (plan := report.reclaim) and _searched(report) else None
    )
    return whole | pools | dict(_measured(report))


def _measured(report: SavedReport) -> Iterator[tuple[Key, float]]:
    if report.load:
        yield Key("measured_servers"), report.load.coverage.measured
    if (found := report.rightsizing) and found.judged:
        yield Key("idle_servers"), sum(pool.idle for pool in found.pools)
        yield Key("oversized_servers"), sum(pool.oversized for pool in found.pools)
        for pool in found.pools:
            yield Key("idle_servers", pool.pool), pool.idle
            yield Key("oversized_servers", pool.pool), pool.oversized
    for own in report.ratios or ():
        if own.cpu:
            yield Key("safe_cpu_ratio", own.pool), own.cpu.safe
        if own.memory:
            yield Key("safe_memory_ratio", own.pool), own.memory.safe


def _of_pool(
    report: SavedReport, pool: SavedPool
) -> Iterator[tuple[str, str | None, float | None]]:
    blocked = [flavor for flavor in pool.flavors if flavor.scheduler.high == 0]
    bootable = all(flavor in blocked or flavor.scheduler.low for flavor in pool.flavors)
    for figure, value, known in (
        ("hosts", pool.hosts, True),
        ("servers", pool.servers, True),
        ("cost", pool.cost, True),
        ("reclaimable_hosts", len(pool.switch_off), _searched(report)),
        ("reclaimable_cost", pool.cost_freed, _searched(report)),
        ("blocked_flavors", len(blocked), bootable),
        ("losses_not_survived", len(pool.survival.losses), not pool.survival.undecided),
        ("audit_errors", len(pool.errors), "audit" not in report.unfinished),
    ):
        yield figure, None, value if known else None
    if (out := pool.runs_out) and out.scheduler_complete and not report.in_doubt:
        yield "full_months", None, out.months if out.scheduler is None else out.scheduler - 1
    else:
        yield "full_months", None, None
    for resource in pool.resources:
        yield "capacity", resource.name, resource.capacity
        yield "free", resource.name, resource.free
        yield "usable", resource.name, resource.usable.exact
    for flavor in pool.flavors:
        yield "headroom", flavor.name, flavor.scheduler.exact


def _searched(report: SavedReport) -> bool:
    """What a search that was cut short has found says more of the clock than of the cloud."""
    return bool(report.reclaim) and "reclaim" not in report.unfinished
