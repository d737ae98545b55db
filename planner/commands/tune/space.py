"""Which options are searched, over which values, and how they are written down."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from instances.errors import InputError
from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from instances.model.devices import needs_placement
from instances.model.hardware import is_gpu_class
from instances.nova.config import OPTIONS, NovaConfig
from planner.commands.tune.cures import Cure, changes_to
from solvers import Policy

Settings = Mapping[str, Any]
Values = tuple[Any, ...]

# Only the multipliers' ratios matter, so a few steps over one order of magnitude are enough.
_NOT_NEGATIVE = 0.0, 1.0, 2.0, 5.0, 10.0
_SIGNED = -10.0, -5.0, -2.0, -1.0, *_NOT_NEGATIVE
_RAM, _CPU, _DISK, _PCI = (f"{name}_weight_multiplier" for name in ("ram", "cpu", "disk", "pci"))
_CELLS = "packing_host_numa_cells_allocation_strategy"
_CLASSES = "resource_class_weight_multipliers"


class Space(ABC):
    """The options of one policy that are searched."""

    first_guesses: tuple[Settings, ...]
    """What an operator would try first."""

    def __init__(self, policy: Policy, values: Mapping[str, Values]) -> None:
        self.policy = policy
        self.present: Settings = {name: policy.option_values()[name] for name in values}
        self.values = {n: sorted({*steps, self.present[n]}) for n, steps in values.items()}
        """Each option's values in order, the present one among them."""

    def changes(self, settings: Settings) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if value != self.present[name]}

    def cure(self, settings: Settings) -> Cure:
        policy, lines = self.policy_with(settings), tuple(self.lines(settings))
        is_proposal = any(OPTIONS[n].proposed for n in self.changes(settings) if n in OPTIONS)
        return Cure("multipliers", policy, changes_to(policy, self.policy), lines, is_proposal)

    def allows(self, settings: Settings) -> bool:
        return True

    def policy_with(self, settings: Settings) -> Policy:
        return self.policy.with_options(self.changes(settings))

    @abstractmethod
    def lines(self, settings: Settings) -> list[str]: ...

    @abstractmethod
    def caveats(self) -> Iterator[Caveat]: ...


class NovaSpace(Space):
    """Nova's multipliers and NUMA cell strategy, and with `proposals` our own options."""

    first_guesses = (
        {_RAM: -1.0, _CPU: -1.0, _DISK: -1.0, _CELLS: True},
        {_RAM: -1.0, _CPU: 0.0, _DISK: 0.0, _PCI: 5.0, _CELLS: True},
        {_RAM: 0.0, _CPU: -1.0, _DISK: 0.0, _PCI: 5.0, _CELLS: True},
        {_RAM: -1.0, _CPU: -1.0, _DISK: -1.0, _PCI: 10.0, _CELLS: False},
        {_PCI: 10.0, _CELLS: True},
        {_RAM: 1.0, _CPU: 1.0, _DISK: 1.0, _PCI: 1.0, _CELLS: False},
    )

    def __init__(self, cloud: Cloud, policy: Policy, config: NovaConfig, proposals: bool) -> None:
        self._cloud, self._given, self._config = cloud, config, _explicit(cloud, config)
        values = dict(_stock_values(cloud, config)) | (_proposed_values(cloud) if proposals else {})
        super().__init__(policy.with_nova_config(self._config), values)

    def lines(self, settings: Settings) -> list[str]:
        """All that differs from Nova's defaults, and each change back to a default."""
        changes = self.changes(settings)
        defaults = NovaConfig().in_release(self._config.release)
        baseline = replace(defaults, **{name: self.present[name] for name in changes})
        return self._config.with_options(changes).to_conf_lines(baseline)

    def caveats(self) -> Iterator[Caveat]:
        if self._given.pci_in_placement is None and self._config.pci_in_placement:
            yield Caveat(
                "Nova has no pci_in_placement = auto, so both sides are replayed with true, "
                "Nova's PCI faults included"
            )
        keys = {key for host in self._cloud.hosts for a in host.aggregates for key in a.metadata}
        for name in sorted(keys & self.values.keys()):
            yield Caveat(f"aggregates set {name} for their hosts, and that is not tuned")
        if self.policy.extra_weighers:
            yield Caveat("the policy's own weighers are replayed, but not tuned or written out")


