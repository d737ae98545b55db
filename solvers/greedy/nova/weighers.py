"""Nova's weighers and a user's. Sums run in Nova's order, so that they agree to the last bit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np

from instances.errors import InputError
from instances.model.guests import Request
from instances.model.host import Host
from instances.nova.config import NovaConfig
from instances.nova.images import known_properties
from solvers.greedy.decision import Weighing
from solvers.greedy.nova import arrays as at
from solvers.greedy.nova.arrays import Floats, Indices
from solvers.greedy.nova.host_manager import HostManager, HostView
from solvers.greedy.nova.static_filters import GROUP_NEEDS

_FOR_GROUPS = {name: policy for policy, name in GROUP_NEEDS.items()}
_FROM_ZERO = {"CPUWeigher", "DiskWeigher", "IoOpsWeigher", "RAMWeigher"}

Values = Callable[[HostManager, Request, Indices], Floats | None]
"""A raw value for each of these hosts, or None where all would be 0."""


@dataclass(frozen=True, eq=False)
class BoundWeigher:
    """A weigher at work on one cloud."""

    name: str
    values: Values
    multiplier: float | Floats
    """One for all hosts, or one for each."""
    from_zero: bool = False
    """Values are lifted to 0, and scaled from there and not from the least."""
    is_constant: bool = False
    """All hosts of this cloud always get the same value, so every weight is 0."""
    figure: int | None = None
    """The figure of the hosts that its values are, if they do not depend on the request."""
    group_policy: str | None = None
    """It weighs only for members of groups with this policy."""

    def normalised(self, raw: Floats) -> Floats | None:
        """The values scaled to 0..1, or None where all would be 0."""
        least, most = raw[raw.argmin()], raw[raw.argmax()]  # These are quicker than min and max.
        if self.from_zero:
            return (raw if least > 0 else np.maximum(raw, 0.0)) / most if most > 0 else None
        return (raw - least) / (most - least) if most > least else None

    @property
    def has_a_say(self) -> bool:
        return not self.is_constant and bool(np.any(self.multiplier))

    def multipliers(self, hosts: Indices) -> float | Floats:
        return self.multiplier if isinstance(self.multiplier, float) else self.multiplier[hosts]

    def weighings(self, manager: HostManager, request: Request, hosts: Indices) -> list[Weighing]:
        zeros = np.zeros(len(hosts))
        raw = self.values(manager, request, hosts) if len(hosts) else None
        scaled = self.normalised(raw) if raw is not None and len(hosts) > 1 else None
        raw, scaled = (zeros if column is None else column for column in (raw, scaled))
        multipliers = zeros + self.multipliers(hosts)
        rows = np.column_stack((raw, scaled, multipliers, multipliers * scaled)) + 0.0  # no -0.0
        return [Weighing(*row) for row in rows.tolist()]


def multiplier_by_host(hosts: Sequence[Host], option: str, default: float) -> float | Floats:
    """The lowest of a host's aggregates wins. One that is not a number voids them all."""

    def lowest(host: Host) -> float:
        try:
            found = [float(a.metadata[option]) for a in host.aggregates if option in a.metadata]
        except ValueError:
            return default
        return min(filter(isfinite, found), default=default)

    each = [lowest(host) if host.aggregates else default for host in hosts]
    return float(default) if set(each) <= {default} else np.array(each, np.float64)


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
    has_devices = any(layout.pools for layout in manager.layouts)
    for name in config.weighers:
        prefix, source = inputs[name]
        figure = source if isinstance(source, int) else None
        values = _figures(source) if isinstance(source, int) else source
        option = f"{prefix}_weight_multiplier"
        multiplier = multiplier_by_host(manager.hosts, option, getattr(config, option))
        if name == "BuildFailureWeigher":
            multiplier = -multiplier
        constant = values is _nothing or (name == "PCIWeigher" and not has_devices)
        from_zero, policy = name in _FROM_ZERO, _FOR_GROUPS.get(name)
        yield BoundWeigher(name, values, multiplier, from_zero, constant, figure, policy)


def _inputs(manager: HostManager, config: NovaConfig) -> dict[str, tuple[str, Values | int]]:
    """By weigher: how its multiplier's name begins, and its values or its figure."""
    has_versions = manager.figures[at.HYPERVISOR].any()
    # Without a multiplier for images, Nova ignores the aggregates' too.
    images = _like_images(config) if config.image_props_weight_multiplier else _nothing
    return {
        "ServerGroupSoftAffinityWeigher": ("soft_affinity", _members("soft-affinity", 1)),
        "ServerGroupSoftAntiAffinityWeigher": (
            "soft_anti_affinity",
            _members("soft-anti-affinity", -1),
        ),
        "BuildFailureWeigher": ("build_failure", at.FAILED_BUILDS),
        "CPUWeigher": ("cpu", at.FREE_VCPUS),
        "CrossCellWeigher": ("cross_cell_move", _nothing),
        "DiskWeigher": ("disk", at.FREE_DISK_MB),
        "HypervisorVersionWeigher": (
            "hypervisor_version",
            at.HYPERVISOR if has_versions else _nothing,
        ),
        "ImagePropertiesWeigher": ("image_props", images),
        "IoOpsWeigher": ("io_ops", _nothing),
        "MetricsWeigher": ("metrics", _nothing),
        "NumInstancesWeigher": ("num_instances", at.GUESTS),
        "PCIWeigher": ("pci", at.FEW_DEVICES),
        "RAMWeigher": ("ram", at.FREE_RAM_MB),
    }


def _figures(figure: int) -> Values:
    return lambda manager, _, hosts: manager.figures[figure].take(hosts)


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
        total = np.zeros(len(hosts))
        for key, value in known_properties(request.demand.image_properties).items():
            sharing = manager.per_host(manager.image_properties[key, value])
            total += (setting.get(key, 0.0) if setting else 1.0) * sharing[hosts]
        return total

    return values
