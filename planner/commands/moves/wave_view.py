"""The parts of the page of `planner moves` that only an upgrade in waves has."""

from instances.model.names import some_of
from planner.commands.moves.report import MovesReport
from planner.questions.views import grouped
from planner.report.blocks import Block, Facts, Section, Table
from planner.report.words import counted

_MOST_WAVES = 30
_NO_HOME = "no host outside the wave was found to take it, within the rules and limits"


def wave_blocks(report: MovesReport) -> list[Block]:
    if not (largest := report.largest_safe_wave):
        return []
    size = int(largest.value or 1)
    safe = f"{counted(size, 'host')} at a time {'is' if size == 1 else 'are'} safe."
    if any(wave.stopped for wave in report.waves):
        safe = f"{safe[:-1]}, apart from the guests that must stop."
    if largest.bound == size:
        safe += " No larger wave is." * (size < len(report.cloud.hosts))
    elif largest.bound is not None and largest.bound < len(report.cloud.hosts):
        safe += f" Up to {largest.bound:,} may be, and no more."
    rows = [
        (number, some_of(wave.hosts, 8), len(wave.moves), len(wave.stopped))
        for number, wave in enumerate(report.waves, 1)
    ]
    stopped = [
        (f"Wave {number:,}", some_of(servers, 8), reason)
        for number, wave in enumerate(report.waves, 1)
        for reason, servers in grouped(
            (report.staying.get(s, _NO_HOME), s) for s in wave.stopped
        ).items()
    ]
    return [
        Facts([("Largest safe wave", safe)]),
        Section("The waves", [Table(["#", "Hosts"], ["Moves", "Stopped"], rows, most=_MOST_WAVES)]),
        Section("Guests to stop", [Table(["When", "Servers"], [], stopped, ["Why"], _MOST_WAVES)]),
    ]
