"""The blocks that show a packing, on the pages of `solve`, `simulate` and `regret` alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from instances.formats.result import Result
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.model.over_time import history, thinned
from planner.report.blocks import Bullets, Curve, LineChart
from planner.report.words import counted

MOST_CARDS = 480  # More cards of hosts would make a page too large to mail.
MOST_POINTS = 300  # A chart is too narrow to show more.
VIOLATIONS = "Violations: placed against the rules, and not counted as admitted"


def subject(cloud: Cloud) -> str:
    sizes = f"{counted(len(cloud.requests), 'request')} on {counted(len(cloud.hosts), 'host')}"
    running = f", with {counted(len(cloud.servers), 'running server')}" if cloud.servers else ""
    return f"{cloud.name}: {sizes}{running}"


def rejections(cloud: Cloud, result: Result, most: int = 3) -> Bullets:
    """The rejected requests by flavor and reason, the largest group first."""
    groups: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for entry in result.rejected:
        flavor = cloud.request_named[entry.request].demand.flavor.name
        groups[flavor, entry.stage, entry.reason].append(entry.request)
    items = [
        f"{len(names):,} x {flavor} ({some_of(names, 1)}), {stage}: {reason}"
        for (flavor, stage, reason), names in sorted(groups.items(), key=lambda g: -len(g[1]))
    ]
    return Bullets(items, most, lines=2)


def over_time(cloud: Cloud, results: Sequence[tuple[str, Result]]) -> Iterator[LineChart]:
    """The charts of labelled results. There are none unless some request departs."""
    if not cloud.is_timed:
        return
    hosts, losses = [], []
    for label, result in results:
        past = history(cloud, result)
        hosts.append(Curve(label, *thinned(past.times, past.hosts_in_use, MOST_POINTS)))
        losses.append(Curve(label, *thinned(past.times, past.not_admitted, MOST_POINTS)))
    time, hiding = "Time, in the instance's unit", " Equal curves hide each other."
    caption = f"Hosts that hold a guest. Every peak is drawn.{hiding * (len(results) > 1)}"
    yield LineChart(hosts, time, "Hosts in use", caption, steps=True)
    if any(curve.y[-1] for curve in losses):
        caption = "The requests not admitted up to each time."
        yield LineChart(losses, time, "Rejections so far", caption, steps=True)
