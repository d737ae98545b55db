"""How measured load reads on a page, whichever command shows it."""

from collections.abc import Mapping, Sequence

import numpy as np

from instances.formats.plan import Ceilings
from instances.model.measurements import DAY
from instances.model.overload import BUSIEST_HOSTS, LoadReplay, Overload
from planner.questions.load import TOLERATED, Coverage, LoadCheck
from planner.report.blocks import Block, Cell, Curve, HtmlOnly, LineChart, Section, Table, Text
from planner.report.words import counted, number

_MOST_POINTS = 360  # A longer series is drawn as the peaks of this many stretches.


def time_share(share: float) -> str:
    """A share above 0 never rounds to 0%."""
    return "0%" if not share else "under 0.01%" if share < 0.0001 else f"{share:.2%}"


def time_share_cell(share: float) -> Cell:
    return Text(time_share(share), "bad" if share > TOLERATED else "")


def overload_cell(overload: Overload | None) -> Cell:
    return "?" if overload is None else time_share_cell(overload.share)


def hottest_words(overload: Overload) -> str:
    """The hottest host, its peak load, and how much of the time it is overloaded."""
    if overload.hottest is None:
        return "-"
    often = f", over {time_share(overload.hottest_share)} of the time" * bool(overload.share)
    return f"{overload.hottest}, peak {overload.hottest_peak:.0%}{often}"


def days_words(days: float) -> str:
    return f"{number(round(days, 1))} day{'s' * (round(days, 1) != 1)}"


def coverage_words(coverage: Coverage) -> str:
    said = f"{coverage.measured:,} of {counted(coverage.servers, 'server')} with shared CPUs "
    said += f"were measured, for {days_words(coverage.days)} up to {coverage.last_day}."
    return said + " The others count at their full size." * (coverage.measured < coverage.servers)


def overloaded_words(coverage: Coverage) -> str:
    """The sentence that explains a table's column "Overloaded"."""
    days = f"the last {days_words(coverage.later_days)}" if coverage.later_days else "the series"
    return f"Overloaded is the share of the hosts' time in {days} with more load than CPUs."


def unmeasured_words(coverage: Coverage) -> list[str]:
    """The sentence that follows a claim of overload, if some servers have no samples."""
    unmeasured = coverage.servers - coverage.measured
    said = f"The load counts {counted(unmeasured, 'unmeasured server')} at full size."
    return [said] if unmeasured else []


def ceiling_words(ceilings: Ceilings) -> str:
    shares = {"CPUs": ceilings.cpu, "memory": ceilings.memory}
    limits = " or ".join(f"{share:.0%} of its {name}" for name, share in shares.items() if share)
    return f"No move takes a host's measured load past {limits}." * bool(limits)


def load_chart(replays: Mapping[str, LoadReplay]) -> LineChart:
    """The replays cover the same intervals."""
    times = next(iter(replays.values())).times
    starts = np.arange(0, len(times), -(-len(times) // _MOST_POINTS))
    days = ((times[starts] - times[0]) / DAY).tolist()
    curves = [
        Curve(label, days, (100 * np.maximum.reduceat(replay.highest(), starts)).tolist())
        for label, replay in replays.items()
    ]
    return fullest_host_chart(curves, "The load of whichever host is fullest at the time.")


def fullest_host_chart(curves: Sequence[Curve], caption: str) -> LineChart:
    caption += " Above 100%, its guests wait."
    return LineChart(curves, "Days replayed", "Percent of its CPUs", caption)


def measured_load_section(coverage: Coverage, *blocks: Block) -> Section:
    """A section that opens by saying how much of the cloud was measured."""
    return Section("Measured load", [Text(coverage_words(coverage)), *blocks])


def load_section(check: LoadCheck | None) -> Section | None:
    if not check:
        return None
    named = {"Today": check.before, "After the plan": check.after, "After the trial": check.trial}
    states = {label: state for label, state in named.items() if state}
    rows: list[Sequence[Cell]] = [
        (
            label,
            state.hosts,
            overload_cell(state.running),
            overload_cell(state.one_host_lost),
            hottest_words(state.running),
        )
        for label, state in states.items()
    ]
    figures = "Hosts in use", "Overloaded", "With a host lost"
    return measured_load_section(
        check.coverage,
        Table(["CPU load"], figures, rows, ["Hottest host"]),
        HtmlOnly(lambda: [load_chart({label: state.replay for label, state in states.items()})]),
        Text(_key(check), "quiet"),
    )


def _key(check: LoadCheck) -> str:
    said = [overloaded_words(check.coverage)]
    busiest = f" among the {BUSIEST_HOSTS} busiest" * (check.before.hosts > BUSIEST_HOSTS)
    said.append(f"The lost host is the worst one{busiest}.")
    if check.trial:
        said.append("The trial is the same search without those days, so it shows what to expect.")
    elif check.after and not check.coverage.later_days:
        said.append("Under two days are measured, so the plan was not tried on unseen days.")
    return " ".join(said)
