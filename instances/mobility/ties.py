"""What a move depends on in a server. The conditions are those of Nova's API and conductor."""

from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from instances.formats.schema import NodeAffinitySpec, Operation, RestrictionSpec
from instances.mobility.obstacle import EVERYTHING, LIVE, MIGRATION, Obstacle
from instances.mobility.platform import BARE_METAL, Platform
from instances.model.demand import Demand
from instances.model.extra_specs import DEVICE_PROFILE, Specs
from instances.model.features import memory_encryption, vtpm
from instances.model.guests import Server
from instances.model.ha import fails_back, is_running
from instances.model.hardware import is_gpu_class
from instances.model.host import Host
from instances.nova.releases import Behaviour, Release

# A server with a task in hand can still be evacuated, since its `vm_state` stays active.
_BUSY = "HARD_REBOOT", "MIGRATING", "PASSWORD", "REBOOT", "REBUILD", "RESIZE"
_FROZEN = (
    "BUILD",
    "RESCUE",
    "REVERT_RESIZE",
    "SHELVED",
    "SOFT_DELETED",
    "SUSPENDED",
    "VERIFY_RESIZE",
)
_FORBIDDEN_IN: dict[str, tuple[Operation, ...]] = {
    "PAUSED": ("cold", "restart"),
    "ERROR": MIGRATION,
    "UNKNOWN": MIGRATION,
    **dict.fromkeys(_BUSY, MIGRATION),
    **dict.fromkeys(_FROZEN, EVERYTHING),
}
_QEMU_FOR_MDEVS, _QEMU_FOR_DEVICES = 8_001_000, 8_002_002


class Ties(NamedTuple):
    """Servers with equal ties have the same routes from like hosts."""

    anywhere: tuple[Obstacle, ...]
    """The obstacles that it meets whatever the target."""
    stopped: bool
    restrictions: tuple[RestrictionSpec, ...]
    disks: frozenset[str]
    """Where its disks are, in the terms of `Platform.disks`."""
    mdev_classes: frozenset[str]
    least_qemu: int
    """Both hosts need this version to migrate its devices live."""
    security: frozenset[str]
    """The traits that its vTPM or encrypted memory needs, in a release that reports them."""
    failback: NodeAffinitySpec | None


