"""A host's weighted CPU and memory load as a row, so that a peak load is one more capacity."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import gcd

from instances.errors import InputError
from instances.formats.result import LoadWeights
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
