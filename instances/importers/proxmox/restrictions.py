"""What keeps a Proxmox guest from migrating, or from starting on another node.

The conditions are those of `QemuMigrate.pm` in qemu-server and `LXC/Migrate.pm` in pve-container.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from instances.formats.schema import Operation, RestrictionSpec
from instances.importers.proxmox.files import Guest, NodeCpu, SavedCluster, Storage
from instances.importers.proxmox.guest_config import GuestConfig
from instances.mobility.obstacle import EVERYTHING, LIVE, MIGRATION
from instances.mobility.ties import CONTAINER

_RESTART: tuple[Operation, ...] = ("restart",)
_BRIEF_LOCKS = "", "backup"  # A backup ends by itself, long before a plan is carried out.


class Restrictions:
    """Without a guest's configuration, its disks are known only if its node leaves no choice."""

    def __init__(self, cluster: SavedCluster) -> None:
        self._cluster = cluster
        self._nodes = {node.node for node in cluster.nodes if node.status == "online"}
        self._on: defaultdict[str, dict[str, Storage]] = defaultdict(dict)
        for storage in cluster.storages:
            if storage.status == "available":
                self._on[storage.storage][storage.node] = storage
        self._replicas: defaultdict[int, set[str]] = defaultdict(set)
        for job in cluster.replications or ():
            if not job.disable:
                self._replicas[int(job.id.partition("-")[0])].add(job.target)

    def of(self, guest: Guest) -> list[RestrictionSpec]:
        config = self._cluster.configs.get(guest.vmid)
        found = [
            *self._by_kind(guest),
            *(self._by_config(guest, config) if config else self._by_node_storage(guest)),
            *(self._by_cpu(guest, config) if guest.type == "qemu" else ()),
        ]
        return [entry for entry in found if not self._nodes.issubset(entry.except_to)]

    def _by_kind(self, guest: Guest) -> Iterator[RestrictionSpec]:
        if guest.type == "lxc":
            yield _restriction(CONTAINER.reason, CONTAINER.forbids)
        if guest.lock not in _BRIEF_LOCKS:
            yield _restriction(f"it has the lock `{guest.lock[:60]}`", MIGRATION)
        if replicas := self._replicas[guest.vmid]:
            reason = "a replicated guest moves live only to a node of its replicas"
            yield _restriction(reason, LIVE, {guest.node, *replicas})

    def _by_config(self, guest: Guest, config: GuestConfig) -> Iterator[RestrictionSpec]:
        for name in sorted(config.storages | config.images):
            if not (storage := self._on[name].get(guest.node)):
                reason = f"the list of resources lacks its storage {name}"
                yield _restriction(reason, _RESTART, certain=False)
            elif name in config.images and not storage.shared:
                yield _restriction(f"its CD drive has an image on {name}", EVERYTHING)
            else:
                yield from self._by_storage(guest, storage, name not in config.unreplicated)
                if config.has_snapshots and not (storage.shared or self._replicas[guest.vmid]):
                    on_files = storage.plugintype in ("zfspool", "btrfs", "dir")
                    yield _restriction(
                        f"it has snapshots on {name}", LIVE if on_files else MIGRATION
                    )
        if config.local:
            yield _restriction(f"it uses {', '.join(config.local)} of its own node", EVERYTHING)
        if config.encrypted:
            yield _restriction("its memory is encrypted", LIVE)
        for kind, name in sorted(config.mapped):
            mapping, uses = self._cluster.mappings.get((kind, name)), f"its mapped device {name}"
            if mapping:
                yield _restriction(f"the target lacks {uses}", EVERYTHING, mapping.nodes)
            else:
                yield _restriction(f"no file maps {uses}", EVERYTHING, certain=False)
            if not (mapping and mapping.live):
                yield _restriction(f"{uses} does not move live", LIVE)
            if mapping and mapping.mediated:
                yield _restriction(
                    f"{uses} may be used up on the target", EVERYTHING, certain=False
                )

    def _by_storage(
        self, guest: Guest, storage: Storage, replicable: bool = True, certain: bool = True
    ) -> Iterator[RestrictionSpec]:
        has = f"its disk {'is' if certain else 'may be'} on {storage.storage}"
        nodes = self._on[storage.storage]
        yield _restriction(f"{has}, which the target lacks", EVERYTHING, nodes, certain)
        if not storage.shared:
            replicable &= storage.plugintype in ("zfspool", "")
            replicas = self._replicas[guest.vmid] if replicable else set()
            certain &= not replicable or self._cluster.replications is not None
            copies = {guest.node, *replicas} if replicas else ()
            yield _restriction(f"{has}, which is not shared", _RESTART, copies, certain)

    def _by_node_storage(self, guest: Guest) -> Iterator[RestrictionSpec]:
        content = "rootdir" if guest.type == "lxc" else "images"
        here = (nodes[guest.node] for nodes in self._on.values() if guest.node in nodes)
        possible = [storage for storage in here if content in storage.content and storage.disk != 0]
        for storage in possible:
            yield from self._by_storage(guest, storage, certain=len(possible) == 1)
        unshared = not any(s.shared or s.plugintype in ("zfspool", "") for s in possible)
        if len(possible) > 1 and unshared:
            yield _restriction("its node has no shared storage", _RESTART)

    def _by_cpu(self, guest: Guest, config: GuestConfig | None) -> Iterator[RestrictionSpec]:
        cpus, host_cpu = self._cluster.cpus, bool(config and config.host_cpu)
        if not (own := cpus.get(guest.node)):
            if host_cpu:
                reason = "it has its node's own CPU type, and the nodes' CPUs were not given"
                yield _restriction(reason, LIVE, certain=False)
            return
        same = [node for node, cpu in cpus.items() if _is_amd(cpu) == _is_amd(own)]
        yield _restriction("its CPU would change its vendor", LIVE, same)
        if host_cpu or not config:
            flags = set(own.flags.split())
            able = [node for node in same if cpus[node].model == own.model]
            able += [node for node in same if flags and flags.issubset(cpus[node].flags.split())]
            yield _restriction("the target's CPU lacks some of its flags", LIVE, able, host_cpu)


def _is_amd(cpu: NodeCpu) -> bool:
    return "AMD" in cpu.model or "svm" in cpu.flags.split()


def _restriction(
    reason: str,
    forbids: tuple[Operation, ...],
    except_to: Collection[str] = (),
    certain: bool = True,
) -> RestrictionSpec:
    hosts = tuple(sorted(set(except_to)))
    return RestrictionSpec(reason=reason, forbids=forbids, except_to=hosts, certain=certain)
