"""What a move depends on in a host, and the obstacles between two hosts for any server."""

from collections.abc import Iterator
from typing import NamedTuple

from instances.mobility.obstacle import EVERYTHING, LIVE, Obstacle
from instances.model.hardware import Hardware
from instances.model.host import Host
from instances.model.names import SEGMENT

BARE_METAL = "ironic"

_X86, _RUNS = "HW_CPU_X86_", "COMPUTE_ARCH_"
_VENDORS = {"Intel": ("INTEL_", "VMX"), "AMD": ("AMD_", "SVM", "SSE4A", "3DNOW", "XOP")}
# These traits describe what a host offers to some guests, and are no features of a guest's CPU.
_SECURITY = "COMPUTE_SECURITY_TPM_", f"{_X86}AMD_SEV", f"{_X86}INTEL_TDX", "HW_CPU_AMD_SEV"


class Platform(NamedTuple):
    """Hosts with equal platforms are equally good as the source or the target of a move."""

    architecture: str
    hypervisor: str
    version: int
    database_cell: str | None
    segments: frozenset[str]
    cpu_vendor: str | None
    cpu_features: frozenset[str]
    security: frozenset[str]
    disks: frozenset[str]
    """The shared providers of `DISK_GB`, and "" if it has a disk of its own."""
    card_types: frozenset[tuple[str, str]]
    """Each resource class of a child provider, with what is known of the type of that card."""
    priorities: frozenset[tuple[str, int]]

    @classmethod
    def of(cls, host: Host) -> "Platform":
        traits = host.hardware.root.traits
        # Later releases put each model of encrypted memory on a child provider.
        offered = traits.union(*(child.traits for child in host.hardware.children))
        security = frozenset(trait for trait in offered if trait.startswith(_SECURITY))
        features = frozenset(
            t for t in traits - security if t.startswith((_X86, "HW_CPU_AARCH64_"))
        )
        named = [t.removeprefix("HW_ARCH_").lower() for t in traits if t.startswith("HW_ARCH_")]
        # An x86 host lists what it can emulate too, so only a lone such trait shows its own CPU.
        runs = [t.removeprefix(_RUNS).lower() for t in traits if t.startswith(_RUNS)]
        named = named or (runs if len(runs) == 1 else [])
        on_arm = any(not feature.startswith(_X86) for feature in features)
        vendors = (
            vendor
            for vendor, signs in _VENDORS.items()
            if any(feature.removeprefix(_X86).startswith(signs) for feature in features)
        )
        disks = (p for p in host.providers if "DISK_GB" in p.inventories)
        return cls(
            max(named, default="aarch64" if on_arm else "x86_64"),
            host.spec.hypervisor_type.lower().replace("kvm", "qemu"),
            host.hypervisor_version,
            host.spec.database_cell,
            frozenset(a.name for a in host.aggregates if a.name.startswith(SEGMENT)),
            next(vendors, None),
            features,
            security,
            frozenset(provider.name if provider.shared else "" for provider in disks),
            frozenset(_card_types(host.hardware)),
            frozenset(host.hardware.node_priorities.items()),
        )

    @property
    def domain(self) -> tuple[object, ...]:
        """No server moves between hosts that differ in this."""
        return self.architecture, self.hypervisor, self.database_cell


def _card_types(hardware: Hardware) -> Iterator[tuple[str, str]]:
    """Placement does not name an mdev's type. Operators mark it with a custom trait."""
    models = {card.name: card.model for card in hardware.cards}
    for child in hardware.children:
        marks = sorted(trait for trait in child.traits if trait.startswith("CUSTOM_"))
        for resource, inventory in child.inventories.items():
            yield resource, models.get(child.name) or " ".join(marks) or f"{inventory.total} a card"


def between(source: Platform, target: Platform, checks_version: bool) -> Iterator[Obstacle]:
    """The obstacles that every server meets on this way."""
    if source.architecture != target.architecture:
        yield Obstacle(f"it runs on {source.architecture}", EVERYTHING)
    if source.hypervisor != target.hypervisor:
        yield Obstacle(f"it needs a hypervisor of the type {source.hypervisor}", EVERYTHING)
    if source.database_cell != target.database_cell:
        known = bool(source.database_cell and target.database_cell)
        stays = f"it stays in the database cell {source.database_cell}"
        yield Obstacle(stays if known else "a host's database cell is unknown", EVERYTHING, known)
    if not source.segments <= target.segments:
        # The import does not see on which of several routed networks a server has its ports.
        apart = source.segments.isdisjoint(target.segments)
        reason = "its port stays in its" if apart else "it may have a port in another"
        yield Obstacle(f"{reason} network segment", EVERYTHING, apart)
    if checks_version and source.version > target.version:
        known = bool(target.version)
        reason = "the target's hypervisor is older" if known else "the target's version is unknown"
        yield Obstacle(reason, LIVE, known)
    yield from _cpu_obstacles(source, target)


def _cpu_obstacles(source: Platform, target: Platform) -> Iterator[Obstacle]:
    if source.cpu_vendor and target.cpu_vendor and source.cpu_vendor != target.cpu_vendor:
        yield Obstacle(
            f"its CPU would change from {source.cpu_vendor} to {target.cpu_vendor}", LIVE
        )
    elif lacking := source.cpu_features - target.cpu_features:
        yield Obstacle(f"the target's CPU lacks {min(lacking).removeprefix(_X86)}", LIVE)
    elif source.cpu_features and not source.cpu_vendor and target.cpu_vendor == "AMD":
        yield Obstacle("the target's CPU may be of another vendor", LIVE, certain=False)
