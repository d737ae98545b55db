"""The options of `planner moves`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, Unpack

from typer import Argument, Option

import planner
from instances.errors import InputError
from planner.command import UNDECIDED, Reply, command
from planner.options import (
    WRITES,
    Ceiling,
    GrowthMonths,
    GrowthPercent,
    InstanceFile,
    Keep,
    MemoryCeiling,
    QDevice,
    Reserve,
    Search,
)

_EXIT_CODES = {"impossible": 1, "unknown": UNDECIDED}


class Minimize(StrEnum):
    """What a plan does least of."""

    moves = "moves"
    memory = "memory"


def _count(text: str) -> int | Literal["max"]:
    try:
        return "max" if text.strip().lower() == "max" else int(text)
    except ValueError:
        raise InputError(f"--count is a whole number, or max; got {text!r}") from None


@command
def moves(
    instance: InstanceFile,
    more_hosts: Annotated[list[str] | None, Argument(metavar="", hidden=True)] = None,
    fit: Annotated[str | None, Option(metavar="FLAVOR", help="Make room for this flavor.")] = None,
    count: Annotated[
        str | None,
        Option(
            metavar="N|max",
            help="How many guests --fit makes room for. With max, as many as --max-moves allows."
            "  [default: 1]",
        ),
    ] = None,
    empty: Annotated[
        list[str] | None, Option(metavar="NAME...", help="Retire these hosts or aggregates.")
    ] = None,
    reclaim: Annotated[
        bool, Option("--reclaim", help="Switch off hosts, at the least remaining cost.")
    ] = False,
    spare: Annotated[
        int | None,
        Option(
            metavar="0|1", help="With 1, --reclaim makes no loss of a host worse.  [default: 1]"
        ),
    ] = None,
    reserve: Reserve = None,
    ceiling: Ceiling = None,
    memory_ceiling: MemoryCeiling = None,
    allow_downtime: Annotated[
        bool, Option("--allow-downtime", help="Let --reclaim make moves that stop a guest.")
    ] = False,
    waves: Annotated[
        int | None, Option(metavar="N", help="Drain every host in turn, N at a time.")
    ] = None,
    relieve: Annotated[
        bool, Option("--relieve", help="Bring every host's measured load under the ceiling.")
    ] = False,
    minimize: Annotated[
        Minimize, Option(case_sensitive=False, help="The number of moves, or the memory moved.")
    ] = Minimize.moves,
    max_moves: Annotated[
        int | None, Option(metavar="K", help="The most moves that a plan may make.")
    ] = None,
    max_fill: Annotated[
        float,
        Option(
            metavar="SHARE", help="The usable share of a target's CPUs and memory, such as 0.9."
        ),
    ] = 1,
    keep: Keep = None,
    live_only: Annotated[
        bool, Option("--live-only", help="Move no server that would need downtime.")
    ] = False,
    growth: GrowthPercent = None,
    months: GrowthMonths = None,
    qdevice: QDevice = False,
    save: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Write the cloud after the plan."),
        WRITES,
    ] = None,
    **search: Unpack[Search],
) -> Reply:
    """Find the fewest moves that win capacity back, or relieve hot hosts.

    It moves nothing. Exits 1 if no plan exists, and 3 if none was found or ruled out in time.
    """
    if more_hosts and not empty:
        raise InputError(f"unexpected argument {more_hosts[0]!r}; hosts to retire follow --empty")
    report = planner.moves(
        instance,
        fit=fit,
        count=None if count is None else _count(count),
        empty=[*(empty or ()), *(more_hosts or ())],
        reclaim=reclaim,
        spare=spare,
        reserve=reserve,
        ceiling=ceiling,
        memory_ceiling=memory_ceiling,
        allow_downtime=allow_downtime,
        waves=waves,
        relieve=relieve,
        minimize=minimize.value,
        max_moves=max_moves,
        max_fill=max_fill,
        keep=keep or (),
        live_only=live_only,
        growth=growth,
        months=months,
        qdevice=qdevice,
        **search,
    )
    files = {save: report.instance.to_json()} if save and report.has_plan else {}
    return Reply(report, _EXIT_CODES.get(report.status, 0), files)
