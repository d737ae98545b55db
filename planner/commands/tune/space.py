"""Which options are searched, over which values, and how they are written down."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from instances.errors import InputError
from instances.model.cloud import Cloud
from instances.model.hardware import is_gpu_class
from instances.nova.config import NovaConfig
from solvers import NovaPolicy, Policy, ProxmoxPolicy
from solvers.greedy.nova.options import needs_placement

Settings = Mapping[str, Any]
Ladder = tuple[Any, ...]

_NOT_NEGATIVE = 0.0, 1.0, 2.0, 5.0, 10.0
_SIGNED = -10.0, -5.0, -2.0, -1.0, *_NOT_NEGATIVE
_RAM, _CPU, _DISK, _PCI = (f"{name}_weight_multiplier" for name in ("ram", "cpu", "disk", "pci"))
_CELLS = "packing_host_numa_cells_allocation_strategy"
_CLASSES = "resource_class_weight_multipliers"


class Space(ABC):
    hunches: tuple[Settings, ...]
    """What an operator would try first."""

    def __init__(self, policy: Policy, holder: object, ladders: Mapping[str, Ladder]) -> None:
        self.policy = policy
        self.present: Settings = {name: getattr(holder, name) for name in ladders}
        self.ladders = {n: sorted({*steps, self.present[n]}) for n, steps in ladders.items()}
        """Each option's values in order, the present one among them."""

    def changes(self, settings: Settings) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if value != self.present[name]}

    def allows(self, settings: Settings) -> bool:
        return True

    @abstractmethod
    def policy_with(self, settings: Settings) -> Policy: ...

    @abstractmethod
    def lines(self, settings: Settings) -> list[str]: ...

    @abstractmethod
    def warnings(self) -> Iterator[str]: ...


class NovaSpace(Space):
    hunches = (
        {_RAM: -1.0, _CPU: -1.0, _DISK: -1.0, _CELLS: True},
        {_RAM: -1.0, _CPU: 0.0, _DISK: 0.0, _PCI: 5.0, _CELLS: True},
        {_RAM: 0.0, _CPU: -1.0, _DISK: 0.0, _PCI: 5.0, _CELLS: True},
        {_RAM: -1.0, _CPU: -1.0, _DISK: -1.0, _PCI: 10.0, _CELLS: False},
        {_PCI: 10.0, _CELLS: True},
        {_RAM: 1.0, _CPU: 1.0, _DISK: 1.0, _PCI: 1.0, _CELLS: False},
    )

    def __init__(self, cloud: Cloud, policy: NovaPolicy, proposals: bool) -> None:
        self._cloud, self._given = cloud, policy.config
        self._nova = replace(policy, config=_explicit(cloud, policy.config))
        ladders = dict(_stock_ladders(cloud, policy.config))
        if proposals:
            ladders |= _proposed_ladders(cloud)
        super().__init__(self._nova, self._nova.config, ladders)

    def policy_with(self, settings: Settings) -> NovaPolicy:
        return replace(self._nova, config=self._nova.config.with_options(self.changes(settings)))

    def lines(self, settings: Settings) -> list[str]:
        """All that differs from Nova's defaults, and each change back to a default."""
        replaced = {name: self.present[name] for name in self.changes(settings)}
        return self.policy_with(settings).config.to_conf_lines(replace(NovaConfig(), **replaced))

    def warnings(self) -> Iterator[str]:
        if self._given.pci_in_placement is None and self._nova.config.pci_in_placement:
            yield (
                "Nova has no pci_in_placement = auto, so both sides are replayed with true, "
                "Nova's PCI faults included"
            )
        keys = {key for host in self._cloud.hosts for a in host.aggregates for key in a.metadata}
        for name in sorted(keys & self.ladders.keys()):
            yield f"aggregates set {name} for their hosts, and that is not tuned"
        if self._nova.extra_weighers:
            yield "the policy's own weighers are replayed, but neither tuned nor in the lines"


