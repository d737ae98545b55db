"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, TypedDict

from typer import Argument, Option

# These mark the options that name a command's input files, and its own output files.
READS, WRITES = object(), object()

InstanceFile = Annotated[
    str,
    Argument(metavar="INSTANCE", help="An instance file, example:NAME, or - for standard input."),
    READS,
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
OutputFile = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", readable=False, help="Write the JSON to this file."),
]
TimeLimit = Annotated[
    float,
    Option(metavar="SECONDS", help="The time for the whole command, with reading and writing."),
]
OptionalTimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="Stop after this long.  [default: none]")
]
Workers = Annotated[int | None, Option(metavar="N", help="Threads.  [default: one for each core]")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Seeds the random choices.")]
HtmlFile = Annotated[
    Path | None, Option(metavar="FILE", readable=False, help="Write a self-contained HTML page.")
]
CsvFile = Annotated[
    Path | None, Option(metavar="FILE", readable=False, help="Write the main table as CSV.")
]
POLICY_HELP = "A name from `planner policies`, a nova.conf or a folder of them, or FILE.py:NAME."
PolicyName = Annotated[
    str | None,
    Option(metavar="P", help=f"{POLICY_HELP}  [default: the instance's, or else nova]"),
    READS,
]
ReleaseName = Annotated[
    str | None,
    Option(
        metavar="R",
        help="The release of OpenStack (Caracal, 2024.1 or 29) or Proxmox VE (8.4).  "
        "[default: the instance's, or else the newest]",
    ),
]
Filters = Annotated[
    str | None,
    Option("--policy", metavar="P", help=f"Obey this policy's filters. {POLICY_HELP}"),
    READS,
]
Value = Annotated[
    str | None,
    Option(
        metavar="MEASURE",
        help="What a guest is worth: count, vcpus, ram, gpus, a resource class, price, or "
        "FLAVOR=PRICE,...  [default: its value in the file]",
    ),
]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Replay on this Dask scheduler.")]
Processes = Annotated[
    int | None, Option(metavar="N", help="Local processes.  [default: one for each core]")
]
GrowthPercent = Annotated[
    float | None,
    Option(
        metavar="PERCENT",
        help="Compound growth in guests, each month. A history gives the default.",
    ),
]
GrowthMonths = Annotated[
    int | None, Option(metavar="N", help="How many months of that growth to keep room for.")
]
Reserve = Annotated[
    str | None,
    Option(
        metavar="SHARE|none",
        help="What a plan keeps free in each pool and zone. With none, "
        "hosts may be filled.  [default: 18%]",
    ),
]
Ceiling = Annotated[
    str | None,
    Option(
        metavar="SHARE|none",
        help="The share of a host's CPUs that measured load may reach. With none, measurements "
        "limit no move.  [default: 85%, or less if a trial overloads hosts]",
    ),
]
MemoryCeiling = Annotated[
    str | None,
    Option(
        metavar="SHARE", help="The same for measured memory.  [default: only allocations count]"
    ),
]
Keep = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="A server, project, host, aggregate or pool to leave alone. Repeatable.",
    ),
]
QDevice = Annotated[
    bool, Option("--qdevice", help="The Proxmox cluster has a QDevice, which votes too.")
]
UsageSource = Annotated[
    list[str] | None,
    Option(
        metavar="SOURCE",
        help="Attach measured use: a CSV file, the URL of a Prometheus, or a file or folder of "
        "its replies or of Proxmox's rrddata. Repeatable.",
    ),
]
UsageDays = Annotated[
    float | None,
    Option(metavar="N", help="Take the last N days.  [default: 30 from a URL, all from files]"),
]
UsageUntil = Annotated[
    str | None,
    Option(metavar="TIME", help="Take no use after this ISO date or Unix time."),
]
Anonymize = Annotated[bool, Option("--anonymize", help="Replace every name and id.")]
ServersAsRequests = Annotated[
    bool, Option("--servers-as-requests", help="Empty the hosts, and ask for their guests again.")
]
Orders = Annotated[
    Path | None,
    Option(metavar="FILE", help="Add requests from a CSV file of flavors and counts."),
    READS,
]
BootFromVolume = Annotated[
    bool | None,
    Option(
        "--boot-from-volume/--local-disk",
        help="Where new guests have their root disk.  [default: as most servers of the flavor]",
    ),
]
ImageProperty = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="A property of the new guests' image. Repeatable."),
]
Port = Annotated[
    list[str] | None,
    Option(metavar="PHYSNET[,count=N]", help="An SR-IOV port of each new guest. Repeatable."),
]


class SearchSettings(TypedDict):
    """The options of a search. A command gets them by taking `**search`."""

    release: ReleaseName
    time_limit: TimeLimit
    workers: Workers
    seed: Seed


class Search(SearchSettings):
    """The options of a search under one policy."""

    policy: PolicyName
