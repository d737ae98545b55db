"""What Proxmox's API prints and its cfg files hold. Most files are known by their content."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from instances.errors import InputError, located, suggestion
from instances.formats import limits
from instances.formats.fields import Model, Name, Numeric, validated
from instances.formats.files import read_text
from instances.formats.json_file import parse_json
from instances.importers.proxmox.guest_config import (
    GUEST_FILE,
    MAPPING_FILES,
    DeviceMapping,
    GuestConfig,
    parse_guest_config,
    parse_mappings,
)
from instances.model.names import refuse_duplicates

RULE_TYPES = ("node-affinity", "resource-affinity")

_CFG_FILES = ("datacenter.cfg", "resources.cfg", "rules.cfg", "groups.cfg", "replication.cfg")
_HA_TYPES = (*RULE_TYPES, "group", "vm", "ct")
_HEADING = re.compile(r"([A-Za-z][\w-]*):\s*(.*)")
_NODE_STATUS = "status.json"
_COMMAND = "pvesh get /cluster/resources --output-format json"

Cpus = Annotated[float, Field(ge=0, le=limits.GUEST_CPUS), Numeric]
Bytes = Annotated[float, Field(ge=0, le=limits.AMOUNT * 2**20), Numeric]


class _ApiEntry(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Node(_ApiEntry):
    """A node, as `/cluster/resources` lists it."""

    node: Name
    status: str = "unknown"
    hastate: str = ""
    maxcpu: Cpus = 0
    maxmem: Bytes = 0
    cpu: Cpus | None = None
    """The share of `maxcpu` in use."""
    mem: Bytes | None = None
    architecture: str = Field("", alias="host-arch")


class Guest(Node):
    """A VM or container, as `/cluster/resources` lists it."""

    type: str
    vmid: int
    name: str = ""
    pool: str = ""
    template: bool = False
    tags: str = ""
    lock: str = ""
    listed_cpus: Annotated[Cpus, Field(validation_alias="maxcpu")] = 0
    """The `maxcpu` of the list, which dynamic mode reads. A container's may not be its limit."""

    @property
    def sid(self) -> str:
        """Its service id, by which HA names it."""
        return f"{'ct' if self.type == 'lxc' else 'vm'}:{self.vmid}"


class Storage(_ApiEntry):
    """A storage as one node sees it."""

    storage: Name
    node: Name
    shared: bool = False
    status: str = "available"
    content: str = "images,rootdir"
    plugintype: str = ""
    disk: float | None = None
    """The bytes in use."""


class Replication(_ApiEntry):
    """A job that copies a guest's local disks to another node."""

    id: Annotated[str, Field(pattern=r"^[0-9]{1,9}-[0-9]+$")]
    """The guest's number, and that of the job."""
    target: Name
    disable: bool = False
    remove_job: str = ""


class NodeCpu(_ApiEntry):
    """The `cpuinfo` of a node's status."""

    model: str = ""
    flags: str = ""


class HaResource(_ApiEntry):
    """A guest that HA manages."""

    sid: Name
    state: str = "started"
    group: str = ""
    failback: bool = True
    auto_rebalance: bool = Field(True, alias="auto-rebalance")


class HaGroup(_ApiEntry):
    """An HA group, the older form of a node-affinity rule."""

    group: Name
    nodes: str
    restricted: bool = False
    nofailback: bool = False


class HaRule(_ApiEntry):
    """A node-affinity or resource-affinity rule."""

    rule: Name
    type: str
    resources: str
    nodes: str = ""
    strict: bool = False
    affinity: str = ""
    disable: bool = False
    errors: Any = None


@dataclass
class SavedCluster:
    """All that the saved files say of a cluster."""

    nodes: list[Node] = field(default_factory=list)
    guests: list[Guest] = field(default_factory=list)
    resources: list[HaResource] = field(default_factory=list)
    groups: list[HaGroup] = field(default_factory=list)
    rules: list[HaRule] = field(default_factory=list)
    storages: list[Storage] = field(default_factory=list)
    replications: list[Replication] | None = None
    """None if the jobs were not given."""
    cpus: dict[str, NodeCpu] = field(default_factory=dict)
    configs: dict[int, GuestConfig] = field(default_factory=dict)
    mappings: dict[tuple[str, str], DeviceMapping] = field(default_factory=dict)
    """By kind, such as `pci`, and name."""
    crs: dict[str, str] | None = None
    """The scheduler's settings, or None if the datacenter's options were not given."""


