"""Nova's own weighers, and those that a user adds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from instances.errors import InputError
from instances.model.cloud import Request
from instances.nova.config import NovaConfig
from instances.nova.images import known_properties
from solvers.greedy.nova.host_manager import Floats, HostManager, HostView, Indices
from solvers.greedy.nova.weighing import BoundWeigher, Values, multiplier_by_host

_MOST_DEVICES = 100  # PCIWeigher stops counting one short of this
_FROM_ZERO = {"CPUWeigher", "DiskWeigher", "IoOpsWeigher", "RAMWeigher"}


@dataclass(frozen=True)
class Weigher:
    """A weigher of your own. Higher wins; values are scaled to 0..1 and multiplied, as in Nova."""

    weigh: Callable[[HostView, Request], float]
    multiplier: float = 1.0
    name: str = ""

    def bound(self) -> BoundWeigher:
        name = self.name or getattr(self.weigh, "__name__", type(self.weigh).__name__)

        def values(manager: HostManager, request: Request, hosts: Indices) -> Floats:
            views = (HostView(manager, index) for index in hosts.tolist())
            try:
                raw = np.array([float(self.weigh(view, request)) for view in views])
            except Exception as error:  # the failure is the weigher's own, and not the planner's
                cause = f"it failed on {request.name}: {type(error).__name__}: {error}"
                raise InputError(cause, f"weigher {name}") from error
            if not np.isfinite(raw).all():
                raise InputError(f"the weigher {name} gave no finite number for {request.name}")
            return raw

        return BoundWeigher(name, values, float(self.multiplier))


def stock_weighers(manager: HostManager, config: NovaConfig) -> Iterator[BoundWeigher]:
    inputs = _inputs(manager, config)
    for name in config.weighers:
        prefix, values = inputs[name]
        option = f"{prefix}_weight_multiplier"
        multiplier = multiplier_by_host(manager.hosts, option, getattr(config, option))
        if name == "BuildFailureWeigher":
            multiplier = -multiplier
        yield BoundWeigher(name, values, multiplier, name in _FROM_ZERO)


def _inputs(manager: HostManager, config: NovaConfig) -> dict[str, tuple[str, Values]]:
    """By weigher: how its multiplier's name begins, and its values."""
    versions = np.array([host.hypervisor_version for host in manager.hosts], np.float64)

    def failures(manager: HostManager, _: Request, hosts: Indices) -> Floats | None:
        return manager.failed_builds[hosts] if manager.failed_builds.any() else None

    def free_vcpus(manager: HostManager, _: Request, hosts: Indices) -> Floats:
        return manager.vcpu_limit[hosts] - manager.vcpus_used[hosts]

    def few_devices(manager: HostManager, _: Request, hosts: Indices) -> Floats:
        return _MOST_DEVICES - np.minimum(manager.free_devices[hosts], _MOST_DEVICES - 1)

    return {
        "ServerGroupSoftAffinityWeigher": ("soft_affinity", _members("soft-affinity", 1)),
        "ServerGroupSoftAntiAffinityWeigher": (
            "soft_anti_affinity",
            _members("soft-anti-affinity", -1),
        ),
        "BuildFailureWeigher": ("build_failure", failures),
        "CPUWeigher": ("cpu", free_vcpus),
        "CrossCellWeigher": ("cross_cell_move", _nothing),
        "DiskWeigher": ("disk", lambda manager, _, hosts: manager.free_disk_mb[hosts]),
        "HypervisorVersionWeigher": (
            "hypervisor_version",
            (lambda manager, _, hosts: versions[hosts]) if versions.any() else _nothing,
        ),
        "ImagePropertiesWeigher": ("image_props", _like_images(config)),
        "IoOpsWeigher": ("io_ops", _nothing),
        "MetricsWeigher": ("metrics", _nothing),
        "NumInstancesWeigher": ("num_instances", lambda manager, _, hosts: manager.guests[hosts]),
        "PCIWeigher": ("pci", few_devices),
        "RAMWeigher": ("ram", lambda manager, _, hosts: manager.free_ram_mb[hosts]),
    }


def _nothing(manager: HostManager, request: Request, hosts: Indices) -> None:
    return None


def _members(policy: str, sign: int) -> Values:
    def values(manager: HostManager, request: Request, hosts: Indices) -> Floats | None:
        if request.group is None or request.group.policy != policy:
            return None
        return sign * manager.per_host(manager.members[request.group.name])[hosts]

    return values


def _like_images(config: NovaConfig) -> Values:
    setting = dict(config.image_props_weight_setting)

    def values(manager: HostManager, request: Request, hosts: Indices) -> Floats | None:
        if not config.image_props_weight_multiplier:  # Nova then ignores the aggregates' too
            return None
        total = np.zeros(len(hosts))
        for key, value in known_properties(request.demand.image_properties).items():
            sharing = manager.per_host(manager.image_properties[key, value])
            total += (setting.get(key, 0.0) if setting else 1.0) * sharing[hosts]
        return total

    return values