class ProxmoxSpace(Space):
    """The CPU and memory weights of Proxmox's static mode."""

    first_guesses = tuple(
        {"cpu_weight": cpu, "memory_weight": memory}
        for cpu, memory in ((1.0, 1.0), (5.0, 1.0), (1.0, 0.0), (0.0, 1.0))
    )

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy, dict.fromkeys(self.first_guesses[0], _NOT_NEGATIVE))

    def allows(self, settings: Settings) -> bool:
        return any(settings.values())

    def lines(self, settings: Settings) -> list[str]:
        return [f"{name} = {value:g}" for name, value in settings.items()]

    def caveats(self) -> Iterator[Caveat]:
        yield Caveat("Proxmox itself fixes the weights at 1 : 5; other values score a proposal")


def space_of(cloud: Cloud, policy: Policy, proposals: bool) -> Space:
    if config := policy.nova_config:
        return NovaSpace(cloud, policy, config, proposals)
    if not policy.option_values().keys() >= ProxmoxSpace.first_guesses[0].keys():
        raise InputError(f"{policy.name} has nothing to tune; give nova, a nova.conf or proxmox")
    if proposals:
        raise InputError("the proposed weighers are for Nova, not for Proxmox")
    return ProxmoxSpace(policy)


def _explicit(cloud: Cloud, config: NovaConfig) -> NovaConfig:
    """`auto` leaves out faults of the real Nova, and so would not predict it."""
    if config.pci_in_placement is not None:
        return config
    if config.release.has("pci_in_placement") and any(map(needs_placement, cloud.pci_aliases)):
        return config.with_options({"pci_in_placement": True, "report_in_placement": True})
    return config.with_options({"pci_in_placement": False})


def _stock_values(cloud: Cloud, config: NovaConfig) -> Iterator[tuple[str, Values]]:
    """Those that can matter here. Nova refuses a negative PCI or soft-group multiplier."""
    kinds = {host.hardware for host in cloud.hosts}
    groups = {request.group for request in cloud.requests if request.group}
    together, apart = any(g.prefers_together for g in groups), any(g.prefers_apart for g in groups)
    has_disk = any(kind.capacity("DISK_GB") for kind in kinds)
    versions = {host.hypervisor_version for host in cloud.hosts}
    for weigher, prefix, values, matters in (
        ("RAM", "ram", _SIGNED, True),
        ("CPU", "cpu", _SIGNED, True),
        ("Disk", "disk", _SIGNED, cloud.shared_providers or has_disk),
        ("NumInstances", "num_instances", _SIGNED, True),
        ("HypervisorVersion", "hypervisor_version", _SIGNED, len(versions) > 1),
        ("PCI", "pci", _NOT_NEGATIVE, any(kind.pools for kind in kinds)),
        ("ServerGroupSoftAffinity", "soft_affinity", _NOT_NEGATIVE[1:], together),
        ("ServerGroupSoftAntiAffinity", "soft_anti_affinity", _NOT_NEGATIVE[1:], apart),
    ):
        if matters and f"{weigher}Weigher" in config.weighers:
            yield f"{prefix}_weight_multiplier", values
    if any(len(kind.cells) > 1 for kind in kinds):
        yield _CELLS, (False, True)


def _proposed_values(cloud: Cloud) -> dict[str, Values]:
    kinds = {host.hardware for host in cloud.hosts}
    asked = {name for request in cloud.requests for name in request.demand.resources}
    scarce = sorted(name for name in asked if name == "PCPU" or is_gpu_class(name))
    values: dict[str, Values] = {"gpu_pci_weight_multiplier": _SIGNED}
    if scarce:
        values[_CLASSES] = tuple(tuple((name, m) for name in scarce if m) for m in _SIGNED)
    if any(kind.children or kind.pools for kind in kinds):
        values["allocation_candidate_order"] = "first", "pack", "spread"
    if any(kind.pools for kind in kinds):
        values["keep_device_cells_free"] = False, True
    return values
