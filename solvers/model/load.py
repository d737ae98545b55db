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


def load_figures(cloud: Cloud, placements: Sequence[Placement]) -> dict[str, float]:
    """Of the hosts in service: the highest load ever, and the deviation at the last arrival."""
    formulas = {
        h.name: load_formula(h.hardware, LoadWeights()) for h in cloud.hosts if h.in_service
    }
    used = dict.fromkeys(formulas, 0)
    for server in cloud.servers:
        if (name := server.placement.host) in used:
            used[name] += formulas[name].load(server.resources)
    peak = max((used[name] / formulas[name].full for name in used), default=0.0)
    homes, waiting = {p.request: p.host for p in placements}, len(cloud.requests)
    for arrives, request in cloud.timeline():
        if (host := homes.get(request.name)) in used:
            used[host] += (1 if arrives else -1) * formulas[host].load(request.demand.resources)
            peak = max(peak, used[host] / formulas[host].full)
        waiting -= arrives
        if not waiting:
            break
    return {
        "peak_load": peak,
        "imbalance": pstdev([used[n] / formulas[n].full for n in used] or [0]),
    }
