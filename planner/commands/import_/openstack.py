"""`planner import openstack`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from instances.errors import InputError, located
from planner.options import (
    Anonymize,
    Orders,
    OutputFile,
    ServersAsRequests,
    UsageDays,
    UsageSource,
    UsageUntil,
)
from planner.outputs import check_outputs, deliver, deliver_import
from planner.run import announce, attended


def openstack(
    more: Annotated[list[Path] | None, Argument(metavar="", hidden=True)] = None,
    cloud: Annotated[
        str | None,
        Option(metavar="NAME", help="A cloud of clouds.yaml.  [default: the OS_* variables]"),
    ] = None,
    folder: Annotated[
        Path | None, Option("--from", metavar="FOLDER", help="Read saved client output instead.")
    ] = None,
    database: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="The saved output of --print-query.")
    ] = None,
    nova_conf: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="A file or folder with PCI aliases and max_limit."),
    ] = None,
    overlay: Annotated[
        Path | None, Option(metavar="FILE", help="GPU layouts and the costs of hosts.")
    ] = None,
    history: Annotated[
        float | None,
        Option(metavar="DAYS", help="Make requests of the boots and deletions of the last days."),
    ] = None,
    concurrency: Annotated[
        int, Option(metavar="N", min=1, max=64, help="How many API requests run at once.")
    ] = 8,
    print_script: Annotated[
        bool, Option("--print-script", help="Print a read-only script that fills a --from folder.")
    ] = False,
    print_query: Annotated[
        bool, Option("--print-query", help="Print the read-only SQL for --database.")
    ] = False,
    print_api_query: Annotated[
        bool, Option("--print-api-query", help="Print the SQL for a history's zones and groups.")
    ] = False,
    usage: UsageSource = None,
    usage_days: UsageDays = None,
    usage_until: UsageUntil = None,
    orders: Orders = None,
    servers_as_requests: ServersAsRequests = False,
    anonymize: Anonymize = False,
    output: OutputFile = None,
) -> None:
    """An OpenStack cloud, read-only."""
    from instances.importers.openstack.build import build_instance
    from instances.importers.openstack.database import read_database
    from instances.importers.openstack.history import window_start
    from instances.importers.openstack.overlay import apply_overlay, read_overlay
    from instances.importers.openstack.queries import api_query_text, query_text
    from instances.importers.openstack.saved.reader import collection_script, read_saved
    from instances.importers.openstack.sdk import read_api
    from instances.importers.usage.sources import UsageSources
    from instances.nova import reader
    from planner.reshaping import reshaped_by_command

    if sum(map(bool, (cloud, folder, print_script, print_query))) > 1:
        raise InputError("give only one of --cloud, --from, --print-script and --print-query")
    if print_api_query and (cloud or folder or print_script or print_query):
        raise InputError("give --print-api-query alone")
    since = None if history is None else window_start(history)
    if more and not database:
        raise InputError("a path needs its option, such as --from or --database", file=more[0])
    tables, confs = [*(database or ()), *(more or ())], nova_conf or []
    sources = UsageSources.of(usage, usage_days, usage_until)
    saved = folder.rglob("*") if folder else ()
    check_outputs([output], *saved, *tables, *confs, overlay, orders, *sources.files)
    if print_script or print_query or print_api_query:
        query = query_text(since) if print_query else api_query_text()
        deliver(collection_script() if print_script else query, output)
        return
    # The files come first, so that a fault in one does not waste a long read.
    hardware = read_database(tables)
    aliases = [alias for path in confs for alias in reader.read_nova_conf(path).aliases]
    additions = read_overlay(overlay) if overlay else None
    max_limit = next(filter(None, map(reader.read_max_limit, reversed(confs))), None)
    if folder:
        snapshot = read_saved(folder, max_limit)
    else:
        with attended():
            snapshot = read_api(cloud, announce, concurrency, since)
    instance = build_instance(snapshot, hardware, aliases, since)
    if additions:
        with located(file=overlay or ""):
            instance = apply_overlay(instance, additions)
    instance = reshaped_by_command(instance, sources, anonymize, servers_as_requests, orders)
    deliver_import(instance, output)
