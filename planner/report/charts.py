"""Charts as inline SVG. Labels stay text, and are never read as mathtext."""

import io
import warnings
from collections.abc import Iterable
from functools import singledispatch
from itertools import cycle
from typing import Literal

from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from planner.estimates import VERDICT_WORDS
from planner.report.blocks import Chart, DifferenceChart, IntervalChart, LineChart, ShareChart
from planner.report.words import number, shortened, span

WIDTH_INCHES = 10.5
COLOURS = ("#2f6fb3", "#d9822b", "#2e9470", "#8f63b8", "#c94f6d", "#3aa6b9", "#8a7a2e")
LOSS, PROVEN_ZERO, INK, FAINT = "#c8502f", "#1f7a58", "#1d2733", "#dde2e8"
# The parts of a share chart differ in lightness too, so that they print in grey. Each has its ink.
SHARES = (("#24507f", "#ffffff"), ("#bfe3d2", INK), ("#e8963a", INK), (FAINT, INK))
NOISE = "#8792a0"
_MOST_DOTS = 100  # More runs than these would only darken a row, and swell the page.
_LEAST_LABELLED = 0.04  # A narrower share has no room for its figure.

_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "planner",  # the same chart gives the same bytes
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "grid.color": FAINT,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": "#5b6775",
    "ytick.labelcolor": INK,
}


def svg(chart: Chart) -> Markup:
    """Each kind of chart draws itself on the figure, and returns its description."""
    drawn = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser draws text
        figure = Figure((WIDTH_INCHES, 1), layout="constrained")
        description = shortened(_draw(chart, figure), 200)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawn, format="svg", transparent=True, metadata=metadata)
    _, _, rest = drawn.getvalue().partition("<svg")
    return Markup('<svg role="img" aria-label="{}"').format(description) + Markup(rest)


@singledispatch
def _draw(chart: object, figure: Figure) -> str:
    raise TypeError(f"{chart!r} is not a chart")


@_draw.register
def _line_chart(chart: LineChart, figure: Figure) -> str:
    curves, x_label, y_label, steps = chart.curves, chart.x_label, chart.y_label, chart.steps
    figure.set_figheight(3.4)
    axes = figure.subplots()
    lines = []
    for curve, colour in zip(curves, cycle(COLOURS)):
        lines += axes.plot(
            curve.x,
            curve.y,
            color=colour,
            drawstyle="steps-post" if steps else "default",
            marker="o" if len(curve.x) <= 20 and not steps else "",
            markersize=4,
        )
        if curve.band:
            step: Literal["post"] | None = "post" if steps else None
            axes.fill_between(curve.x, *curve.band, color=colour, alpha=0.18, lw=0, step=step)
    axes.set(xlabel=shortened(x_label, 80), ylabel=shortened(y_label, 40))
    axes.grid(axis="y")
    axes.xaxis.set_major_locator(_ticks(x for curve in curves for x in curve.x))
    axes.yaxis.set_major_locator(_ticks(y for curve in curves for y in curve.y))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(lambda tick, _: number(float(tick)))
    labels = [shortened(curve.label, 32) for curve in curves]
    if labels != [y_label]:
        axes.legend(lines, labels, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return f"{y_label} by {x_label}"


@_draw.register
def _interval_chart(chart: IntervalChart, figure: Figure) -> str:
    labels, panels = chart.labels, chart.panels
    figure.set_figheight(0.5 + 0.34 * len(labels))
    grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    rows = range(len(labels))
    for axes, (title, intervals) in zip(grid, panels.items(), strict=True):
        highs = [interval.high for interval in intervals]
        bars = axes.barh(rows, highs, 0.6, color=LOSS, alpha=0.25)
        axes.barh(rows, [interval.low for interval in intervals], 0.6, color=LOSS)
        texts = axes.bar_label(bars, [span(interval) for interval in intervals], padding=5)
        for text, high in zip(texts, highs, strict=True):
            text.set_color(INK if high else PROVEN_ZERO)
        axes.set(title=title, xlim=(0, 1.4 * max(highs) or 1), xticks=[])
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(axis="y", length=0)
    grid[0].set_yticks(rows, [shortened(label, 28) for label in labels])
    grid[0].set_ylim(len(labels) - 0.4, -0.6)
    return ", ".join(panels)


@_draw.register
def _share_chart(chart: ShareChart, figure: Figure) -> str:
    rows = range(len(chart.labels))
    totals = [sum(amounts) or 1 for amounts in zip(*chart.parts.values(), strict=True)]
    figure.set_figheight(0.6 + 0.28 * len(rows))
    axes, left = figure.subplots(), [0.0] * len(rows)
    for (part, amounts), (colour, ink) in zip(chart.parts.items(), cycle(SHARES)):
        if any(amounts):
            shares = [amount / total for amount, total in zip(amounts, totals, strict=True)]
            bars = axes.barh(rows, shares, 0.72, left, color=colour, label=part)
            texts = [f"{share:.0%}" * (share >= _LEAST_LABELLED) for share in shares]
            axes.bar_label(bars, texts, label_type="center", color=ink, fontsize=9)
            left = [edge + share for edge, share in zip(left, shares, strict=True)]
    axes.set(xlim=(0, 1), xticks=[], ylim=(len(rows) - 0.4, -0.6))
    axes.set_yticks(rows, [shortened(label, 44) for label in chart.labels])
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.legend(frameon=False, ncols=len(chart.parts), loc="lower left", bbox_to_anchor=(0, 1))
    return ", ".join(chart.parts)


@_draw.register
def _difference_chart(chart: DifferenceChart, figure: Figure) -> str:
    figure.set_figheight(0.9 + 0.4 * len(chart.labels))
    axes = figure.subplots()
    axes.axvline(0, color=INK, lw=0.8)
    for row, (runs, found) in enumerate(zip(chart.runs, chart.estimates, strict=True)):
        dots = runs[:_MOST_DOTS]
        heights = [row + 0.12 + 0.25 * n / len(dots) for n in range(len(dots))]
        axes.plot(dots, heights, ".", color=COLOURS[0], alpha=0.45, markersize=5)
        colour = COLOURS[0] if found.verdict in ("more", "less") else NOISE
        if found.low is not None and found.high is not None:
            axes.plot([found.low, found.high], [row, row], color=colour, lw=3)
        axes.plot(found.mean, row, "o", color=colour)
    axes.set(xlabel=f"Difference: {chart.figure}", ylim=(len(chart.labels) - 0.4, -0.6))
    axes.set_yticks(range(len(chart.labels)), [shortened(n, 58) for n in chart.labels])
    axes.tick_params(axis="y", length=0)
    verdicts = axes.secondary_yaxis("right")
    words = [VERDICT_WORDS[found.verdict] for found in chart.estimates]
    verdicts.set_yticks(range(len(words)), words)
    verdicts.tick_params(length=0)
    axes.xaxis.set_major_locator(_ticks(run for runs in chart.runs for run in runs))
    axes.xaxis.set_major_formatter(lambda tick, _: "+" * int(tick > 0) + number(float(tick)))
    if not any(map(any, chart.runs)):  # The axis would otherwise count in hundredths.
        axes.update_datalim([(-1, 0), (1, 0)])
        axes.autoscale(axis="x")
    axes.grid(axis="x")
    return f"Differences: {chart.figure}"


def _ticks(values: Iterable[float]) -> MaxNLocator:
    """Counts get no tick between two whole numbers."""
    return MaxNLocator("auto", steps=[1, 2, 5, 10], integer=all(v % 1 == 0 for v in values))
