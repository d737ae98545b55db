"""`planner solve`."""

import time
from enum import StrEnum
from typing import Annotated

from typer import Option

from planner.cli.interrupt import on_interrupt
from planner.cli.options import AsJson, InstanceFile, OutputFile, Seed, TimeLimit, Workers
from planner.cli.output import check_output, deliver_document, show, standard_console


class Goal(StrEnum):
    cost = "cost"
    balance = "balance"


def solve(
    instance: InstanceFile,
    time_limit: TimeLimit = 60,
    workers: Workers = None,
    seed: Seed = 0,
    objective: Annotated[
        Goal, Option(help="The last objective: least host cost, or least peak load.")
    ] = Goal.cost,
    cpu_weight: Annotated[
        float | None, Option(metavar="W", help="Of CPU in the load, for balance.  [default: 1]")
    ] = None,
    memory_weight: Annotated[
        float | None, Option(metavar="W", help="Of memory in the load, for balance.  [default: 1]")
    ] = None,
    as_json: AsJson = False,
    output: OutputFile = None,
) -> None:
    """Find the best packing, with proven bounds.

    Ctrl-C returns the best packing so far.
    """
    started = time.monotonic()
    from planner.api import load
    from planner.settings import load_weights, start_search
    from planner.terminal.progress import ProgressLine
    from planner.terminal.summary import summary

    progress = ProgressLine()
    search = start_search(time_limit, workers, seed, started, progress.report)
    weights = load_weights(objective, cpu_weight, memory_weight)
    check_output(output, instance)
    cloud = load(instance)
    with on_interrupt(search.stop), progress.shown(search):
        from planner.solving import in_thread
        from solvers import exact

        result = in_thread(search, lambda: exact.solve(cloud, search, weights))
    if not deliver_document(result.to_dict, output, as_json):
        return
    ending = "Interrupted after" if search.stopped else "Took"
    rest = f"Saved in {output}" if output else "--json or -o FILE gives the whole result."
    footer = f"{ending} {time.monotonic() - started:.1f} s; verified. {rest}"
    show(summary(standard_console(), cloud, result, footer))
