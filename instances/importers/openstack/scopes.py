"""What each kind of gap in an OpenStack import bears on."""

from collections.abc import Iterable

from instances.formats.caveats import BOUNDS, EVERY_FIGURE, HINTS, PACKINGS
from instances.importers.notes import Scope

REMARK = Scope()
OF_SERVERS = Scope(needs=("evacuation",))
HISTORY = Scope(needs=("history",))
TOPOLOGY = Scope("NUMA cells and PCI devices", BOUNDS, ("cells", "devices"), on_hosts=True)
DEVICES = Scope("PCI devices", BOUNDS, ("devices",), on_hosts=True)
DEVICE_CELLS = Scope("the cells of PCI devices", EVERY_FIGURE, ("local-devices",), on_hosts=True)
FUNCTIONS = Scope(
    "PFs and VFs that exclude each other", PACKINGS, ("physical-functions",), on_hosts=True
)
CAPABILITIES = Scope("the capabilities of nodes", BOUNDS, ("capabilities",), on_hosts=True)
INVENTORIES = Scope("some providers' inventories", BOUNDS)
CHILD_INVENTORIES = Scope("some devices' inventories", BOUNDS, ("device-resources",))
PARENTS = Scope("the hosts of some providers", BOUNDS)
FLAVOR_DISKS = Scope("the flavors' ephemeral disks and swap", PACKINGS, ("DISK_GB",))
AGGREGATE_KEYS = Scope("the keys of aggregates", EVERY_FIGURE)
TRAITS = Scope("some providers' traits", EVERY_FIGURE, ("traits",))
SERVICES = Scope("which hosts are disabled", PACKINGS)
ZONES = Scope("which hosts are in which zone", EVERY_FIGURE, ("zone",))
SERVERS = Scope("the running servers", PACKINGS, ("evacuation", "group"))
GROUPS = Scope("server groups", PACKINGS, ("evacuation",))
GROUP_LIMITS = Scope("max_server_per_host", BOUNDS, ("group",))


def of_hints(guests: Scope, flavors: Iterable[str] = ()) -> Scope:
    """The scope of scheduler hints, which bear on these guests only if a filter reads them."""
    return Scope(needs=(HINTS, *guests.needs), flavors=tuple(dict.fromkeys(flavors)))


def of_cells(fact: str) -> Scope:
    """The scope of something that a host's cells have, and that the format cannot hold."""
    return Scope(fact, PACKINGS, ("cells",), on_hosts=True)
