"""`planner solve`."""

import time
from enum import StrEnum
from typing import Annotated

from typer import Option

from planner.cli.interrupt import on_interrupt
from planner.cli.result import deliver_result
from planner.options import (
    AsJson,
    Filters,
    HtmlFile,
    InstanceFile,
    OutputFile,
    Seed,
    TimeLimit,
    Workers,
)
from planner.outputs import check_outputs


class Goal(StrEnum):
    cost = "cost"
    balance = "balance"


def solve(
    instance: InstanceFile,
    policy: Filters = None,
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
    html: HtmlFile = None,
) -> None:
    """Find the best packing, with proven bounds.

    Ctrl-C returns the best packing so far.
    """
    started = time.monotonic()
    from planner.api import chosen_policy, load
    from planner.settings import load_weights, start_budget
    from planner.terminal.progress import ProgressLine

    progress = ProgressLine()
    budget = start_budget(time_limit, workers, seed, started, progress.report)
    weights = load_weights(objective, cpu_weight, memory_weight)
    check_outputs([output, html], as_json, instance, policy)
    obeyed = None if policy is None else chosen_policy(policy)
    cloud = load(instance)
    with on_interrupt(budget.stop), progress.shown(budget):
        from planner.commands.solve.analysis import best_packing
        from planner.solving import in_thread

        result = in_thread(budget, lambda: best_packing(cloud, budget, weights, obeyed))
    ending = "Interrupted after" if budget.stopped else "Took"
    took = f"{ending} {time.monotonic() - started:.1f} s; verified."
    deliver_result(cloud, result, took, as_json, output, html)
