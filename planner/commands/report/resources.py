"""A pool's capacity: what it has, what is free, and how much of that a flavor can use."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from instances.formats.doubt import Figure, Range
from instances.model.cloud import Cloud
from instances.model.holdings import PORTS, devices, resource_order
from planner.commands.report.report import PoolResource
from planner.questions.headroom import Headroom, ranges
from planner.questions.usage import Usage, in_service
from solvers import HostPool


def pool_resources(
    cloud: Cloud, pools: Sequence[HostPool], headroom: Mapping[str, Headroom]
) -> dict[str, tuple[PoolResource, ...]]:
    """By pool, of its hosts in service and their child providers. `headroom` may lack flavors."""
    usage = Usage(cloud)
    return {pool.name: tuple(_resources(cloud, usage, pool, headroom)) for pool in pools}


def _resources(
    cloud: Cloud, usage: Usage, pool: HostPool, headroom: Mapping[str, Headroom]
) -> Iterator[PoolResource]:
    answers = [headroom[flavor] for flavor in pool.flavors if flavor in headroom]
    hosts, taken = in_service(cloud, pool.hosts), _most_taken(cloud, answers)
    free, usable = Counter[str](), Counter[str]()
    for host in hosts:
        free += (left := usage.free(host))
        usable += left & taken[host.name]
        if taken[host.name]:  # No flavor asks for a port, and any guest may bring one.
            usable[PORTS] += left[PORTS] - min(left[PORTS], taken[host.name][PORTS])
    sure = not any(Figure.BEST in answer.doubt for answer in answers)
    exact = [answer for answer in answers if ranges(answer, answer.doubt)[1].is_exact]
    most, capacity = usable if 0 < len(exact) == len(pool.flavors) else free, usage.capacity(hosts)
    for name in sorted(capacity, key=resource_order):
        yield PoolResource(name, capacity[name], free[name], Range(usable[name] * sure, most[name]))


def _most_taken(cloud: Cloud, answers: Sequence[Headroom]) -> defaultdict[str, Counter[str]]:
    """By host and resource, the most that the best packing of any one flavor takes."""
    most = defaultdict[str, Counter[str]](Counter)
    for answer in answers:
        demand, taken = answer.cloud.request_named[answer.flavor].demand, dict[str, Counter[str]]()
        for host, placement, guests in answer.count.by_host(cloud):
            one = Counter(demand.on(host.hardware).resources) + devices(host, placement.pci)
            for provider in host.shared_providers:
                one.subtract(placement.providers.get(provider.name, {}))
            taken.setdefault(host.name, Counter()).update({r: n * guests for r, n in one.items()})
        for name, amounts in taken.items():
            most[name] |= amounts
    return most
