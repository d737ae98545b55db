"""Hosts in use and rejections, as time passes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import isfinite

from instances.errors import InputError
from instances.formats.caveats import REPLAY, Figure
from instances.formats.result import Result
from instances.formats.schema import NoteScope
from instances.model.cloud import Cloud
from instances.model.guests import Request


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


def alive_at_peak(cloud: Cloud, size: Callable[[Request], int]) -> set[Request]:
    """The requests that are alive when their sizes add up to the most, whatever the policy."""
    events = list(cloud.timeline())
    asked = [0, *accumulate(size(request) * (1 if arrives else -1) for arrives, request in events)]
    until = events[: asked.index(max(asked))]
    return {r for _, r in until} - {r for arrives, r in until if not arrives}


class UnreachedError(InputError):
    """The replay was stopped before the moment that is asked for."""


def cloud_at(cloud: Cloud, result: Result, time: float | None = None) -> Cloud:
    """The cloud once all has happened up to a time, which by default is the last arrival.

    The guests that are then alive are its running servers, and it has no requests.
    """
    if time is None:
        time = max((request.arrive for request in cloud.requests), default=0)
    if not isfinite(time):
        raise InputError(f"should be a finite time; got {time}", "time")
    arrived = {request.name: request for request in cloud.requests if request.arrive <= time}
    decided = {p.request for p in result.placements} | {r.request for r in result.rejected}
    if result.counts.get("undecided") and not decided >= arrived.keys():
        raise UnreachedError(
            f"the replay stopped before time {time:.15g}, so that moment is unknown"
        )
    alive = {name for name, r in arrived.items() if r.depart is None or r.depart > time}
    valid = [p for p in result.valid_placements if p.request in alive]
    notes = [f"this is a replay of {result.policy or 'a packing'} at time {time:.15g}"]
    if broken := sum(p.request in alive for p in result.placements) - len(valid):
        notes.append(f"placements that broke a rule are left out: {broken:,}")
    rest = cloud.file_remainder
    # What put the replay in doubt puts the place of these servers in doubt.
    doubts = [c for c in result.caveats if Figure.SCHEDULER in c.bears_on and c.not_modelled]
    scopes = [
        NoteScope(
            note=f"in that replay, {c.text}", fact=c.not_modelled[:255], bears_on=tuple(Figure)
        )
        for c in doubts
    ]
    if result.counts.get("failed_claims"):  # Nova weighs them, but a result does not keep them.
        note = "hosts' counts of failed builds are as they were before the replay"
        scopes.append(NoteScope(note=note, fact="the replay's failed builds", bears_on=REPLAY))
    added = (*notes, *(scope.note for scope in scopes))
    rest = rest.model_copy(
        update={"notes": (*rest.notes, *added), "note_scopes": (*rest.note_scopes, *scopes)}
    )
    return replace(cloud.commit(valid), requests=(), file_remainder=rest)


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
