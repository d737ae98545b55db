"""`planner generate`."""

from typing import Annotated

from typer import Option

from instances.errors import InputError
from planner.options import OutputFile, Seed
from planner.outputs import check_outputs, deliver_instance


def generate(
    hosts: Annotated[int, Option(metavar="N", help="The number of hosts.")] = 20,
    requests: Annotated[
        int | None, Option(metavar="N", help="The number of requests, in place of --load.")
    ] = None,
    load: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="The share of the CPUs that all guests ask for.  [default: 0.85]"
        ),
    ] = None,
    running: Annotated[
        float, Option(metavar="SHARE", help="The share of each host's CPUs that servers hold.")
    ] = 0,
    anti_affinity: Annotated[
        float, Option(metavar="SHARE", help="The share of requests in anti-affinity groups.")
    ] = 0,
    seed: Seed = 0,
    output: OutputFile = None,
) -> None:
    """Make a seeded cloud with NUMA, PCI and MIG."""
    from instances.generate.random_cloud import DEFAULT_LOAD
    from instances.generate.random_cloud import generate as build

    if requests is not None and load is not None:
        raise InputError("give --requests or --load, not both")
    check_outputs([output])
    share = DEFAULT_LOAD if load is None else load
    instance = build(
        hosts, seed, requests=requests, load=share, running=running, anti_affinity=anti_affinity
    )
    deliver_instance(instance, output)
