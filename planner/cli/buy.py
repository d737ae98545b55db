"""`planner buy`."""

import time
from typing import Annotated

from typer import Option

from planner.cli.options import (
    AsJson,
    InstanceFile,
    Orders,
    OutputFile,
    PolicyName,
    Seed,
    TimeLimit,
    Workers,
)
from planner.cli.output import check_outputs, deliver_document, show
from planner.cli.watching import watched


def buy(
    instance: InstanceFile,
    catalogue: Annotated[
        str | None,
        Option(metavar="FILE", help="Priced host types, in JSON or YAML.  [default: those owned]"),
    ] = None,
    orders: Orders = None,
    growth: Annotated[
        float | None, Option(metavar="PERCENT", help="Compound growth in guests, each month.")
    ] = None,
    months: Annotated[int | None, Option(metavar="N", help="How long the growth lasts.")] = None,
    survive_failure: Annotated[
        bool, Option("--survive-failure", help="Leave room to lose any one host.")
    ] = False,
    policy: PolicyName = "nova",
    time_limit: TimeLimit = 60,
    workers: Workers = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    output: OutputFile = None,
) -> None:
    """Find the cheapest hosts to buy for an order or for growth.

    Ctrl-C returns the best answer so far.
    """
    started = time.monotonic()
    from planner.purchases.api import buy_within
    from planner.terminal.purchases import purchase_report

    check_outputs([output], as_json, instance, policy, catalogue, str(orders or ""))
    with watched(time_limit, workers, seed, started) as search:
        report = buy_within(
            search, instance, catalogue, orders, growth, months, survive_failure, policy
        )
    if deliver_document(report.to_dict, output, as_json):
        show(purchase_report(report))
