"""The options of `planner solve`."""

from enum import StrEnum
from typing import Annotated, Unpack

from typer import Option

import planner
from planner.command import Reply, command
from planner.options import Filters, InstanceFile, SearchSettings, Value
from planner.run import start_budget


class Goal(StrEnum):
    """The last of the ranked objectives."""

    cost = "cost"
    balance = "balance"


@command
def solve(
    instance: InstanceFile,
    policy: Filters = None,
    value: Value = None,
    objective: Annotated[
        Goal, Option(help="The last objective: least host cost, or least peak load.")
    ] = Goal.cost,
    cpu_weight: Annotated[
        float | None,
        Option(metavar="W", help="CPU's weight in the load, for balance.  [default: 1]"),
    ] = None,
    memory_weight: Annotated[
        float | None,
        Option(metavar="W", help="Memory's weight in the load, for balance.  [default: 1]"),
    ] = None,
    **search: Unpack[SearchSettings],
) -> Reply:
    """Find the best packing, with proven bounds.

    Ctrl-C returns the best packing so far.
    """
    from planner.commands.solve.weights import load_weights
    from planner.questions.packing.report import PackingReport

    # These refuse bad options before a large file is read.
    start_budget(search["time_limit"], search["workers"], search["seed"])
    load_weights(objective, cpu_weight, memory_weight)
    cloud = planner.load(instance)
    result = planner.solve(
        cloud,
        policy=policy,
        value=value,
        objective=objective.value,
        cpu_weight=cpu_weight,
        memory_weight=memory_weight,
        **search,
    )
    return Reply(PackingReport(cloud, result))
