"""The caveats of the model: rules that the instance hints at, and that it does not apply."""

from collections.abc import Iterable, Iterator

from instances.formats.caveats import BOUNDS, PACKINGS, Caveat
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.extra_specs import Specs
from instances.model.features import unstated
from instances.model.ha import APART, OVERLAPPING_RULES
from instances.model.names import some_of

_CELLS = ("cells",)


def caveats(cloud: Cloud) -> Iterator[Caveat]:
    demands = list(dict.fromkeys(request.demand for request in cloud.requests))
    yield from cloud.rules.unapplied(cloud)
    if flavors := {d.flavor.name: None for d in demands if APART in d.image_properties}:
        text = f"{OVERLAPPING_RULES} is not modelled in the best packing of new guests"
        yield Caveat(text, PACKINGS, OVERLAPPING_RULES, tuple(flavors))
    for demand in demands:
        specs = Specs(demand.flavor.extra_specs, demand.image_properties)
        asked = {*demand.groups[0].required, *demand.resources}
        for name, hosts in unstated(specs, asked, cloud.hosts).items():
            text = f"{name} is taken to be absent from {some_of(hosts)}; list it where it is not"
            yield Caveat(
                text, BOUNDS, f"which hosts have {name}", (demand.flavor.name,), tuple(hosts)
            )
    topologies = [demand.topology for demand in demands if demand.topology]
    if any(topology.thread_policy == "require" for topology in topologies):
        wide = [
            h.name for h in cloud.hosts if any(c.threads_per_core > 2 for c in h.hardware.cells)
        ]
        if wide:
            what = "hw:cpu_thread_policy=require on cores of more than two threads"
            text = f"{what} ({some_of(wide)}) is not modelled beyond the count of CPUs"
            yield Caveat(text, PACKINGS, what, _flavors(demands, "require"), tuple(wide), _CELLS)
    unset = [host.name for host in cloud.hosts if host.hardware.pins_on_vcpu] if topologies else []
    if unset and (isolating := _flavors(demands, "isolate")):
        what = "hw:cpu_thread_policy=isolate on hosts with no CPU sets"
        text = f"{what} ({some_of(unset)}) is not modelled: there it takes a whole core a vCPU"
        yield Caveat(text, PACKINGS, what, isolating, tuple(unset), _CELLS)
    if any(t.cpu_policy == "shared" and t.page_size is None for t in topologies):
        tight = [
            host.name
            for host in cloud.hosts
            if host.hardware.ratio("MEMORY_MB") < 1
            and any(len(cell.page_memory_mb) > 1 for cell in host.hardware.cells)
        ]
        if tight:
            what = "oversubscribing small pages at a MEMORY_MB ratio below 1"
            text = f"{what} ({some_of(tight)}) is not modelled, though Nova may allow it"
            yield Caveat(text, BOUNDS, what, (), tuple(tight), _CELLS)


def _flavors(demands: Iterable[Demand], thread_policy: str) -> tuple[str, ...]:
    asking = (d for d in demands if d.topology and d.topology.thread_policy == thread_policy)
    return tuple(dict.fromkeys(demand.flavor.name for demand in asking))
