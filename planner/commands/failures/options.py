"""The options of `planner failures`."""

from typing import Annotated, Unpack

from typer import Argument, Option

import planner
from instances.errors import InputError
from planner.command import UNDECIDED, Reply, command
from planner.options import InstanceFile, QDevice, Search

_EXIT_CODES = {True: 0, False: 1, None: UNDECIDED}


@command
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
    within: Annotated[
        list[str] | None,
        Option(metavar="AGGREGATE_OR_HOST...", help="Lose only hosts of this pool."),
    ] = None,
    qdevice: QDevice = False,
    **search: Unpack[Search],
) -> Reply:
    """Check that guests of lost or drained hosts find new homes.

    Guests on other hosts stay where they are; `planner moves --empty` lets them move too.
    Exits 1 if the scheduler fails in some case, and 3 if none failed but some were not tried.
    Ctrl-C returns the cases tried so far.
    """
    if more_hosts and not drain and not within:
        hint = "hosts to empty follow --drain, and those of a pool --within"
        raise InputError(f"unexpected argument {more_hosts[0]!r}; {hint}")
    report = planner.failures(
        instance,
        hosts=hosts,
        aggregates=aggregate or (),
        each=each,
        drain=[*drain, *(more_hosts or ())] if drain else (),
        within=[*within, *(more_hosts or ())] if within else (),
        qdevice=qdevice,
        **search,
    )
    return Reply(report, _EXIT_CODES[report.policy_survives])
