"""The options of `planner solve`."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from planner.command import Reply, command
from planner.options import Filters, InstanceFile, ReleaseName, Seed, TimeLimit, Value, Workers
from planner.run import start_budget


class Goal(StrEnum):
    """The last of the ranked objectives."""

    cost = "cost"
    balance = "balance"


@command
def solve(
    instance: InstanceFile,
    policy: Filters = None,
    release: ReleaseName = None,
    value: Value = None,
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
) -> Reply:
    """Find the best packing, with proven bounds.

    Ctrl-C returns the best packing so far.
    """
    from planner.commands.solve.analysis import packing_report
    from planner.commands.solve.weights import load_weights

    budget = start_budget(time_limit, workers, seed)
    weights = load_weights(objective, cpu_weight, memory_weight)
    return Reply(packing_report(instance, policy, release, budget, weights, value))
