"""Every way in which a guest might be placed on a host. The verifier sorts out the invalid ones."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations_with_replacement, permutations, product

from instances.formats.result import Placement
from instances.model.cloud import Host, Request


def candidate_placements(request: Request, host: Host) -> Iterator[Placement]:
    wanted = request.demand.devices
    pools = [pool.name for pool in host.hardware.pools if any(d.matches(pool) for d in wanted)]
    for cells, pages in _cells(request, host):
        for devices in combinations_with_replacement(pools, sum(d.count for d in wanted)):
            pci = dict(Counter(devices))
            for providers in _providers(request, host):
                yield Placement(request.name, host.name, cells, pci, providers, pages)


def _cells(request: Request, host: Host) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    topology = request.demand.topology
    for cells in permutations(host.hardware.cells, len(topology.cells) if topology else 0):
        ids = tuple(cell.id for cell in cells)
        if topology and isinstance(topology.page_size, str):
            yield from ((ids, sizes) for sizes in product(*(c.page_memory_mb for c in cells)))
        else:
            yield ids, ()


def _providers(request: Request, host: Host) -> Iterator[dict[str, dict[str, int]]]:
    bundles = [
        bundle
        for group in request.demand.groups
        for bundle in ([group.resources] if group.suffix else [(r,) for r in group.resources])
    ]
    able = [[p for p in host.providers if all(r in p.inventories for r, _ in b)] for b in bundles]
    for chosen in product(*able):
        held: dict[str, Counter[str]] = {}
        for provider, bundle in zip(chosen, bundles, strict=True):
            if provider is not host.hardware.root:
                held.setdefault(provider.name, Counter()).update(dict(bundle))
        yield {name: dict(amounts) for name, amounts in held.items()}
