"""Signs that Placement counts one thing several times, which only the overlay can confirm."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from instances.formats.caveats import PACKINGS
from instances.formats.schema import HostSpec, ProviderSpec
from instances.importers.notes import Scope, note_on

SAME_DISK = Scope("a disk pool that hosts may share", needs=("DISK_GB",), on_hosts=True)
CARD_LIMIT = Scope("how many vGPUs a card makes", PACKINGS, ("VGPU",), on_hosts=True)
# Two hosts with like disks are too common to mention.
_FEWEST_SHARING = 3
_FUNCTION = re.compile(r".*pci_([0-9a-f]{4,}_[0-9a-f]{2})_[0-9a-f]{2}_[0-7]", re.IGNORECASE)


def hints(hosts: Sequence[HostSpec]) -> Iterator[str]:
    by_size: defaultdict[int, list[str]] = defaultdict(list)
    for host in hosts:
        if disk := host.inventories.get("DISK_GB"):
            by_size[disk.total].append(host.name)
    yield from note_on(
        "disks of one size count as local. If they are one pool, such as Ceph or NFS, far fewer "
        "guests may fit: declare it under `shared_disks` in an --overlay, for",
        (name for names in by_size.values() if len(names) >= _FEWEST_SHARING for name in names),
        SAME_DISK,
    )
    yield from note_on(
        "each virtual function of a card reports a VGPU, and the card may make fewer: give "
        "`vgpus_per_card` (its type's max_instances) in an --overlay, for",
        (host.name for host in hosts if vgpu_cards(host)),
        CARD_LIMIT,
    )


def vgpu_cards(host: HostSpec) -> list[list[ProviderSpec]]:
    """The virtual functions of each card: providers of one VGPU that are on the same PCI bus."""
    buses: defaultdict[str, list[ProviderSpec]] = defaultdict(list)
    for provider in host.providers:
        vgpus, address = provider.inventories.get("VGPU"), _FUNCTION.fullmatch(provider.name)
        if address and vgpus and vgpus.total == 1 and not vgpus.reserved:
            buses[address[1].lower()].append(provider)
    return [functions for functions in buses.values() if len(functions) > 1]
