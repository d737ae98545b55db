"""`planner simulate`."""

import time
from typing import Annotated

from typer import Option

import planner
from planner.cli.options import POLICY_HELP, AsJson, HtmlFile, InstanceFile, OutputFile, Seed
from planner.cli.output import check_outputs
from planner.cli.result import deliver_result


def simulate(
    instance: InstanceFile,
    policy: Annotated[str, Option(metavar="P", help=POLICY_HELP)] = "nova",
    seed: Seed = 0,
    as_json: AsJson = False,
    output: OutputFile = None,
    html: HtmlFile = None,
) -> None:
    """Replay a policy on the requests, in order of arrival."""
    started = time.monotonic()
    check_outputs([output, html], as_json, instance, policy)
    cloud = planner.load(instance)
    result = planner.simulate(cloud, policy, seed=seed)
    took = f"Took {time.monotonic() - started:.1f} s."
    deliver_result(cloud, result, took, as_json, output, html)
