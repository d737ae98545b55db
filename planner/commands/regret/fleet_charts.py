"""Refusals against hosts, with a chart for each pool."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from instances.formats.caveats import doubt_of
from instances.formats.fleet import CurvePoint, FleetNeeded, PoolFleet
from planner.report.blocks import Curve, LineChart, Section
from planner.report.words import counted

_MOST_POOLS, _MOST_POLICIES = 8, 5
# Points above both this share and this multiple of what is allowed would flatten the rest.
_HIGHEST_SHARE, _HIGHEST_MULTIPLE = 0.02, 4
_CAPTION = (
    "In the first order of hosts. A fleet gives the service if it is on or below the level line. "
    "The shade reaches down to the proven bound. A fleet with no room for a running server has "
    "no point."
)

_Point = TypeVar("_Point", bound=CurvePoint)


def refusal_charts(fleets: Sequence[tuple[str, FleetNeeded]]) -> Iterator[Section]:
    """Policies with a like pool share a chart, which has the optimum under the first's filters."""
    alike = defaultdict[object, list[tuple[str, FleetNeeded, PoolFleet]]](list)
    for name, fleet in fleets:
        for pool in fleet.pools:
            if any(point.refused for point in (*pool.curves.policy, *pool.curves.optimum)):
                alike[pool.name, pool.owned_hosts, pool.curves.allowed].append((name, fleet, pool))
    for number, sharing in enumerate(list(alike.values())[:_MOST_POOLS]):
        first, fleet, pool = sharing[0]
        allowed, curves = pool.curves.allowed, list[Curve]()
        for name, _, own in sharing[:_MOST_POLICIES]:
            if points := _near(own.curves.policy, allowed):
                curves.append(_curve(name, points))
        if best := _near(pool.curves.optimum, allowed):
            proven = not doubt_of(fleet.caveats) and all(p.bound == p.refused for p in best)
            label = "optimum" if proven else "best found"
            if any(own.curves.optimum != pool.curves.optimum for *_, own in sharing):
                label += f" for {first}"
            line = _curve(label, best)
            curves.append(
                Curve(line.label, line.x, line.y, ([100 * p.bound for p in best], line.y))
            )
        hosts = [size for curve in curves for size in curve.x]
        curves.append(Curve("allowed", [min(hosts), max(hosts)], [100 * allowed] * 2))
        cut = f" Only {_MOST_POLICIES} policies are drawn." * (len(sharing) > _MOST_POLICIES)
        chart = LineChart(curves, "Hosts", f"Refused, in % by {fleet.measure}", _CAPTION + cut)
        title = (
            f"Refusals against hosts: {pool.name}, with {counted(pool.owned_hosts, 'host')} today"
        )
        yield Section(title, [chart], folded=number > 1)


def _near(points: Sequence[_Point], allowed: float) -> list[_Point]:
    """The points that are low enough, and in any case the largest fleet that refuses too much."""
    highest = max(_HIGHEST_SHARE, _HIGHEST_MULTIPLE * allowed)
    failing = [point for point in points if point.refused > allowed]
    return [point for point in points if point.refused <= highest or point is failing[-1]]


def _curve(label: str, points: Sequence[CurvePoint]) -> Curve:
    return Curve(label, [p.hosts for p in points], [100 * p.refused for p in points])
