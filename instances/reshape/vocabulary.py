"""The keys and values that Nova defines. Any other may be a name of the user's."""

import re

from instances.nova import images

NAMESPACES = (
    *("accel", "hw", "hw_rng", "hw_video", "os", "pci_passthrough", "powervm", "proxmox"),
    *("quota", "vmware"),
)
CPU_INFO = (
    "arch",
    "cells",
    "cores",
    "features",
    "model",
    "sockets",
    "threads",
    "topology",
    "vendor",
)

_KEYS = re.compile(
    r"(ram|cpu|disk|io_ops|pci|metrics|build_failure|cross_cell_move|hypervisor_version"
    r"|num_instances|image_props|gpu_pci|soft_(anti_)?affinity)_weight_multiplier"
    r"|max_(instances|io_ops)_per_host|group_policy|hide_hypervisor_id"
    r"|reservation"  # Blazar's filter looks for this key
    r"|proxmox:(ha|ha-state|failback|auto-rebalance|apart|ha-rebalance-on-start"
    r"|ha-auto-rebalance(-(threshold|margin|method|hold-duration|cpu-weight|mem-weight))?)"
    r"|hw[:_]numa_(cpus|mem)\.[0-9]+"
    r"|hw:(cpu_(dedicated_mask|realtime)|emulator_threads_policy|hide_hypervisor_id|pmem"
    r"|tpm_secret_security)"
    r"|hw_rng:(allowed|rate_bytes|rate_period)|hw_video:ram_max_mb|os:secure_boot"
    r"|accel:device_profile|pci_passthrough:alias|vmware:(hw_version|storage_policy)"
    r"|quota:(cpu_(period|quota|shares)|disk_(read|write|total)_(bytes|iops)_sec"
    r"|vif_(in|out)bound_(average|burst|peak)"
    r"|(cpu|disk_io|memory|vif)_(limit|reservation|shares_level|shares_share))"
)
# The values of these keys are names or secrets, even where they look like a setting.
_FREE_TEXT = re.compile(
    r"(img_)?(owner_id|signature.*)|os_(admin_user|command_line)|.*_uuid"
    r"|hw:pmem|accel:device_profile|vmware:storage_policy|reservation"
)
_WORDS = re.compile(
    r"basic|static|dynamic|bruteforce|topsis|request_stop|error|"  # these are Proxmox's
    r"true|false|yes|no|on|off|[tfyn]|none|auto|required|forbidden|optional|disabled"
    r"|dedicated|shared|mixed|isolate|share|prefer|require|preferred|legacy|socket"
    r"|small|large|any|emulate|passthrough|pause|poweroff|reset|mandatory|bios|uefi|q35|pc|virt"
    r"|virtio(-scsi)?|scsi|sata|ide|usb|e1000e?|rtl8139|vga|qxl|cirrus|bochs|intel|amd|smmuv3"
    r"|tpm-(tis|crb)|amd-sev(-es)?|luks(v2)?|plain|linux|windows"
    r"|x86_64|amd64|i[3-6]86|x86_32p?|aarch64|armv7l|ppc(64(le)?)?|s390x?|riscv64|mips(el)?"
    r"|qemu|kvm|lxc|xen|xapi|vmware( vcenter server)?|hyperv|ironic|baremetal|hvm?|pv|exe"
    r"|started|stopped|enabled|ignored",
    re.IGNORECASE,
)
_STATES = re.compile(
    r"active|build|deleted|error|migrating|password|paused|(hard_)?reboot|rebuild|rescue"
    r"|(revert_|verify_)?resize|shelved(_offloaded)?|shutoff|soft_deleted|suspended|unknown"
    r"|accepted|cancelled|completed|confirm(ed|ing)|done|failed|finished|(pre|post)-migrating"
    r"|preparing|queued|revert(ed|ing)|running|(live-)?migration|evacuation",
    re.IGNORECASE,
)
_FIGURES = re.compile(
    r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?"  # a number
    r"|[0-9]+ ?[KMGT]i?(B|b|bit)?"  # a page size
    r"|[0-9^ -]*"  # one item of a set of CPUs
    r"|[<>=!]=? *[0-9]+(\.[0-9]+){0,2}",  # a wish for a version
    re.IGNORECASE,
)


def is_nova_key(key: str) -> bool:
    """Whether Nova defines this extra spec, image property or key of an aggregate."""
    as_property = re.sub("^hw:", "hw_", key)
    return bool(_KEYS.fullmatch(key) or images.known_properties({as_property: "1"}))


def is_nova_word(word: str) -> bool:
    return bool(_WORDS.fullmatch(word.strip()))


def is_nova_state(word: str) -> bool:
    """Whether it is a server's status, or a migration's status or type."""
    return bool(_STATES.fullmatch(word))


def is_nova_value(key: str, item: str) -> bool:
    """Whether one item of a value is a figure or a word of Nova's, under a key of Nova's."""
    if _FREE_TEXT.fullmatch(key) or not (key.startswith("trait:") or is_nova_key(key)):
        return False
    return is_nova_word(item) or bool(len(item) < 100 and _FIGURES.fullmatch(item.strip()))
