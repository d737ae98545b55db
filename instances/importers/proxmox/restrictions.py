"""What keeps a Proxmox guest from migrating, or from starting on another node.

The conditions are those of `QemuMigrate.pm` in qemu-server and `LXC/Migrate.pm` in pve-container.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from instances.formats.schema import Operation, RestrictionSpec
from instances.importers.proxmox.files import Guest, NodeCpu, Replication, SavedCluster, Storage
from instances.importers.proxmox.guest_config import MAPPING_FILES, GuestConfig, Volume
from instances.mobility.obstacle import EVERYTHING, LIVE, MIGRATION
from instances.mobility.ties import CONTAINER
from instances.model.names import some_of

_RESTART: tuple[Operation, ...] = ("restart",)
_BRIEF_LOCKS = "", "backup"  # A backup ends by itself, long before a plan is carried out.
_REPLICABLE = "zfspool", ""  # Old releases do not list a storage's type.
_FILE_OF = {kind: file for file, kind in MAPPING_FILES.items()}


class Restrictions:
    """Without a guest's configuration, its disks are known only if its node leaves no choice."""

    def __init__(self, cluster: SavedCluster) -> None:
        self._cluster = cluster
        self._nodes = {node.node for node in cluster.nodes if node.status == "online"}
        self._on: defaultdict[str, dict[str, Storage]] = defaultdict(dict)
        for storage in cluster.storages:
            if storage.status == "available":
                self._on[storage.storage][storage.node] = storage
        self._jobs: defaultdict[int, list[Replication]] = defaultdict(list)
        for job in cluster.replications or ():
            self._jobs[int(job.id.partition("-")[0])].append(job)
        volumes = (v for config in cluster.configs.values() for v in config.volumes.values())
        self._bases = {(volume.storage, volume.base) for volume in volumes}

    def of(self, guest: Guest) -> list[RestrictionSpec]:
        config = self._cluster.configs.get(guest.vmid)
        found = [
            *self._by_kind(guest),
            *(self._by_config(guest, config) if config else self._by_node_storage(guest)),
            *(self._by_cpu(guest, config) if guest.type == "qemu" else ()),
        ]
        return [e for e in dict.fromkeys(found) if not self._nodes.issubset(e.except_to)]

    def _by_kind(self, guest: Guest) -> Iterator[RestrictionSpec]:
        if guest.lock not in _BRIEF_LOCKS:
            yield self._entry(f"it has the lock `{guest.lock[:60]}`", MIGRATION)
        if guest.type == "lxc":
            yield self._entry(CONTAINER.reason, CONTAINER.forbids)
        elif jobs := self._jobs[guest.vmid]:
            reason = "a replicated guest moves live only to a node of its replicas"
            yield self._entry(reason, LIVE, {guest.node, *(job.target for job in jobs)})
            others = self._nodes - {job.target for job in jobs if job.remove_job}
            yield self._entry("its replica on the target is being removed", MIGRATION, others)

    def _by_config(self, guest: Guest, config: GuestConfig) -> Iterator[RestrictionSpec]:
        for volume in config.volumes.values():
            yield from self._by_volume(guest, volume)
        if config.local:
            yield self._entry(f"it uses {some_of(config.local)} of its own node", EVERYTHING)
        if config.device_files:
            yield self._entry("the target may lack its device files", EVERYTHING, certain=False)
        if config.encrypted:
            yield self._entry("its memory is encrypted", LIVE)
        if config.vnc_clipboard:
            reason = "its VNC clipboard moves live only from the machine version 10.1"
            yield self._entry(reason, LIVE, certain=False)
        for kind, name in sorted(config.mapped):
            uses = f"its mapped device {name[:60]}"
            if not (mapping := self._cluster.mappings.get((kind, name))):
                reason = f"the target may lack {uses}{_add(_FILE_OF[kind])}"
                yield self._entry(reason, EVERYTHING, certain=False)
            else:
                yield self._entry(f"the target lacks {uses}", EVERYTHING, mapping.nodes)
                if mapping.mediated:
                    reason = f"{uses} may be used up on the target"
                    yield self._entry(reason, EVERYTHING, certain=False)
            if kind != "pci" or (mapping and not mapping.live):
                yield self._entry(f"{uses} does not move live", LIVE)

    def _by_volume(self, guest: Guest, volume: Volume) -> Iterator[RestrictionSpec]:
        name, needed = volume.storage[:60], EVERYTHING if volume.attached else MIGRATION
        nodes = self._on[volume.storage]
        if not (storage := nodes.get(guest.node)):
            reason = f"the list of resources does not show its storage {name} as available"
            yield self._entry(reason, needed, certain=False)
            return
        yield self._entry(f"its disk is on {name}, which the target lacks", needed, nodes)
        if storage.shared or "-cloudinit" in volume.name:  # Each start writes that drive anew.
            return
        if volume.cdrom:
            holder = "its CD drive" if volume.attached else "a snapshot's CD drive"
            yield self._entry(f"{holder} has an image on {name}", needed)
            return
        if volume.attached:
            yield self._unshared(guest, storage, volume.replicate)
        if volume.base:
            yield self._entry(f"it is a linked clone on {name}", MIGRATION)
        if guest.type == "qemu" and (volume.storage, volume.name) in self._bases:
            yield self._entry(f"it has linked clones on {name}", MIGRATION)
        if volume.has_snapshots:
            kind = storage.plugintype
            in_one_file = volume.name.endswith(".qcow2") and kind != "lvm"
            if not (in_one_file or kind in (*_REPLICABLE, "btrfs")):
                yield self._entry(f"it has snapshots on {name}", MIGRATION)
            elif not (volume.replicate and kind in _REPLICABLE and self._jobs[guest.vmid]):
                yield self._entry(f"it has snapshots on {name}", LIVE)

    def _unshared(self, guest: Guest, storage: Storage, replicate: bool = True) -> RestrictionSpec:
        """A disk on this storage lets its guest restart only where it has a replica."""
        reason = f"its disk is on {storage.storage}, which is not shared"
        if not (replicate and storage.plugintype in _REPLICABLE):
            return self._entry(reason, _RESTART)
        if self._cluster.replications is None:
            reason += f" and may have no replica{_add('replication.cfg')}"
            return self._entry(reason, _RESTART, certain=False)
        replicas = [j.target for j in self._jobs[guest.vmid] if not (j.disable or j.remove_job)]
        return self._entry(reason, _RESTART, replicas and [guest.node, *replicas])

    def _by_node_storage(self, guest: Guest) -> Iterator[RestrictionSpec]:
        content = "rootdir" if guest.type == "lxc" else "images"
        here = (nodes[guest.node] for nodes in self._on.values() if guest.node in nodes)
        possible = [storage for storage in here if content in storage.content and storage.disk != 0]
        local = {s.storage: self._unshared(guest, s) for s in possible if not s.shared}
        sure, hint = len(possible) == 1, _add("the VMID.conf files")
        for name in (storage.storage for storage in possible):
            has = f"its disk {'is' if sure else 'may be'} on {name}"
            reason = f"{has}, which the target lacks{'' if sure else hint}"
            yield self._entry(reason, EVERYTHING, self._on[name], sure)
            if entry := local.get(name):
                reason = f"{has}, which is not shared{hint}"
                yield entry if sure else self._entry(reason, _RESTART, entry.except_to, False)
        if len(local) == len(possible) > 1 and all(entry.certain for entry in local.values()):
            replicas = {node for entry in local.values() for node in entry.except_to}
            yield self._entry("its node has no shared storage", _RESTART, replicas)

    def _by_cpu(self, guest: Guest, config: GuestConfig | None) -> Iterator[RestrictionSpec]:
        cpus, host_cpu = self._cluster.cpus, bool(config and config.host_cpu)
        own = cpus.get(guest.node)
        if host_cpu:
            reason = f"it has its node's own CPU type{_add('each NODE/status.json')}"
            yield self._entry(reason, LIVE, cpus if own else (), certain=False)
        if not own:
            return
        others = {node for node, cpu in cpus.items() if _is_amd(cpu) != _is_amd(own)}
        yield self._entry("its CPU would change its vendor", LIVE, self._nodes - others)
        if host_cpu or not config:
            flags = set(own.flags.split())
            poorer = {
                node
                for node, cpu in cpus.items()
                if cpu.model != own.model and not (flags and flags.issubset(cpu.flags.split()))
            }
            reason = "the target's CPU lacks some of its flags"
            if not config:
                reason = f"it may have its node's own CPU type{_add('the VMID.conf files')}"
            yield self._entry(reason, LIVE, self._nodes - poorer, host_cpu)

    def _entry(
        self,
        reason: str,
        forbids: tuple[Operation, ...],
        except_to: Collection[str] = (),
        certain: bool = True,
    ) -> RestrictionSpec:
        hosts = tuple(sorted(self._nodes.intersection(except_to)))
        return RestrictionSpec(reason=reason, forbids=forbids, except_to=hosts, certain=certain)


def _add(files: str) -> str:
    return f" (add {files} to the import)"


def _is_amd(cpu: NodeCpu) -> bool:
    return "AMD" in cpu.model or "svm" in cpu.flags.split()
