"""The options of `planner explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import planner
from planner.command import Reply, command
from planner.options import (
    READS,
    BootFromVolume,
    ImageProperty,
    PolicyName,
    Port,
    ReleaseName,
    Seed,
)


@command
def explain(
    instance: Annotated[
        str | None,
        Argument(metavar="[INSTANCE]", help="An instance file, or example:NAME. --log needs none."),
        READS,
    ] = None,
    flavor: Annotated[
        str | None, Option(metavar="F", help="Boot this flavor on the running cloud.")
    ] = None,
    count: Annotated[int | None, Option(metavar="N", help="How many guests to boot.")] = None,
    group: Annotated[str | None, Option(metavar="G", help="Their server group.")] = None,
    zone: Annotated[str | None, Option(metavar="Z", help="Their availability zone.")] = None,
    project: Annotated[str | None, Option(metavar="ID", help="Their project.")] = None,
    boot_from_volume: BootFromVolume = None,
    image_property: ImageProperty = None,
    port: Port = None,
    request: Annotated[
        str | None, Option(metavar="NAME", help="A request of the file, at its turn in the replay.")
    ] = None,
    server: Annotated[
        str | None, Option(metavar="NAME", help="A running server to move, by name or id.")
    ] = None,
    migrate: Annotated[bool, Option("--migrate", help="Migrate the server.")] = False,
    evacuate: Annotated[bool, Option("--evacuate", help="Evacuate the server.")] = False,
    resize: Annotated[
        str | None, Option(metavar="F", help="Resize the server to this flavor.")
    ] = None,
    policy: PolicyName = None,
    release: ReleaseName = None,
    log: Annotated[
        list[Path] | None,
        Option(metavar="FILE", readable=False, help="A Nova or Placement log; may be repeated."),
        READS,
    ] = None,
    request_id: Annotated[
        str | None, Option(metavar="ID", help="Read only this request of the log.")
    ] = None,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="Stop the replay and the searches after this.")
    ] = 20,
    seed: Seed = 0,
) -> Reply:
    """Say why a guest finds no host, or lands where it does.

    With no --flavor, --request, --server or --log, explain the file's whole batch.
    """
    report = planner.explain(
        instance,
        flavor=flavor,
        request=request,
        count=count,
        group=group,
        zone=zone,
        project=project,
        boot_from_volume=boot_from_volume,
        image_properties=image_property,
        ports=port or (),
        server=server,
        migrate=migrate,
        evacuate=evacuate,
        resize=resize,
        policy=policy,
        release=release,
        log=log or (),
        request_id=request_id,
        time_limit=time_limit,
        seed=seed,
    )
    return Reply(report)
