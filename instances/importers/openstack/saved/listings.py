"""What an output describes. One saved with `-c` may have too few columns to tell by itself."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from instances.importers.openstack.saved.rows import column_key


@dataclass(frozen=True)
class ListCommand:
    """One of the client's `list` commands."""

    command: str
    needed: tuple[str, ...] = ()
    """The columns without which its rows are of no use. `a or b` is met by either."""
    others: str = ""
    """Its other columns, in any release, by `column_key`."""
    identity: tuple[str, ...] = ()
    """The columns that tell which thing a row is about."""

    def lacks(self, keys: Collection[str]) -> list[str]:
        return [c for c in self.needed if not any(column_key(n) in keys for n in c.split(" or "))]

    def has(self, keys: Collection[str]) -> bool:
        """Whether it prints all of these columns."""
        needed = (column_key(name) for column in self.needed for name in column.split(" or "))
        return set(keys) <= {*needed, *self.others.split()}

    def is_met_by(self, keys: Collection[str]) -> bool:
        """Whether these include its needed columns. A single one says too little."""
        return len(self.needed) > 1 and not self.lacks(keys)


LISTINGS = {
    "provider": ListCommand(
        "resource provider list",
        ("uuid", "name"),
        "generation rootprovideruuid parentprovideruuid",
        ("uuid",),
    ),
    "inventory": ListCommand(
        "resource provider inventory list",
        ("resource_class", "total", "reserved", "allocation_ratio"),
        "minunit maxunit stepsize used",
        ("resource_class",),
    ),
    "usage": ListCommand("resource provider usage show", ("resource_class", "usage")),
    "trait": ListCommand("resource provider trait list", ("name",)),
    "membership": ListCommand("resource provider aggregate list", ("uuid",)),
    "consumer": ListCommand("resource provider show --allocations", ("allocations",)),
    "hypervisor": ListCommand(
        "hypervisor list",
        ("Hypervisor Hostname",),
        "id hypervisortype hostip state vcpusused vcpus memorymbused memorymb",
        ("Hypervisor Hostname",),
    ),
    "service": ListCommand(
        "compute service list",
        ("Binary", "Host"),
        "id zone status state updatedat disabledreason forceddown",
        ("Binary", "Host"),
    ),
    "aggregate": ListCommand(
        "aggregate list --long",
        ("Name", "Hosts"),
        "id uuid availabilityzone properties",
        ("Name",),
    ),
    "flavor": ListCommand(
        "flavor list --all --long",
        ("Name", "VCPUs", "RAM", "Disk", "Properties"),
        "id ephemeral ispublic swap rxtxfactor",
        ("Name",),
    ),
    "server": ListCommand(
        "server list --all-projects --long",
        ("ID", "Status", "Host"),
        "name taskstate powerstate networks image imagename imageid flavor flavorname flavorid "
        "availabilityzone pinnedavailabilityzone properties schedulerhints projectid userid "
        "hoststatus createdat securitygroups",
        ("ID",),
    ),
    "group": ListCommand(
        "server group list --all-projects --long",
        ("ID", "Policy or Policies", "Members"),
        "name projectid userid",
        ("ID",),
    ),
    "migration": ListCommand(
        "server migration list",
        ("UUID or Id", "Server UUID", "Status"),
        "sourcenode destnode sourcecompute destcompute desthost oldflavor newflavor type "
        "createdat updatedat project user",
        ("Server UUID", "Status"),
    ),
    "version": ListCommand("versions show"),
}
# The first entry whose columns an output has tells its kind.
_SIGNATURES = (
    ("version", {"servicetype", "maxmicroversion"}),
    ("migration", {"sourcenode", "serveruuid"}),
    ("hypervisor", {"hypervisorhostname"}),
    ("service", {"binary", "host"}),
    ("flavor", {"ram", "vcpus"}),
    ("inventory", {"resourceclass", "total"}),
    ("usage", {"resourceclass", "usage"}),
    ("provider", {"uuid", "generation"}),
    ("provider", {"uuid", "parentprovideruuid"}),
    ("provider", {"uuid", "rootprovideruuid"}),
    ("provider", {"uuid", "allocations"}),
    ("consumer", {"allocations"}),
    ("group", {"id", "policy"}),
    ("group", {"id", "policies"}),
    ("server", {"id", "status", "host", "flavor"}),
    ("server", {"id", "name", "status", "host"}),
    ("server", {"id", "name", "status", "networks"}),
    ("aggregate", {"name", "hosts"}),
    ("aggregate", {"name", "availabilityzone"}),
)
_WHOLE_OUTPUTS = {("name",): "trait", ("uuid",): "membership", ("name", "uuid"): "provider"}
_GLOBAL_OPTIONS = r"(?:--\S+ +(?:(?!--)\S+ +)?)*"


def listed_by(command: str) -> str | None:
    """The kind that an echoed command lists."""
    for kind, listing in LISTINGS.items():
        words = listing.command.partition(" --")[0].replace(" ", " +")
        if kind != "consumer" and re.match(rf"{_GLOBAL_OPTIONS}{words}\b", command):
            return kind
    return None


def kind_of(keys: Collection[str], named: str | None = None, guess: bool = True) -> str | None:
    """What an output with these columns describes, given the kind that its label names.

    `guess` allows for columns that many commands print, such as a lone `name`.
    """
    present = set(filter(None, keys))
    if named and present and LISTINGS[named].has(present):
        return named
    known = next((kind for kind, columns in _SIGNATURES if columns <= present), None)
    if not known and named and LISTINGS[named].is_met_by(present):
        return named
    return known or (_WHOLE_OUTPUTS.get(tuple(sorted(present))) if guess else None)


def is_header(keys: Collection[str]) -> bool:
    present = set(filter(None, keys))
    return bool(present) and any(kind_of(present, kind) for kind in LISTINGS)
