"""The options of `planner capacity`."""

from typing import Annotated, Unpack

from typer import Option

import planner
from planner.command import Reply, command
from planner.options import BootFromVolume, ImageProperty, InstanceFile, Port, Search


@command
def capacity(
    instance: InstanceFile,
    flavor: Annotated[
        list[str] | None, Option(metavar="F", help="Repeatable.  [default: every flavor]")
    ] = None,
    mix: Annotated[
        str | None, Option(metavar="A=2,B=1", help="Count whole sets of these flavors.")
    ] = None,
    zone: Annotated[str | None, Option(metavar="Z", help="Use only this zone's hosts.")] = None,
    aggregate: Annotated[
        str | None, Option(metavar="A", help="Use only this aggregate's hosts.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="zone|aggregate", help="Also answer for each one.")
    ] = None,
    with_pending: Annotated[
        bool, Option("--with-pending", help="Let the policy place the file's requests first.")
    ] = False,
    boot_from_volume: BootFromVolume = None,
    image_property: ImageProperty = None,
    port: Port = None,
    **search: Unpack[Search],
) -> Reply:
    """Count how many more guests fit, by policy and at best.

    Ctrl-C returns the counts so far.
    """
    report = planner.capacity(
        instance,
        flavor or (),
        mix=mix,
        zone=zone,
        aggregate=aggregate,
        by=by,
        with_pending=with_pending,
        boot_from_volume=boot_from_volume,
        image_properties=image_property,
        ports=port or (),
        **search,
    )
    return Reply(report)
