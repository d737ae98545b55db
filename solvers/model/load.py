"""A host's weighted CPU and memory load as a row, so that a peak load is one more capacity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import gcd
from statistics import pstdev

from instances.errors import InputError
from instances.formats.result import LoadWeights, Placement
from instances.model.cloud import Cloud
from instances.model.hardware import Hardware
from solvers.model.rows import Limit, Row

LOAD_ROW = Row(Limit.LOAD)


@dataclass(frozen=True, slots=True)
class LoadFormula:
    """One host's load in whole units, of which it has `full` when CPU and memory are used up."""

    per_cpu: int
    per_mb: int
    full: int

    def load(self, resources: Mapping[str, int]) -> int:
        cpus = resources.get("VCPU", 0) + resources.get("PCPU", 0)
        return self.per_cpu * cpus + self.per_mb * resources.get("MEMORY_MB", 0)


def load_formula(hardware: Hardware, weights: LoadWeights) -> LoadFormula:
    cpus = hardware.capacity("VCPU") + hardware.capacity("PCPU")
    memory = hardware.capacity("MEMORY_MB")
    terms = (
        weights.cpu * (memory or 1) if cpus else 0,
        weights.memory * (cpus or 1) if memory else 0,
        (weights.cpu + weights.memory or 1) * (cpus or 1) * (memory or 1),
    )
    found = LoadFormula(*(term // gcd(*terms) for term in terms))
    if found.full > 2**50:
        raise InputError(f"{cpus} CPUs and {memory} MiB are too large to balance exactly", "hosts")
    return found


def running_loads(cloud: Cloud, weights: LoadWeights) -> list[tuple[LoadFormula, int]]:
    """Each host's formula, and the load of its running servers and allocations."""
    formulas = [load_formula(host.hardware, weights) for host in cloud.hosts]
    held = [(server.placement.host, server.resources) for server in cloud.servers]
    held += [(allocation.host, allocation.resources) for allocation in cloud.allocations]
    loads = [0] * len(formulas)
    for name, resources in held:
        host = cloud.host_index[name]
        loads[host] += formulas[host].load(resources)
    return list(zip(formulas, loads, strict=True))


@dataclass(frozen=True)
class HostLoads:
    """How a packing loads the hosts in service."""

    hottest_host: str | None
    """The first host that reaches the `peak`, which is the highest load ever."""
    peak: float
    imbalance: float
    """The standard deviation of the loads at the last arrival."""


def host_loads(cloud: Cloud, placements: Sequence[Placement]) -> HostLoads:
    formulas, used = {}, {}
    for host, running in zip(cloud.hosts, running_loads(cloud, LoadWeights()), strict=True):
        if host.in_service:
            formulas[host.name], used[host.name] = running
    peaks = {name: used[name] / formulas[name].full for name in used}
    homes, waiting = {p.request: p.host for p in placements}, len(cloud.requests)
    for arrives, request in cloud.timeline():
        if (home := homes.get(request.name)) in used:
            used[home] += (1 if arrives else -1) * formulas[home].load(request.demand.resources)
            peaks[home] = max(peaks[home], used[home] / formulas[home].full)
        waiting -= arrives
        if not waiting:
            break
    hottest, peak = max(peaks.items(), key=lambda entry: entry[1], default=(None, 0.0))
    return HostLoads(hottest, peak, pstdev([used[n] / formulas[n].full for n in used] or [0]))
