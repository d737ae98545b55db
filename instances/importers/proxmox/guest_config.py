"""What a guest's configuration and the cluster's device mappings say about placing it.

A configuration may hold passwords and keys, so nothing else of it is kept or quoted.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from instances.errors import InputError, located

GUEST_FILE = re.compile(r"([0-9]{1,9})\.conf")
MAPPING_FILES = {"pci.cfg": "pci", "usb.cfg": "usb", "directory.cfg": "dir"}

_SETTING = re.compile(r"([a-z][\w.-]*)\s*[:=](.*)", re.IGNORECASE)
_DISKS = "ide", "sata", "scsi", "virtio", "efidisk", "tpmstate", "unused", "rootfs", "mp"
_MAPPED = {"hostpci": ("pci", "mapping"), "usb": ("usb", "mapping"), "virtiofs": ("dir", "dirid")}
_STORAGE = re.compile(r"([a-z][\w.-]*):(.+)", re.IGNORECASE)
_NO_SNAPSHOTS = "[pending]", "[special:", "[pve:"
_YES = "1", "on", "true", "yes"


@dataclass
class Volume:
    """A disk or a CD image on a storage."""

    storage: str
    name: str
    cdrom: bool
    replicate: bool
    attached: bool = False
    """Whether the guest needs it in order to start. A migration takes the other volumes too."""
    has_snapshots: bool = False

    @property
    def base(self) -> str | None:
        """The name of a linked clone starts with that of its template's volume."""
        parts = self.name.split("/")
        first_half = "/".join(parts[: len(parts) // 2])
        return first_half if "base" in first_half else None


@dataclass
class GuestConfig:
    """The settings that bear on where a guest can go."""

    volumes: dict[str, Volume] = field(default_factory=dict)
    local: list[str] = field(default_factory=list)
    """The keys of the devices and paths of its own node that it uses, such as `hostpci0`."""
    mapped: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Its mapped devices, by kind and name."""
    device_files: bool = False
    """Whether it is a container that needs a file of its node's `/dev`."""
    host_cpu: bool = False
    encrypted: bool = False
    vnc_clipboard: bool = False
    cpu_limits: dict[str, float] = field(default_factory=dict)
    """Its `cores` and `cpulimit`, where they are set."""


@dataclass
class DeviceMapping:
    """A device that several nodes offer under one name."""

    nodes: Counter[str] = field(default_factory=Counter)
    """How many of the device each node has."""
    live: bool = False
    mediated: bool = False
    """Whether guests take mdevs of it, whose number no file gives."""


def parse_guest_config(text: str) -> GuestConfig | None:
    """None if the file has no setting, as when the command that should have filled it failed."""
    config, section, empty = GuestConfig(), "", True
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line.startswith("["):  # The present settings come before all sections.
            section = line.lower()
        elif line and not line.startswith("#"):
            if not (setting := _SETTING.fullmatch(line)):
                raise InputError("should be KEY: VALUE, as in a guest's .conf", f"line {number}")
            with located(f"line {number}"):
                _add_setting(config, setting[1].lower(), _options(setting[2]), section)
            empty = False
    return None if empty else config


def _add_setting(config: GuestConfig, key: str, options: dict[str, str], section: str) -> None:
    kind, value = key.rstrip("0123456789"), options.get("", "")
    if kind in (*_DISKS, "vmstate") and not section.startswith("[special:"):
        _add_disk(config, key, options, section)
    elif section:
        return
    elif kind in _MAPPED:
        mapping, option = _MAPPED[kind]
        if name := options.get(option) or (kind == "virtiofs" and value):
            config.mapped[mapping, name] += 1
        elif options.get("host", value).lower() != "spice":
            config.local.append(key)
    elif kind in ("parallel", "ivshmem") or (kind == "serial" and value != "socket"):
        config.local.append(key)
    elif kind == "dev":
        config.device_files |= options.get("path", value) != "/dev/net/tun"  # Every node has it.
    elif kind == "cpu":
        config.host_cpu = options.get("cputype", value) in ("host", "max")
    elif key in ("cores", "cpulimit"):
        if len(options) > 1 or not re.fullmatch(r"[0-9]{1,4}(\.[0-9]*)?|\.[0-9]+", value):
            raise InputError(f"{key} should be a number of CPUs")
        config.cpu_limits[key] = float(value)
    elif kind == "vga":
        config.vnc_clipboard = options.get("clipboard") == "vnc"
    elif kind in ("amd-sev", "intel-tdx"):
        config.encrypted = True


def _add_disk(config: GuestConfig, key: str, options: dict[str, str], section: str) -> None:
    source = options.get("") or options.get("file") or options.get("volume") or "none"
    if named := _STORAGE.fullmatch(source):
        cdrom, replicate = options.get("media") == "cdrom", _is_on(options.get("replicate", "1"))
        volume = config.volumes.setdefault(source, Volume(named[1], named[2], cdrom, replicate))
        volume.attached |= not section and not key.startswith("unused")
        in_snapshot = bool(section) and not section.startswith(_NO_SNAPSHOTS)
        volume.has_snapshots |= in_snapshot and key != "vmstate"
    elif not (section or source == "none" or _is_on(options.get("shared", "0"))):
        config.local.append(key)


def _is_on(value: str) -> bool:
    return value.strip().lower() in _YES


def _options(value: str) -> dict[str, str]:
    """The parts of a property string. The one without a key is under ""."""
    parts = (map(str.strip, part.partition("=")) for part in value.split(",") if part.strip())
    return {key.lower() if equals else "": rest if equals else key for key, equals, rest in parts}


def parse_mappings(text: str) -> dict[str, DeviceMapping]:
    """Each mapping starts with its name on a line of its own."""
    mappings: dict[str, DeviceMapping] = {}
    mapping = None
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        word, *rest = line.split(None, 1)
        key, value = word.lower(), rest[0] if rest else "1"
        if mapping and key == "live-migration-capable":
            mapping.live = _is_on(value)
        elif mapping and key == "mdev":
            mapping.mediated = _is_on(value)
        elif mapping and key == "map" and (node := _options(value).get("node")):
            mapping.nodes[node] += 1
        elif key == "map" or (rest and not mapping):
            raise InputError("should be a mapping's name, or `map node=NODE,...`", f"line {number}")
        elif not rest and key != "description":
            mapping = mappings[word] = DeviceMapping()
    return mappings
