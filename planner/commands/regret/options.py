"""The options of `planner regret`."""

from typing import Annotated, Unpack

from typer import Option

import planner
from planner.command import UNDECIDED, Reply, command
from planner.options import (
    POLICY_HELP,
    READS,
    Cluster,
    InstanceFile,
    SearchSettings,
    Value,
)


@command
def regret(
    instance: InstanceFile,
    policy: Annotated[
        list[str] | None,
        Option(
            metavar="P",
            help=f"{POLICY_HELP} Repeat it.  [default: the instance's or nova, and the classics]",
        ),
        READS,
    ] = None,
    value: Value = None,
    shuffles: Annotated[int, Option(metavar="N", help="How many other arrival orders to try.")] = 0,
    fleet: Annotated[
        bool, Option(help="Find the smallest fleet on which each policy gives the same service.")
    ] = False,
    service: Annotated[
        str | None,
        Option(
            metavar="SHARE",
            help="Size the fleet to serve this share of each pool's requests, by --value or else "
            "by size. 1 refuses nobody.  [default: what the first policy serves today]",
        ),
    ] = None,
    fleet_orders: Annotated[
        int, Option(metavar="N", help="How many orders of hosts --fleet tries, if time allows.")
    ] = 5,
    cluster: Cluster = None,
    max_regret: Annotated[
        str | None,
        Option(
            metavar="LIMIT",
            help="Exit 1 if a policy is proven to lose more admitted value, such as 3 or 2.5%.",
        ),
    ] = None,
    **search: Unpack[SearchSettings],
) -> Reply:
    """Rank policies by how far each falls short of the optimum.

    Ctrl-C ends the search early, and leaves wider intervals. With --max-regret, it exits 3 if
    the replays were cut short and no failure is proven.
    """
    from planner.commands.regret.threshold import Threshold

    threshold = None if max_regret is None else Threshold.parse(max_regret)
    report = planner.regret(
        instance,
        policy or None,
        value=value,
        shuffles=shuffles,
        fleet=fleet,
        service=service,
        fleet_orders=fleet_orders,
        cluster=cluster,
        **search,
    )
    if not threshold:
        return Reply(report)
    messages = list(threshold.judge(report))
    failed = any(severity == "failed" for severity, _ in messages)
    decided = report.complete and not any(entry.doubt for entry in report.policies)
    return Reply(report, 1 if failed else 0 if decided else UNDECIDED, messages=messages)
