"""What a result must own up to: rules that the instance hints at and the solver does not apply."""

from collections.abc import Iterator

from instances.model.cloud import Cloud
from instances.model.names import some_of


def caveats(cloud: Cloud) -> Iterator[tuple[str, str]]:
    """(what is not modelled, the warning that says so)"""
    demands = list(dict.fromkeys(request.demand for request in cloud.requests))
    yield from cloud.rules.unapplied(cloud)
    topologies = [demand.topology for demand in demands if demand.topology]
    if any(topology.thread_policy == "require" for topology in topologies):
        wide = [
            h.name for h in cloud.hosts if any(c.threads_per_core > 2 for c in h.hardware.cells)
        ]
        if wide:
            what = "hw:cpu_thread_policy=require on cores of more than two threads"
            yield what, f"{what} ({some_of(wide)}) is not modelled beyond the count of CPUs"
    if any(t.cpu_policy == "shared" and t.page_size is None for t in topologies):
        tight = [
            host.name
            for host in cloud.hosts
            if host.hardware.ratio("MEMORY_MB") < 1
            and any(len(cell.page_memory_mb) > 1 for cell in host.hardware.cells)
        ]
        if tight:
            what = "oversubscribing small pages at a MEMORY_MB ratio below 1"
            yield what, f"{what} ({some_of(tight)}) is not modelled, though Nova may allow it"
