"""What nodes and guests used at the moment when `/cluster/resources` was saved."""

from collections.abc import Iterable
from math import ceil

from instances.formats.schema import OwnLoadSpec, PresentLoadSpec
from instances.importers.proxmox.files import Guest, Node
from instances.model.present_load import Use, total_use

_MIB = 2**20


def present_load(guest: Guest) -> PresentLoadSpec | None:
    """None unless the list gives both its CPU and its memory use."""
    if not (use := _listed_use(guest, guest.listed_cpus)):
        return None
    usual = guest.listed_cpus == ceil(guest.maxcpu)
    return PresentLoadSpec(**use._asdict(), max_cpus=None if usual else guest.listed_cpus)


def own_load(node: Node, running: Iterable[Guest]) -> OwnLoadSpec | None:
    """What the node uses beyond its guests, which stays behind when they move."""
    if not (whole := _listed_use(node, int(node.maxcpu))):
        return None
    guests = (_listed_use(g, g.listed_cpus) for g in running if g.node == node.node)
    own = total_use([whole, *(use.negated() for use in guests if use)])
    return OwnLoadSpec(**own._asdict())


def _listed_use(entry: Node, cpus: float) -> Use | None:
    if entry.cpu is None or entry.mem is None:
        return None
    return total_use([Use(entry.cpu * cpus, entry.mem / _MIB)])
