"""The low end of a headroom, where missing facts concern only some of the hosts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from instances.formats.caveats import PACKINGS, Caveat
from instances.formats.doubt import Figure
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.holdings import held
from solvers import Budget, HeadroomCount, HeadroomCounter

_DISK = "DISK_GB"


def with_suspected_pools(cloud: Cloud, caveats: Iterable[Caveat]) -> Iterator[Caveat]:
    """A hint at a disk pool becomes a missing fact. This is for counts that disk limits."""
    return (replace(c, bears_on=PACKINGS) if any(_pools(cloud, c)) else c for c in caveats)


def guaranteed(
    counter: HeadroomCounter,
    whole: HeadroomCount,
    guests: Sequence[Request],
    caveats: Iterable[Caveat],
    figure: Figure,
) -> int:
    """How many the scheduler places, or fit at best, however the missing facts turn out."""
    cloud, open_ = counter.cloud, [c for c in caveats if c.is_missing_fact and figure in c.bears_on]
    if not (open_ and whole.by_class and all(caveat.hosts for caveat in open_)):
        return 0
    [guest] = guests

    def count(hosts: Iterable[int]) -> int:
        own = counter.count_on(list(hosts), whole, guests, Budget(0))
        return own.by_policy if figure is Figure.SCHEDULER else own.found

    doubts = Counter(host for caveat in open_ for host in _named(cloud, caveat))
    in_pools = (
        min(count(h for h in hosts if doubts[h] == 1), free // guest.demand.resources[_DISK])
        for caveat in open_
        for hosts, free in _pools(cloud, caveat)
    )
    everywhere = range(len(cloud.hosts))
    return min(count(everywhere), count(h for h in everywhere if h not in doubts) + sum(in_pools))


def _named(cloud: Cloud, caveat: Caveat) -> list[int]:
    names = set(caveat.hosts)
    return [index for index, host in enumerate(cloud.hosts) if names & {host.name, host.spec.name}]


def _pools(cloud: Cloud, caveat: Caveat) -> Iterator[tuple[list[int], int]]:
    """The hosts of each pool that a caveat hints at, and the GiB that would be free in it.

    Hosts that together hold more than one of their disks could are taken to have their own.
    """
    if caveat.needs != (_DISK,) or caveat.aside or not caveat.not_modelled:
        return
    used = held(cloud)
    by_size: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for index in _named(cloud, caveat):
        if disk := cloud.hosts[index].hardware.root.inventories.get(_DISK):
            by_size[disk.total][index] = disk.capacity
    for capacities in by_size.values():
        free = min(capacities.values()) - sum(used[cloud.hosts[h].name][_DISK] for h in capacities)
        if free >= 0 and len(capacities) > 1:
            yield list(capacities), free