def files_in(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            usual = (folder / name for folder in (path, path / "ha") for name in _CFG_FILES)
            yield from (*sorted(path.glob("*.json")), *filter(Path.is_file, usual))
            yield from (file for file in sorted(path.rglob("*")) if _is_about_hardware(file))
        else:
            yield path


def _is_about_hardware(file: Path) -> bool:
    """These files do not say what they describe, so they are known by their names."""
    known = file.name in (*MAPPING_FILES, _NODE_STATUS) or GUEST_FILE.fullmatch(file.name)
    return bool(known) and file.is_file()


def read_cluster(paths: Sequence[Path]) -> SavedCluster:
    cluster = SavedCluster()
    for file in dict.fromkeys(files_in(paths)):
        text = read_text(file)
        with located(file=file):
            if named := GUEST_FILE.fullmatch(file.name):
                _add_config(cluster, int(named[1]), parse_guest_config(text))
            elif kind := MAPPING_FILES.get(file.name):
                cluster.mappings |= {(kind, name): m for name, m in parse_mappings(text).items()}
            elif text.lstrip().startswith(("[", "{")):
                _add_reply(cluster, parse_json(text), file)
            else:
                _add_cfg(cluster, text)
            if file.stem == "replication":  # An empty one says that there are no jobs.
                cluster.replications = cluster.replications or []
            refuse_duplicates("node", (node.node for node in cluster.nodes), "")
            refuse_duplicates("guest", (guest.vmid for guest in cluster.guests), "")
    if not cluster.nodes:
        raise InputError(f"found no nodes; save the output of `{_COMMAND}`", file=paths[0])
    if strays := cluster.cpus.keys() - {node.node for node in cluster.nodes}:
        cause = f"{min(strays)!r} is no node; save each node's status as NODE/{_NODE_STATUS}"
        raise InputError(cause, file=paths[0])
    node_cpus = {node.node: node.maxcpu for node in cluster.nodes}
    cluster.guests = [
        _with_cpu_limit(guest, cluster.configs.get(guest.vmid), node_cpus.get(guest.node, 0))
        for guest in cluster.guests
    ]
    return cluster


def _with_cpu_limit(guest: Guest, config: GuestConfig | None, node_cpus: float) -> Guest:
    """The guest with the CPUs that HA charges it, which are 0 for a container with no limit.

    Proxmox lists such a container at its node's CPU count. Only its configuration tells it from
    one that is limited to that many.
    """
    if guest.type != "lxc":
        return guest
    stated = config.cpu_limits if config else {}
    unlimited = guest.maxcpu == node_cpus or (config and not node_cpus)
    cpus = stated.get("cpulimit") or stated.get("cores") or (0 if unlimited else guest.maxcpu)
    return guest.model_copy(update={"maxcpu": cpus})


def _add_config(cluster: SavedCluster, vmid: int, config: GuestConfig | None) -> None:
    if config and cluster.configs.setdefault(vmid, config) != config:
        raise InputError(f"another {vmid}.conf says otherwise; keep only the present one")


def _add_reply(cluster: SavedCluster, reply: Any, file: Path) -> None:
    if isinstance(reply, dict) and "data" in reply:
        reply = reply["data"]
    if isinstance(reply, dict):
        if "hosts" in reply:
            raise InputError("this is an instance, not a reply of Proxmox; move it elsewhere")
        if "cpuinfo" in reply:
            node = file.absolute().parent.name if file.name == _NODE_STATUS else file.stem
            with located("cpuinfo"):
                cluster.cpus[node] = validated(NodeCpu, reply["cpuinfo"])
        elif file.name == _NODE_STATUS:
            raise InputError("has no `cpuinfo`; save the output of `pvesh get /nodes/NODE/status`")
        else:
            cluster.crs = _crs(reply.get("crs") or cluster.crs or {})
    elif isinstance(reply, list):
        for index, entry in enumerate(reply):
            with located(f"[{index}]"):
                _add_entry(cluster, entry)
    else:
        raise InputError("the reply holds no data, as when Proxmox refuses a request")


def _add_entry(cluster: SavedCluster, entry: Any) -> None:
    if not isinstance(entry, dict):
        raise InputError("should be an object")
    kind = entry.get("type")
    if kind == "node":
        cluster.nodes.append(_entry(Node, entry))
    elif kind in ("qemu", "lxc"):
        cluster.guests.append(_entry(Guest, entry))
    elif kind == "storage" and "storage" in entry:
        cluster.storages.append(_entry(Storage, entry))
    elif kind == "local":
        cluster.replications = [*(cluster.replications or ()), _entry(Replication, entry)]
    elif "rule" in entry:
        cluster.rules.append(_rule(entry))
    elif "sid" in entry:
        cluster.resources.append(_entry(HaResource, entry))
    elif "group" in entry:
        cluster.groups.append(_entry(HaGroup, entry))
    elif kind is not None and "vmid" in entry:
        raise InputError(f"should be qemu or lxc; got {str(kind)[:60]!r}", "type")
    elif kind is None:
        raise InputError(f"has no `type`; save the output of `{_COMMAND}`")


def _entry(model: type[Model], entry: dict[str, Any]) -> Model:
    """The API guarantees only `id` and `type`, and the id holds a name or a number."""
    last = str(entry.get("id", "")).partition("/")[2]
    implied = {"node" if model is Node else "vmid": last} if last else {}
    return validated(model, implied | {k: v for k, v in entry.items() if v not in (None, "")})


def _rule(entry: dict[str, Any]) -> HaRule:
    rule = _entry(HaRule, entry)
    if rule.type == "node-affinity" and not rule.nodes:
        raise InputError("this field is required", "nodes")
    unstated = rule.type != "resource-affinity" and not rule.affinity
    if rule.affinity not in ("positive", "negative") and not unstated:
        raise InputError(f"should be positive or negative; got {rule.affinity[:60]!r}", "affinity")
    return rule


def _add_cfg(cluster: SavedCluster, text: str) -> None:
    for line, kind, name, properties in _sections(text):
        with located(f"line {line}"):
            if kind in RULE_TYPES:
                _add_entry(cluster, properties | {"type": kind, "rule": name})
            elif kind == "group":
                _add_entry(cluster, properties | {"group": name})
            elif kind == "local":
                _add_entry(cluster, properties | {"type": kind, "id": name})
            elif kind in _HA_TYPES:
                _add_entry(cluster, properties | {"sid": f"{kind}:{name}"})
            elif properties:
                raise InputError(f"{kind!r} is no HA section{suggestion(kind, _HA_TYPES)}")
            else:  # a line of datacenter.cfg
                cluster.crs = _crs(name) if kind == "crs" else cluster.crs or {}


def _sections(text: str) -> list[tuple[int, str, str, dict[str, str]]]:
    """No message quotes a line: datacenter.cfg may hold a proxy's password."""
    sections: list[tuple[int, str, str, dict[str, str]]] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if heading := _HEADING.fullmatch(line):
            sections.append((number, heading[1].lower(), heading[2], {}))
        elif sections:
            key, *value = line.split(None, 1)
            sections[-1][3][key.lower()] = value[0] if value else "1"
        else:
            cause = "neither JSON nor a cfg file; run pvesh with `--output-format json`"
            raise InputError(cause, f"line {number}")
    return sections


def _crs(setting: Any) -> dict[str, str]:
    if isinstance(setting, str):
        pairs = (item.partition("=") for item in setting.split(",") if item.strip())
        setting = {key.strip().lower(): value.strip().lower() for key, _, value in pairs}
    if not isinstance(setting, dict):
        raise InputError("should be a text or an object", "crs")
    found = {key: str(int(v) if isinstance(v, bool) else v) for key, v in setting.items()}
    for key, value in found.items():
        if not re.fullmatch(r"[a-z-]{1,60}=[\w.]{1,60}", f"{key}={value}"):
            raise InputError("should be KEY=VALUE pairs, separated by commas", "crs")
    if found.get("ha", "basic") not in ("basic", "static", "dynamic"):
        raise InputError(f"ha should be basic, static or dynamic; got {found['ha']!r}", "crs")
    return found
