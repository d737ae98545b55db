"""The options of `planner rebalance`."""

from typing import Annotated

from typer import Option

import planner
from planner.command import Reply, command
from planner.options import InstanceFile, TimeLimit


@command
def rebalance(
    instance: InstanceFile,
    mode: Annotated[
        str | None, Option(metavar="M", help="static or dynamic.  [default: crs, or static]")
    ] = None,
    method: Annotated[
        str | None, Option(metavar="M", help="bruteforce or topsis.  [default: both]")
    ] = None,
    moves: Annotated[int, Option(metavar="K", help="The most moves to follow.")] = 3,
    threshold: Annotated[
        float | None,
        Option(metavar="PERCENT", help="Move only above this imbalance.  [default: crs, or 30]"),
    ] = None,
    margin: Annotated[
        float | None,
        Option(metavar="PERCENT", help="The least gain of a move.  [default: crs, or 10]"),
    ] = None,
    cpu_weight: Annotated[
        float | None, Option(metavar="W", help="CPU's weight in the load and in TOPSIS.")
    ] = None,
    memory_weight: Annotated[
        float | None, Option(metavar="W", help="Memory's weight in the load and in TOPSIS.")
    ] = None,
    top: Annotated[int, Option(metavar="N", help="How many ranked moves to list.")] = 5,
    time_limit: TimeLimit = 5,
) -> Reply:
    """Grade Proxmox's rebalancer against the best moves.

    It moves nothing.
    """
    report = planner.rebalance(
        instance,
        mode=mode,
        method=method,
        moves=moves,
        threshold=threshold,
        margin=margin,
        cpu_weight=cpu_weight,
        memory_weight=memory_weight,
        top=top,
        time_limit=time_limit,
    )
    return Reply(report)
