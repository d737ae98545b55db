"""Weighers that Nova does not have. Each is off unless its multiplier is set."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from instances.model.demand import Demand
from instances.model.guests import Request
from instances.model.hardware import is_gpu_class
from instances.nova.config import NovaConfig
from solvers.greedy.nova.arrays import Floats, Indices
from solvers.greedy.nova.host_manager import HostManager, free_by_class
from solvers.greedy.nova.state import HostState, Layout
from solvers.greedy.nova.weighers import BoundWeigher, multiplier_by_host


class _Column:
    """A figure for each host, worked out again only for those that changed."""

    def __init__(self, manager: HostManager, figure: Callable[[HostState], float]) -> None:
        self._figure, self._seen = figure, manager.unseen()
        self._values = np.zeros(len(manager.hosts))

    def __call__(self, manager: HostManager, request: Request, hosts: Indices) -> Floats:
        for index in manager.changed_since(self._seen).tolist():
            self._values[index] = self._figure(manager.state(index))
        return self._values[hosts]


def proposed_weighers(manager: HostManager, config: NovaConfig) -> Iterator[BoundWeigher]:
    if config.gpu_pci_weight_multiplier:
        option = "gpu_pci_weight_multiplier"
        multiplier = multiplier_by_host(manager.hosts, option, config.gpu_pci_weight_multiplier)
        classes = {layout: _gpu_classes(layout) for layout in manager.layouts}
        density = _Column(manager, lambda state: _allocated_share(state, classes[state.layout]))
        yield BoundWeigher("GpuDensityWeigher", density, multiplier)
    for resource, weight in config.resource_class_weight_multipliers:
        yield from _class_weighers(manager, resource, weight)


def _class_weighers(
    manager: HostManager, resource: str, multiplier: float
) -> Iterator[BoundWeigher]:
    """Guests that use the class are packed or spread; the others keep off, whatever the sign."""
    share = _Column(manager, lambda state: _allocated_share(state, {resource}))
    spare = _Column(manager, lambda state: -max(free_by_class(state)[resource], 0))
    pools = {p for layout in manager.layouts for p in layout.pools if p.resource_class == resource}

    @cache
    def uses(demand: Demand) -> bool:
        devices = (request.matches(pool) for request in demand.devices for pool in pools)
        return resource in demand.resources or any(devices)

    yield BoundWeigher(
        f"ResourceClassWeigher[{resource}]",
        lambda manager, guest, hosts: share(manager, guest, hosts) if uses(guest.demand) else None,
        float(multiplier),
    )
    yield BoundWeigher(
        f"ResourceClassWeigher[{resource}, unused]",
        lambda manager, guest, hosts: None if uses(guest.demand) else spare(manager, guest, hosts),
        float(abs(multiplier)),
    )


def _allocated_share(state: HostState, classes: set[str]) -> float:
    if not classes:
        return 0.0
    whole, free = free_by_class(state.layout.empty), free_by_class(state)
    capacity = sum(whole[name] for name in classes)
    return (capacity - sum(free[name] for name in classes)) / capacity if capacity else 0.0


def _gpu_classes(layout: Layout) -> set[str]:
    named = {name for name in free_by_class(layout.empty) if is_gpu_class(name)}
    by_vendor = {pool.resource_class for pool in layout.pools if pool.is_gpu}
    return named | by_vendor
