"""A pool's capacity: what it has, what is free, and how much of that a flavor can use."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from instances.formats.doubt import Figure, Range
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.holdings import PORTS, devices, held, offered, resource_order
from instances.model.host import Host
from planner.commands.report.report import Resource
from planner.questions.headroom import Headroom, ranges


def pool_resources(
    cloud: Cloud, hosts: Sequence[Host], answers: Sequence[Headroom], flavors: int
) -> tuple[Resource, ...]:
    """Of these hosts and their child providers. `answers` may lack some of their `flavors`."""
    capacity, free, usable = Counter[str](), Counter[str](), Counter[str]()
    used, taken = held(cloud), _most_taken(cloud, answers)
    for host in (host for host in hosts if host.in_service):
        capacity += (own := offered(host))
        free += (left := own - used[host.name])
        usable += left & taken[host.name]
        if taken[host.name]:  # No flavor asks for a port, and any guest may bring one.
            usable[PORTS] += left[PORTS] - min(left[PORTS], taken[host.name][PORTS])
    sure = not any(Figure.BEST in answer.doubt for answer in answers)
    complete = 0 < len(answers) == flavors and all(ranges(a, a.doubt)[1].is_exact for a in answers)
    names = sorted(capacity, key=resource_order)
    return tuple(
        Resource(
            n, capacity[n], free[n], Range(usable[n] * sure, (usable if complete else free)[n])
        )
        for n in names
    )


def _most_taken(cloud: Cloud, answers: Sequence[Headroom]) -> defaultdict[str, Counter[str]]:
    """By host and resource, the most that the best packing of any one flavor takes."""
    most = defaultdict[str, Counter[str]](Counter)
    for answer in answers:
        demand, taken = answer.cloud.request_named[answer.flavor].demand, dict[str, Counter[str]]()
        for host, placement, guests in _seats(cloud, answer):
            one = Counter(demand.on(host.hardware).resources) + devices(host, placement.pci)
            for provider in host.shared_providers:
                one.subtract(placement.providers.get(provider.name, {}))
            taken.setdefault(host.name, Counter()).update({r: n * guests for r, n in one.items()})
        for name, amounts in taken.items():
            most[name] |= amounts
    return most


def _seats(cloud: Cloud, answer: Headroom) -> Iterator[tuple[Host, Placement, int]]:
    """The best packing of a flavor, as so many guests like one placement on each host."""
    yield from ((cloud.host_named[p.host], p, 1) for _, p in answer.count.placed)
    left = answer.fits  # A shared provider may allow fewer than the hosts do.
    for share in answer.count.by_class or ():
        for index in share.hosts if share.placed else ():
            guests = min(left, len(share.placed))
            left -= guests
            yield cloud.hosts[index], share.placed[0][1], guests
