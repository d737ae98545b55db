"""Hosts in use and rejections, as time passes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from instances.formats.result import Result
from instances.model.cloud import Cloud


@dataclass(frozen=True)
class History:
    """The state after all that happens at each time."""

    times: list[float]
    hosts_in_use: list[int]
    not_admitted: list[int]


def history(cloud: Cloud, result: Result) -> History:
    """A placement that breaks a rule is not admitted, and brings no host into use."""
    host_of = {p.request: p.host for p in result.valid_placements}
    guests = Counter(server.placement.host for server in cloud.servers)
    states: dict[float, tuple[int, int]] = {}
    lost = 0
    for arrives, request in cloud.timeline():
        if (host := host_of.get(request.name)) is None:
            lost += arrives
        else:
            guests[host] += 1 if arrives else -1
            if not guests[host]:
                del guests[host]
        time = request.arrive if arrives or request.depart is None else request.depart
        states[time] = len(guests), lost
    return History(list(states), *([state[n] for state in states.values()] for n in (0, 1)))


def with_peak_hosts(cloud: Cloud, result: Result) -> Result:
    if not cloud.is_timed:
        return result
    return replace(result, peak_hosts=max(history(cloud, result).hosts_in_use))


def thinned(
    times: Sequence[float], values: Sequence[int], slices: int
) -> tuple[list[float], list[int]]:
    """A step curve, keeping the first, lowest, highest and last point of each slice of time."""
    width = (times[-1] - times[0]) / slices or 1
    by_slice: dict[int, list[int]] = {}
    for point, time in enumerate(times):
        if point in (0, len(times) - 1) or values[point] != values[point - 1]:
            by_slice.setdefault(int((time - times[0]) / width), []).append(point)
    value = values.__getitem__
    kept = [
        point
        for points in by_slice.values()
        for point in sorted({points[0], min(points, key=value), max(points, key=value), points[-1]})
    ]
    return [times[point] for point in kept], [values[point] for point in kept]
