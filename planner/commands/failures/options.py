"""`planner failures`."""

import time
from typing import Annotated

from typer import Argument, Exit, Option

from instances.errors import InputError
from planner.cli.watching import watched
from planner.options import (
    AsJson,
    InstanceFile,
    OutputFile,
    PolicyName,
    Seed,
    TimeLimit,
    Workers,
)
from planner.outputs import check_outputs, deliver_document, show

_EXIT_CODES = {True: 0, False: 1, None: 3}


def failures(
    instance: InstanceFile,
    more_hosts: Annotated[list[str] | None, Argument(metavar="", hidden=True)] = None,
    hosts: Annotated[
        int | None, Option(metavar="K", help="Lose any K hosts at once.  [default: 1]")
    ] = None,
    aggregate: Annotated[
        list[str] | None, Option(metavar="NAME", help="Lose this aggregate. Repeat for more cases.")
    ] = None,
    each: Annotated[
        str | None,
        Option(metavar="KEY", help="Lose each value of this aggregate metadata, such as rack."),
    ] = None,
    drain: Annotated[
        list[str] | None, Option(metavar="HOST...", help="Empty these hosts together.")
    ] = None,
    policy: PolicyName = "nova",
    time_limit: TimeLimit = 60,
    workers: Workers = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    output: OutputFile = None,
) -> None:
    """Check that guests of lost or drained hosts find new homes.

    Exits 1 if the scheduler fails in some case, and 3 if none failed but some were not tried.
    Ctrl-C returns the cases tried so far.
    """
    started = time.monotonic()
    if more_hosts and not drain:
        raise InputError(f"unexpected argument {more_hosts[0]!r}; hosts to empty follow --drain")
    check_outputs([output], as_json, instance, policy)
    from planner.commands.failures.analysis import failures_within
    from planner.commands.failures.view import failure_summary

    drained = [*(drain or ()), *(more_hosts or ())]
    with watched(time_limit, workers, seed, started) as budget:
        report = failures_within(budget, instance, hosts, aggregate or (), each, drained, policy)
    if deliver_document(report.to_dict, output, as_json):
        show(failure_summary(report))
    raise Exit(_EXIT_CODES[report.policy_survives])
