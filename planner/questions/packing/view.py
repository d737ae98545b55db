"""The page of one packing. In a terminal it fits one screen, whatever the size of the cloud."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from instances.formats.result import Objective, Result
from instances.model.cloud import Cloud
from instances.model.units import amount, resource_label
from planner.questions.packing.blocks import MOST_CARDS, VIOLATIONS, over_time, rejections, subject
from planner.questions.packing.report import PackingReport
from planner.questions.packing.usage import PackingUsage, measure_usage
from planner.report.blocks import (
    Bar,
    Block,
    Bullets,
    Cell,
    HostMap,
    HtmlOnly,
    Page,
    Record,
    Section,
    Table,
    Text,
)
from planner.report.terminal import terminal_text
from planner.report.words import (
    counted,
    event_label,
    gap,
    known_range,
    objective_figure,
    objective_label,
)

SCREEN_LINES = 40
MOST_RESOURCES = 10
_FOOTER_LINES = 2
_LABELS = {"inventory": "{}", "pages": "{} huge pages", "pci": "PCI {}"}


def page(report: PackingReport) -> Page:
    cloud, result = report.cloud, report.result
    usage = measure_usage(cloud, result.placements)
    events = ", ".join(f"{event_label(name)}: {n:,}" for name, n in result.counts.items() if n)
    broken = [f"{v.request} ({v.rule}): {v.reason}" for v in result.violations]
    label = result.policy if result.policy and result.status == "heuristic" else "this packing"

    def pictures() -> Iterator[Block]:
        yield Section("Over time", list(over_time(cloud, [(label, result)])))
        yield Section("Hosts and cells", [HostMap(cloud, [("", result)], MOST_CARDS)])

    def with_rows(placements: Table | None, most_resources: int = MOST_RESOURCES) -> Page:
        blocks = (
            _objectives(result),
            Text(events and f"During the replay, {events}", lines=2),
            Section(f"{VIOLATIONS}: {len(broken):,}", [Bullets(broken, 1, lines=2)], "bad"),
            _resources(usage, most_resources),
            placements,
            Section(f"Rejected: {len(result.rejected):,}", [rejections(cloud, result)], "bad"),
            HtmlOnly(pictures),
        )
        finding = _finding(cloud, result, usage)
        return Page(subject(cloud), finding, blocks, None, lambda: _records(result), report.caveats)

    # When room runs out, the placements go first, and then most resources and warnings.
    few = len(result.placements) < SCREEN_LINES
    for candidate in (with_rows(_placements(result) if few else None), with_rows(None)):
        if terminal_text(candidate).count("\n") + _FOOTER_LINES <= SCREEN_LINES:
            return candidate
    return replace(with_rows(None, 3), most_caveats=2)


def _finding(cloud: Cloud, result: Result, usage: PackingUsage) -> Text:
    admitted = len(result.valid_placements)
    admits = (
        f"admits {admitted:,} of {counted(len(cloud.requests), 'request')} "
        f"and uses {usage.hosts_used:,} of {counted(len(cloud.hosts), 'host')}"
    )
    if result.peak_hosts is not None:
        admits += f", at most {result.peak_hosts:,} at once"
    if result.status == "heuristic":
        return Text(f"{result.policy} {admits}.", lines=3)
    under = f" under the filters of {result.policy}" if result.policy else ""
    if result.doubt:
        value = f"The best admitted value is {known_range(result.admitted_range)}."
        return Text(f"This packing{under} {admits}. {value}", lines=3)
    if result.status == "optimal":
        return Text(f"This packing is proven optimal{under}. It {admits}.", "good", 3)
    return Text(f"This packing is valid, not proven optimal{under}. It {admits}.", "warning", 3)


def _objectives(result: Result) -> Table:
    rows: list[Sequence[Cell]] = [
        (objective_label(name), *(objective_figure(name, n) for n in (o.value, o.bound)), _proof(o))
        for name, o in result.objectives.items()
    ]
    if result.status == "heuristic" or result.doubt:
        return Table(["Objective"], ["Value"], [row[:2] for row in rows])
    return Table(["Objective"], ["Value", "Bound"], rows, ["Proof"])


def _proof(entry: Objective) -> Text:
    if entry.value is None or entry.bound is None:
        return Text("")
    if entry.value == entry.bound:
        return Text("proven", "good")
    return Text(gap(entry.value, entry.bound), "warning")


def _resources(usage: PackingUsage, most: int) -> Table:
    """Of a long list, the fullest come first, since a terminal shows only those."""
    uses = list(usage.resources)
    if len(uses) > most:
        uses.sort(key=lambda use: -(1 if use.share is None else use.share))
    skipped = not any(use.running for use in uses)
    titles = ["Running", "New at peak" if usage.timed else "New", "Capacity", "Used"]
    rows = [
        (
            _LABELS[use.resource.kind].format(resource_label(use.resource.name)),
            *[amount(use.resource.name, n) for n in (use.running, use.new, use.capacity)][skipped:],
            _percent(use.share),
            Bar(use.running / use.capacity, use.new / use.capacity) if use.capacity else "",
        )
        for use in uses
    ]
    return Table(["Resource"], titles[skipped:], rows, [""], most)


def _percent(share: float | None) -> str | None:
    """Only an empty resource reads 0%, and only a full one 100%."""
    if share is not None and 0 < share < 1:
        return "<1%" if share < 0.01 else f"{min(share, 0.99):.0%}"
    return None if share is None else f"{share:.0%}"


def _placements(result: Result) -> Table:
    records = _records(result)
    titles = {"cells": "Cells", "devices": "Devices, providers"}
    filled = [key for key in titles if any(record[key] for record in records)]
    rows = [[record[key] for key in ("request", "host", *filled)] for record in records]
    return Table(["Request", "Host"], [], rows, [titles[key] for key in filled])


def _records(result: Result) -> list[Record]:
    return [
        {
            "request": p.request,
            "host": p.host,
            "cells": ",".join(map(str, p.cells)),
            "devices": ", ".join(
                [*(name if n == 1 else f"{name} x{n}" for name, n in p.pci.items()), *p.providers]
            ),
        }
        for p in result.placements
    ]