class TieFinder:
    """Works out the ties of servers, in one release of Nova or in a Proxmox cluster."""

    def __init__(self, release: Release, live_aliases: Collection[str], cluster: bool) -> None:
        self._release, self._live_aliases, self._cluster = release, live_aliases, cluster
        self._of_demand: dict[Demand, tuple[tuple[Obstacle, ...], frozenset[str]]] = {}
        self._known: dict[Hashable, Ties] = {}

    def of(self, server: Server, host: Host) -> Ties:
        """Like servers share one answer. The key must hold all that `_work_out` reads."""
        held = server.placement.providers
        key = (
            server.demand,
            server.needs,
            server.status,
            _is_container(server),
            server.group and server.group.policy,
            server.spec.restrictions if server.spec else (),
            "DISK_GB" in server.resources,
            fails_back(server),
            host.hardware,
            host.spec.hypervisor_type,
            host.hypervisor_version,
            (held and (host.shared_providers, *((name, *held[name]) for name in held))) or None,
        )
        return self._known.get(key) or self._known.setdefault(key, self._work_out(server, host))

    def _work_out(self, server: Server, host: Host) -> Ties:
        demand, held = server.needs or server.demand, server.placement.providers
        if demand not in self._of_demand:
            self._of_demand[demand] = tuple(self._by_demand(demand)), frozenset(_security(demand))
        obstacles, security = self._of_demand[demand]
        shared = {provider.name for provider in host.shared_providers}
        disks = {name if name in shared else "" for name in held if "DISK_GB" in held[name]}
        mdevs = frozenset(
            resource
            for name in held.keys() - shared
            for resource in held[name]
            if is_gpu_class(resource) or name.startswith("pci_")
        )
        obstacles += tuple(self._by_state(server, host))
        if mdevs and not self._release.has(Behaviour.MOVES_MDEVS_LIVE):
            obstacles += (Obstacle("a vGPU moves live only from 2024.1", LIVE),)
        return Ties(
            obstacles,
            not is_running(server),
            server.spec.restrictions if server.spec else (),
            frozenset(disks | {""} if "DISK_GB" in server.resources else disks),
            mdevs,
            _QEMU_FOR_DEVICES if demand.devices else _QEMU_FOR_MDEVS if mdevs else 0,
            security,
            demand.flavor.node_affinity if fails_back(server) else None,
        )

    def _by_state(self, server: Server, host: Host) -> Iterator[Obstacle]:
        if is_bare_metal(host):
            yield Obstacle("it is bare metal", EVERYTHING)
        if forbidden := _FORBIDDEN_IN.get(status := (server.status or "").upper()):
            yield Obstacle(f"it is {status}", forbidden)
        if _is_container(server):
            yield CONTAINER
        if server.group and server.group.must_be_together and not self._cluster:
            yield Obstacle("its affinity group moves only by being shelved as a whole", LIVE)

    def _by_demand(self, demand: Demand) -> Iterator[Obstacle]:
        specs, release = Specs(demand.flavor.extra_specs, demand.image_properties), self._release
        if specs.flavor.get(DEVICE_PROFILE):
            yield Obstacle("Nova migrates no server with a device profile", MIGRATION)
        if vtpm(specs):
            yield Obstacle("Nova evacuates no server with a vTPM", ("restart",))
            on_host = specs.flavor.get("hw:tpm_secret_security") == "host"
            if not (on_host and release.has(Behaviour.MOVES_VTPMS_LIVE)):
                reason = "a vTPM moves live only from 2026.1, with the secret security `host`"
                yield Obstacle(reason, LIVE)
        if memory_encryption(specs):
            yield Obstacle("its memory is encrypted", LIVE)
        if specs.flavor.get("hw:pmem"):
            yield Obstacle("it has persistent memory", LIVE)
        for device in demand.devices:
            marked = all(alias.live_migratable for alias in device.aliases)
            if not device.aliases:
                yield Obstacle("its SR-IOV port is unplugged while it moves", LIVE)
            elif not (marked or device.name in self._live_aliases):
                yield Obstacle("its PCI device is not marked `live_migratable`", LIVE)
            elif not release.has(Behaviour.MOVES_PCI_DEVICES_LIVE):
                yield Obstacle("a PCI device moves live only from 2025.1", LIVE)


CONTAINER = Obstacle("a container moves only by a restart", LIVE)


def _is_container(server: Server) -> bool:
    return (server.id or "").startswith("ct:")


def is_bare_metal(host: Host) -> bool:
    """An Ironic node offers one custom class, and neither CPUs nor memory."""
    classes = host.hardware.root.inventories.keys()
    whole = bool(classes) and all(name.startswith("CUSTOM_") for name in classes)
    return host.spec.hypervisor_type.lower() == BARE_METAL or (
        whole and host.hypervisor_version == 1
    )


def _security(demand: Demand) -> Iterator[str]:
    specs = Specs(demand.flavor.extra_specs, demand.image_properties)
    for feature in filter(None, (vtpm(specs), memory_encryption(specs))):
        for trait in (n.name for n in (*feature.needs, *feature.variants) if not n.amount):
            yield from (trait, trait.replace("_X86_", "_"))  # SEV also has an older name.


def by_ties(ties: Ties, source: Platform, target: Platform) -> Iterator[Obstacle]:
    """The obstacles that a server's disks, devices and secrets meet on this way."""
    for disk in (
        sorted((ties.disks & source.disks or source.disks) - target.disks) if ties.disks else ()
    ):
        reason = f"its disk is in the shared pool {disk}" if disk else "its disk is a local one"
        yield Obstacle(reason, EVERYTHING)
    if lacking := (ties.security & source.security) - target.security:
        yield Obstacle(f"the target lacks {min(lacking)}", EVERYTHING)
    if any(0 < end.version < ties.least_qemu for end in (source, target)):
        yield Obstacle("QEMU is too old to move its device live", LIVE)
    here, there = (
        {entry for entry in end.card_types if entry[0] in ties.mdev_classes}
        for end in (source, target)
    )
    if there and len(here | there) > len(ties.mdev_classes):
        differs = here.isdisjoint(there)
        yield Obstacle(f"its vGPU {'would' if differs else 'may'} change its type", LIVE, differs)
