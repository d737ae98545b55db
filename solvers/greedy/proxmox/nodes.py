"""The cluster as Proxmox sees it: physical sizes, with no reservations and no ratios."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from instances.formats.schema import ServerSpec
from instances.model.demand import Demand
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.present_load import Use
from solvers.greedy.proxmox.scoring import TOPSIS_WEIGHTS, Weights, cluster_scores, use_after_adding
from solvers.model.fits import Floats, Ints


class Size(NamedTuple):
    """The CPUs and memory of a node or a guest."""

    cpus: float
    """For a guest, 0 means no limit, and it is charged all of its node's."""
    memory_mb: float


def node_size(host: Host) -> Size:
    totals = {resource: held.total for resource, held in host.hardware.root.inventories.items()}
    return Size(totals.get("VCPU", 0) + totals.get("PCPU", 0), totals.get("MEMORY_MB", 0))


def guest_size(demand: Demand) -> Size:
    limited = "VCPU" in demand.resources or "PCPU" in demand.resources
    return Size(demand.flavor.vcpus if limited else 0, demand.flavor.ram)


def listed_size(guest: Request) -> Size:
    """Its size in dynamic mode, which takes the CPUs from the list and not the configuration."""
    size = guest_size(guest.demand)
    load = guest.spec.present_load if isinstance(guest.spec, ServerSpec) else None
    return size._replace(cpus=load.max_cpus) if load and load.max_cpus is not None else size


def is_unlimited(charge: Size | Use) -> bool:
    """A size of 0 CPUs means no limit, but a use of 0 means an idle guest."""
    return isinstance(charge, Size) and not charge.cpus


class Nodes:
    """The online nodes and what their guests are charged. A share of no capacity is 0.

    Guests may report more use than their node does, so a sum may fall below 0 when they leave.
    A fraction never does.
    """

    def __init__(self, sizes: Sequence[Size]) -> None:
        self.cpus = np.array([size.cpus for size in sizes], dtype=float)
        self.memory_mb = np.array([size.memory_mb for size in sizes], dtype=float)
        self.used_cpus, self.used_mb = np.zeros(len(sizes)), np.zeros(len(sizes))
        self.guests = np.zeros(len(sizes))
        self._per_cpus = np.where(self.cpus > 0, self.cpus, np.inf)
        self._per_mb = np.where(self.memory_mb > 0, self.memory_mb, np.inf)
        self.cpu_fraction, self.memory_fraction = np.zeros(len(sizes)), np.zeros(len(sizes))

    def only(self, nodes: Ints) -> "Nodes":
        """A copy with only these nodes."""
        other = copy(self)
        vars(other).update({name: column[nodes] for name, column in vars(self).items()})
        return other

    def add(self, node: int, guest: Size | Use, times: int = 1) -> None:
        self.guests[node] += times
        self.used_cpus[node] += (self.cpus[node] if is_unlimited(guest) else guest.cpus) * times
        self.used_mb[node] += guest.memory_mb * times
        self.cpu_fraction[node] = max(self.used_cpus[node], 0) / self._per_cpus[node]
        self.memory_fraction[node] = max(self.used_mb[node], 0) / self._per_mb[node]

    def scores(self, guest: Size, weights: Weights = TOPSIS_WEIGHTS) -> Floats:
        """The score of each node as the home of a new guest."""
        cpu, memory = self.cpu_fraction, self.memory_fraction
        cpu_after = (self.used_cpus + (guest.cpus or self.cpus)) / self._per_cpus
        memory_after = (self.used_mb + guest.memory_mb) / self._per_mb
        return cluster_scores(
            use_after_adding(cpu, cpu_after), use_after_adding(memory, memory_after), weights
        )
