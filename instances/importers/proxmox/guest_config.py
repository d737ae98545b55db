"""What a guest's configuration and the cluster's device mappings say about migrating it.

A configuration may hold passwords and keys, so nothing else of it is kept or quoted.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from instances.errors import InputError

GUEST_FILE = re.compile(r"([0-9]{1,9})\.conf")
MAPPING_FILES = {"pci.cfg": "pci", "usb.cfg": "usb", "directory.cfg": "dir"}

_SETTING = re.compile(r"([a-z][a-z_.-]*)([0-9]*)\s*[:=]\s*(.*)", re.IGNORECASE)
_DISKS = "ide", "sata", "scsi", "virtio", "efidisk", "tpmstate", "unused", "rootfs", "mp"
_MAPPED = {"hostpci": ("pci", "mapping"), "usb": ("usb", "mapping"), "virtiofs": ("dir", "dirid")}
_STORAGE = re.compile(r"([a-z][\w.-]*):.+", re.IGNORECASE)
_YES = "1", "on", "true", "yes"


@dataclass
class GuestConfig:
    """The settings that bear on where a guest can go."""

    storages: set[str] = field(default_factory=set)
    """Those of the volumes that it needs in order to start."""
    unreplicated: set[str] = field(default_factory=set)
    """The storages on which it has a volume that replication leaves out."""
    images: set[str] = field(default_factory=set)
    """The storages of the images in its CD drives."""
    local: list[str] = field(default_factory=list)
    """The keys of the devices and paths of its own node that it uses, such as `hostpci0`."""
    mapped: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Its mapped devices, by kind and name."""
    host_cpu: bool = False
    encrypted: bool = False
    has_snapshots: bool = False


@dataclass
class DeviceMapping:
    """A device that several nodes offer under one name."""

    nodes: Counter[str] = field(default_factory=Counter)
    """How many of the device each node has."""
    live: bool = False
    mediated: bool = False
    """Whether guests take mdevs of it, whose number no file gives."""


def parse_guest_config(text: str) -> GuestConfig:
    config, current = GuestConfig(), True
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line.startswith("["):  # The present settings come before all sections.
            current = False
            config.has_snapshots |= not line.lower().startswith(("[pending", "[special:", "[pve:"))
        elif current and line and not line.startswith("#"):
            if not (setting := _SETTING.fullmatch(line)):
                raise InputError("should be KEY: VALUE, as in a guest's .conf", f"line {number}")
            _add_setting(config, setting[1].lower(), setting[2], setting[3])
    return config


def _add_setting(config: GuestConfig, kind: str, number: str, value: str) -> None:
    options = _options(value)
    if kind in _DISKS:
        _add_disk(config, kind + number, options)
    elif kind in _MAPPED:
        mapping, key = _MAPPED[kind]
        if name := options.get(key) or (kind == "virtiofs" and options.get("")):
            config.mapped[mapping, name] += 1
        elif options.get("host", options.get("", "")).lower() != "spice":
            config.local.append(kind + number)
    elif kind in ("parallel", "ivshmem") or (kind == "serial" and value != "socket"):
        config.local.append(kind + number)
    elif kind == "cpu":
        config.host_cpu = options.get("cputype", options.get("")) in ("host", "max")
    elif kind in ("amd-sev", "intel-tdx"):
        config.encrypted = True


def _add_disk(config: GuestConfig, key: str, options: dict[str, str]) -> None:
    volume = options.get("") or options.get("file") or options.get("volume") or "none"
    if volume == "none" or options.get("shared") in _YES or key.startswith("unused"):
        return
    if not (named := _STORAGE.fullmatch(volume)):
        config.local.append(key)
    elif options.get("media") == "cdrom" and "cloudinit" not in volume:
        config.images.add(named[1])
    else:
        config.storages.add(named[1])
        if options.get("replicate", "1") not in _YES:
            config.unreplicated.add(named[1])


def _options(value: str) -> dict[str, str]:
    """The parts of a property string. The one without a key is under ""."""
    parts = (part.strip().partition("=") for part in value.split(","))
    return {key.lower() if equals else "": rest if equals else key for key, equals, rest in parts}


def parse_mappings(text: str) -> dict[str, DeviceMapping]:
    """Each mapping starts with its name on a line of its own."""
    mappings: dict[str, DeviceMapping] = {}
    mapping = DeviceMapping()
    for key, *value in filter(None, (line.split(None, 1) for line in text.splitlines())):
        if not value:
            mapping = mappings[key] = DeviceMapping()
        elif key == "map":
            mapping.nodes[_options(value[0]).get("node", "")] += 1
        elif key == "live-migration-capable":
            mapping.live = value[0].strip() in _YES
        elif key == "mdev":
            mapping.mediated = value[0].strip() in _YES
    return mappings