class ProxmoxSpace(Space):
    hunches = tuple(
        {"cpu_weight": cpu, "memory_weight": memory}
        for cpu, memory in ((1.0, 1.0), (5.0, 1.0), (1.0, 0.0), (0.0, 1.0))
    )

    def __init__(self, policy: ProxmoxPolicy) -> None:
        self._proxmox = policy
        super().__init__(policy, policy, dict.fromkeys(self.hunches[0], _NOT_NEGATIVE))

    def allows(self, settings: Settings) -> bool:
        return any(settings.values())

    def policy_with(self, settings: Settings) -> ProxmoxPolicy:
        return replace(self._proxmox, **settings)

    def lines(self, settings: Settings) -> list[str]:
        return [f"{name} = {value:g}" for name, value in settings.items()]

    def warnings(self) -> Iterator[str]:
        yield "Proxmox itself fixes the weights at 1 : 5; other values score a proposal"


def space_of(cloud: Cloud, policy: Policy, proposals: bool) -> Space:
    if isinstance(policy, NovaPolicy):
        return NovaSpace(cloud, policy, proposals)
    if not isinstance(policy, ProxmoxPolicy) or policy.mode != "static":
        raise InputError(f"{policy.name} has nothing to tune; give nova, a nova.conf or proxmox")
    if proposals:
        raise InputError("the proposed weighers are for Nova, not for Proxmox")
    return ProxmoxSpace(policy)


def _explicit(cloud: Cloud, config: NovaConfig) -> NovaConfig:
    """`auto` leaves out faults of the real Nova, and so would not predict it."""
    if config.pci_in_placement is not None:
        return config
    if any(map(needs_placement, cloud.pci_aliases)):
        return config.with_options({"pci_in_placement": True, "report_in_placement": True})
    return config.with_options({"pci_in_placement": False})


def _stock_ladders(cloud: Cloud, config: NovaConfig) -> Iterator[tuple[str, Ladder]]:
    """Those that can matter here. Nova refuses a negative PCI or soft-group multiplier."""
    kinds = {host.hardware for host in cloud.hosts}
    groups = {request.group.policy for request in cloud.requests if request.group}
    versions = {host.hypervisor_version for host in cloud.hosts}
    for weigher, prefix, ladder, matters in (
        ("RAM", "ram", _SIGNED, True),
        ("CPU", "cpu", _SIGNED, True),
        ("Disk", "disk", _SIGNED, cloud.shared_providers or _any_has(cloud, "DISK_GB")),
        ("NumInstances", "num_instances", _SIGNED, True),
        ("HypervisorVersion", "hypervisor_version", _SIGNED, len(versions) > 1),
        ("PCI", "pci", _NOT_NEGATIVE, any(kind.pools for kind in kinds)),
        ("ServerGroupSoftAffinity", "soft_affinity", _NOT_NEGATIVE[1:], "soft-affinity" in groups),
        (
            "ServerGroupSoftAntiAffinity",
            "soft_anti_affinity",
            _NOT_NEGATIVE[1:],
            "soft-anti-affinity" in groups,
        ),
    ):
        if matters and f"{weigher}Weigher" in config.weighers:
            yield f"{prefix}_weight_multiplier", ladder
    if any(len(kind.cells) > 1 for kind in kinds):
        yield _CELLS, (False, True)


def _proposed_ladders(cloud: Cloud) -> dict[str, Ladder]:
    kinds = {host.hardware for host in cloud.hosts}
    asked = {name for request in cloud.requests for name in request.demand.resources}
    scarce = sorted(name for name in asked if name == "PCPU" or is_gpu_class(name))
    ladders: dict[str, Ladder] = {"gpu_pci_weight_multiplier": _SIGNED}
    if scarce:
        ladders[_CLASSES] = tuple(tuple((name, m) for name in scarce if m) for m in _SIGNED)
    if any(kind.children or kind.pools for kind in kinds):
        ladders["allocation_candidate_order"] = "first", "pack", "spread"
    if any(kind.pools for kind in kinds):
        ladders["keep_device_cells_free"] = False, True
    return ladders


def _any_has(cloud: Cloud, resource: str) -> bool:
    return any(host.hardware.capacity(resource) for host in cloud.hosts)
