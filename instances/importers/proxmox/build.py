"""A Proxmox VE cluster as an instance."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any

from instances.errors import InputError, located
from instances.formats import limits
from instances.formats.schema import Instance, parse_instance
from instances.importers.notes import note_on
from instances.importers.proxmox.files import Guest, Node, SavedCluster, read_cluster
from instances.importers.proxmox.guest_config import DeviceMapping, GuestConfig
from instances.importers.proxmox.ha_rules import HaRules
from instances.importers.proxmox.present_load import own_load, present_load
from instances.importers.proxmox.restrictions import Restrictions
from instances.model.ha import APART, AUTO_REBALANCE, CRS_SCOPE, FAILBACK, HA_STATE, pve_version
from instances.model.names import custom_name

_MIB = 2**20
# In every other state, such as paused, suspended or io-error, a guest holds its memory.
_NOT_RUNNING = ("stopped", "unknown")
_PROXLB_TAG = re.compile(r"(^|[;, ])plb_(affinity|anti_affinity|pin|ignore)", re.IGNORECASE)
_PERCENTAGES = ("ha-auto-rebalance-threshold", "ha-auto-rebalance-margin")

Fields = dict[str, Any]


def read_proxmox(
    paths: Sequence[Path],
    cpu_ratio: float = 4,
    memory_ratio: float = 1,
    stopped_as_requests: bool = False,
    release: str | None = None,
) -> Instance:
    for option, ratio in ("--cpu-ratio", cpu_ratio), ("--memory-ratio", memory_ratio):
        if not 0 < ratio <= limits.RATIO:
            raise InputError(f"should be above 0 and at most {limits.RATIO:,}", option)
    if release is not None:
        with located("--release"):
            pve_version(release)
    cluster = read_cluster(paths)
    nodes = sorted(cluster.nodes, key=lambda node: node.node)
    rules = HaRules(cluster)
    running, stopped = _running_and_stopped(cluster)
    entries, devices = _GuestEntries(cluster, rules), _counted_devices(cluster)
    servers = [
        entries.guest(g) | entries.on_node(g) | {"id": g.sid, "present_load": present_load(g)}
        for g in running
    ]
    hosts = [
        _host(node, cpu_ratio, memory_ratio, rules, devices) | {"own_load": own_load(node, running)}
        for node in nodes
    ]
    idle = (guest for guest in cluster.guests if guest.template or guest.status in _NOT_RUNNING)
    requests = [entries.guest(guest) for guest in stopped if stopped_as_requests]
    used = {guest["group"] for guest in servers + requests}
    crs = {CRS_SCOPE + key: value for key, value in (cluster.crs or {}).items()}
    notes = [
        *_scheduler_notes(cluster.crs),
        f"Proxmox sets no capacity; this instance allows {cpu_ratio:g} times a node's CPUs and "
        f"{memory_ratio:g} times its memory (--cpu-ratio, --memory-ratio)",
        "not modelled: free space on storage, and NUMA",
        *note_on(
            "add the VMID.conf files of /etc/pve/nodes to the import; without them, the disks, "
            "devices and CPU types are unknown for",
            (guest.sid for guest in running if guest.vmid not in cluster.configs),
        ),
        *_node_notes(nodes, running, cpu_ratio, memory_ratio),
        *_guest_notes(cluster, running, stopped, stopped_as_requests),
        *note_on(
            "guests outside HA count towards usage, as since Proxmox VE 9.2; for an older cluster "
            "give --release",
            (guest.sid for guest in running if not release and not rules.state(guest.sid)),
        ),
        *rules.notes,
    ]
    document = {
        "notes": notes,
        "policy": _policy(cluster.crs or {}) + (f":release={release}" if release else ""),
        "hosts": hosts,
        "aggregates": [] if cluster.crs is None else [{"name": "crs", "metadata": crs}],
        "flavors": list(entries.flavors.values()),
        "server_groups": [group for name, group in rules.groups.items() if name in used],
        "servers": servers,
        "stopped_guests": [entries.on_node(g) | {"template": g.template} for g in idle],
        "requests": requests,
    }
    return parse_instance(document)


def _is_up(node: Node) -> bool:
    return node.status == "online" and node.maxcpu >= 1 and node.maxmem >= _MIB


def _takes_guests(node: Node) -> bool:
    return _is_up(node) and node.hastate != "maintenance"


def _running_and_stopped(cluster: SavedCluster) -> tuple[list[Guest], list[Guest]]:
    """The guests in string order of their ids, as HA takes them."""
    known = {node.node for node in cluster.nodes}
    guests = sorted((g for g in cluster.guests if not g.template), key=lambda guest: guest.sid)
    for guest in cluster.guests:
        if guest.node not in known:
            raise InputError(f"its node {guest.node!r} is not in the list", guest.sid)
        if not (guest.template or guest.status in _NOT_RUNNING or guest.maxmem):
            raise InputError("it is running and has no `maxmem`", guest.sid)
    running = [guest for guest in guests if guest.status not in _NOT_RUNNING]
    return running, [guest for guest in guests if guest.status in _NOT_RUNNING and guest.maxmem]


def _counted_devices(cluster: SavedCluster) -> dict[str, DeviceMapping]:
    """Each mapping of whole PCI devices becomes a resource class."""
    mappings = cluster.mappings.items()
    return {
        custom_name(name): m for (kind, name), m in mappings if kind == "pci" and not m.mediated
    }


def _host(
    node: Node,
    cpu_ratio: float,
    memory_ratio: float,
    rules: HaRules,
    devices: Mapping[str, DeviceMapping],
) -> Fields:
    inventories: dict[str, Fields] = {
        "VCPU": {"total": int(node.maxcpu), "allocation_ratio": cpu_ratio},
        "MEMORY_MB": {"total": int(node.maxmem // _MIB), "allocation_ratio": memory_ratio},
        **{name: {"total": mapping.nodes[node.node]} for name, mapping in devices.items()},
    }
    return {
        "name": node.node,
        "enabled": _takes_guests(node),
        "up": _is_up(node),
        "inventories": {name: held for name, held in inventories.items() if held["total"]},
        "traits": ["HW_ARCH_AARCH64"] * (node.architecture == "aarch64"),
        "node_priorities": {
            rule.name: rule.priorities[node.node]
            for rule in rules.node_rules
            if node.node in rule.priorities
        },
    }


class _GuestEntries:
    """Writes guests. Each size and node-affinity rule gets a flavor."""

    def __init__(self, cluster: SavedCluster, rules: HaRules) -> None:
        self.flavors: dict[str, Fields] = {}
        self._rules = rules
        self._pinned = {entry.sid for entry in cluster.resources if not entry.auto_rebalance}
        self._name_uses = Counter(guest.name for guest in cluster.guests if not guest.template)
        self._template_names = Counter(guest.name for guest in cluster.guests if guest.template)
        self._restrictions, self._configs = Restrictions(cluster), cluster.configs
        self._counted = _counted_devices(cluster)
        staying = {group.group for group in cluster.groups if group.nofailback}
        self._no_failback = {
            e.sid for e in cluster.resources if not e.failback or e.group in staying
        }

    def on_node(self, guest: Guest) -> Fields:
        restrictions = self._restrictions.of(guest)
        return {"name": self._name(guest), "host": guest.node, "restrictions": restrictions}

    def _name(self, guest: Guest) -> str:
        uses = self._name_uses[guest.name] + guest.template * self._template_names[guest.name]
        return guest.name if guest.name and uses == 1 else f"{guest.name}@{guest.sid}".strip("@")

    def guest(self, guest: Guest) -> Fields:
        properties = {
            HA_STATE: self._rules.state(guest.sid),
            AUTO_REBALANCE: "0" if guest.sid in self._pinned else None,
            FAILBACK: "0" if guest.sid in self._no_failback else None,
            APART: ",".join(self._rules.apart_of.get(guest.sid, ())),
        }
        mapped = self._configs.get(guest.vmid, GuestConfig()).mapped.items()
        asked = {custom_name(name): count for (kind, name), count in mapped if kind == "pci"}
        return {
            "name": self._name(guest),
            "extras": [{"resources": {r: n}} for r, n in asked.items() if r in self._counted],
            "flavor": self._flavor(guest),
            "group": self._rules.group_of.get(guest.sid),
            "project": guest.pool or "default",
            "image_properties": {key: value for key, value in properties.items() if value},
        }

    def _flavor(self, guest: Guest) -> str:
        cpus, ram = ceil(guest.maxcpu), ceil(guest.maxmem / _MIB)
        name = f"{guest.sid[:2]}-{f'{cpus}c' if cpus else 'unlimited'}-{ram}m"
        specs = {} if cpus else {"resources:VCPU": "0"}
        flavor: Fields = {"vcpus": cpus or 1, "ram": ram, "extra_specs": specs}
        if rule := self._rules.node_rule_of.get(guest.sid):
            name += f"-{rule.name}"
            flavor["node_affinity"] = {"rule": rule.name, "strict": rule.strict}
        self.flavors[name] = flavor | {"name": name}
        return name


def _policy(crs: Mapping[str, str]) -> str:
    return f"proxmox-{crs.get('ha', 'basic')}"


def _scheduler_notes(crs: Mapping[str, str] | None) -> Iterator[str]:
    if crs is None:
        yield "no crs setting was given; Proxmox's default mode is --policy proxmox-basic"
        return
    mode = crs.get("ha", "basic")
    moment = " on the load of the moment when the list was saved" * (mode == "dynamic")
    yield f"the crs mode is {mode}, which --policy {_policy(crs)} replays{moment}"
    if crs.get("ha-rebalance-on-start", "0") in ("0", "no", "off", "false"):
        yield "ha-rebalance-on-start is off: Proxmox scores recoveries, but not guests that start"
    for key in _PERCENTAGES:
        if crs.get(key, "").startswith(("0.", ".")) and crs[key].strip("0."):
            yield (
                f"{key} is {crs[key]}, which looks like a fraction; releases since May 2026 "
                f"read it as {crs[key]} percent"
            )


def _node_notes(
    nodes: Sequence[Node], running: Sequence[Guest], cpu_ratio: float, memory_ratio: float
) -> Iterator[str]:
    closed = [node.node for node in nodes if not _takes_guests(node)]
    yield from note_on("nodes that are offline or in maintenance take no guests", closed)
    cpus: Counter[str] = Counter()
    memory: Counter[str] = Counter()
    for guest in running:
        cpus[guest.node] += ceil(guest.maxcpu)
        memory[guest.node] += ceil(guest.maxmem / _MIB)
    up = [node for node in nodes if _is_up(node)]
    full = [node.node for node in up if cpus[node.node] > int(node.maxcpu) * cpu_ratio]
    yield from note_on("nodes are already past --cpu-ratio", full)
    full = [node.node for node in up if memory[node.node] > node.maxmem // _MIB * memory_ratio]
    yield from note_on("nodes are already past --memory-ratio", full)


def _guest_notes(
    cluster: SavedCluster, running: Sequence[Guest], stopped: Sequence[Guest], asked_for: bool
) -> Iterator[str]:
    kept = [*running, *stopped] if asked_for else running
    sized = {guest.sid for guest in (*running, *stopped)}
    idle = (g.sid for g in stopped if not asked_for)
    yield from note_on("guests that are not running take no room (--stopped-as-requests)", idle)
    unsized = (g.sid for g in cluster.guests if not g.template and g.sid not in sized)
    yield from note_on("guests of unknown size, as on an offline node, are left out", unsized)
    yield from note_on(
        "fractional CPU limits are rounded up", (g.sid for g in kept if g.maxcpu % 1)
    )
    text = "containers with no CPU limit take no VCPU, and Proxmox charges them a whole node"
    unlimited = [guest for guest in kept if not guest.maxcpu]
    if any(guest.vmid not in cluster.configs for guest in unlimited):
        text += "; without its VMID.conf, one with all of its node's CPUs is taken to have no limit"
    yield from note_on(text, (guest.sid for guest in unlimited))
    text = "not modelled: ProxLB's affinity, pin and ignore tags, which HA does not heed either"
    yield from note_on(text, (f"{g.sid} ({g.tags})" for g in kept if _PROXLB_TAG.search(g.tags)))
    managed = cluster.resources or any(guest.hastate for guest in cluster.guests)
    if managed and not (cluster.rules or cluster.groups):
        yield "HA manages guests here, and no HA rule or group was given"
