"""What a result must own up to: rules that the instance hints at and the solver does not apply."""

from collections.abc import Iterator

from instances.cloud import Cloud
from instances.extra_specs import is_filter_property, is_filter_spec
from instances.names import some_of

_FILTER_METADATA = ("filter_tenant_id", "max_instances_per_host", "instance_type", "trait:")


def caveats(cloud: Cloud) -> Iterator[tuple[str, str]]:
    """(what is not modelled, the warning that says so)"""
    demands = list(dict.fromkeys(request.demand for request in cloud.requests))
    filtered = [
        f"extra spec {k}" for d in demands for k in d.flavor.extra_specs if is_filter_spec(k)
    ]
    filtered += [
        f"image property {key}"
        for d in demands
        for key in d.image_properties
        if is_filter_property(key)
    ]
    filtered += [
        f"aggregate metadata {key}"
        for aggregate in cloud.instance.aggregates
        for key in aggregate.metadata
        if key.startswith(_FILTER_METADATA)
    ]
    for what in dict.fromkeys(filtered):
        yield what, f"{what} is not applied: it binds only through a scheduler filter"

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
