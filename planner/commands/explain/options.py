"""`planner explain`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import planner
from instances.formats.json_file import collector_paused
from planner.options import AsJson, OutputFile, PolicyName, Seed
from planner.outputs import check_outputs, deliver_document, show


def explain(
    instance: Annotated[
        str | None,
        Argument(metavar="[INSTANCE]", help="An instance file, or example:NAME. --log needs none."),
    ] = None,
    flavor: Annotated[
        str | None, Option(metavar="F", help="Boot this flavor on the running cloud.")
    ] = None,
    count: Annotated[int | None, Option(metavar="N", help="So many of the flavor.")] = None,
    group: Annotated[str | None, Option(metavar="G", help="In this server group.")] = None,
    zone: Annotated[str | None, Option(metavar="Z", help="In this availability zone.")] = None,
    project: Annotated[str | None, Option(metavar="ID", help="For this project.")] = None,
    request: Annotated[
        str | None, Option(metavar="NAME", help="A request of the file, at its turn in the replay.")
    ] = None,
    policy: PolicyName = "nova",
    release: Annotated[
        str | None, Option(metavar="R", help="Go by this release's defaults, such as 2024.1.")
    ] = None,
    log: Annotated[
        list[Path] | None,
        Option(metavar="FILE", readable=False, help="A Nova or Placement log; may be repeated."),
    ] = None,
    request_id: Annotated[
        str | None, Option(metavar="ID", help="Read only this request of the log.")
    ] = None,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="For fixes and a batch's conflict.")
    ] = 20,
    seed: Seed = 0,
    as_json: AsJson = False,
    output: OutputFile = None,
) -> None:
    """Say why a guest finds no host, or lands where it does.

    With no --flavor, --request or --log, explain the file's whole batch.
    """
    from planner.commands.explain.view import explanation_view

    check_outputs([output], as_json, instance, policy, *map(str, log or ()))
    with collector_paused():
        cloud = None if instance is None else planner.load(instance)
        gc.freeze()  # or every later collection would walk the whole cloud
    report = planner.explain(
        cloud,
        flavor=flavor,
        request=request,
        count=count,
        group=group,
        zone=zone,
        project=project,
        policy=policy,
        release=release,
        log=log or (),
        request_id=request_id,
        time_limit=time_limit,
        seed=seed,
    )
    if deliver_document(report.to_dict, output, as_json):
        show(explanation_view(report), crop=False)
