"""`planner simulate`."""

import time

import planner
from planner.cli.result import deliver_result
from planner.options import AsJson, HtmlFile, InstanceFile, OutputFile, PolicyName, Seed
from planner.outputs import check_outputs


def simulate(
    instance: InstanceFile,
    policy: PolicyName = "nova",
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
