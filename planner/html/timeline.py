"""The charts of a timed instance."""

from collections.abc import Sequence

from markupsafe import Markup

from instances.formats.result import Result
from instances.model.cloud import Cloud
from instances.model.over_time import history, is_timed, thinned

SLICES = 300


def time_charts(cloud: Cloud, results: Sequence[tuple[str, Result]]) -> list[tuple[Markup, str]]:
    """Each chart with its caption; none unless some request departs."""
    if not is_timed(cloud):
        return []
    from planner.html.charts import Curve, line_chart

    hosts, losses = [], []
    for label, result in results:
        past = history(cloud, result)
        hosts.append(Curve(label, *thinned(past.times, past.hosts_in_use, SLICES)))
        losses.append(Curve(label, *thinned(past.times, past.not_admitted, SLICES)))
    hiding = " Equal curves hide each other." if len(results) > 1 else ""
    panels = [("Hosts in use", hosts, f"Hosts that hold a guest. Every peak is drawn.{hiding}")]
    if any(curve.y[-1] for curve in losses):
        panels.append(("Rejections so far", losses, "The requests not admitted up to each time."))
    return [
        (line_chart(curves, "Time, in the instance's unit", title, steps=True), caption)
        for title, curves, caption in panels
    ]
