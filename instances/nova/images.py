"""Image properties as Nova understands them, and the guests that a host can run."""

import re
from collections.abc import Mapping
from functools import lru_cache

from packaging.specifiers import SpecifierSet

from instances.model.cloud import Host

_OLD_NAMES = {
    "architecture": "hw_architecture",
    "auto_disk_config": "hw_auto_disk_config",
    "hypervisor_type": "img_hv_type",
    "hypervisor_version_requires": "img_hv_requested_version",
    "owner_id": "img_owner_id",
    "root_device_name": "img_root_device_name",
    "vm_mode": "hw_vm_mode",
    "vmware_disktype": "hw_disk_type",
    "vmware_ostype": "os_distro",
}
_SWITCHES = re.compile(
    r"hw_(boot_menu|ephemeral_encryption|firmware_stateless|ipxe_boot|locked_memory|mem_encryption"
    r"|pmu|qemu_guest_agent|time_hpet|vif_multiqueue_enabled|virtio_packed_ring)"
    r"|img_(bdm_v2|bittorrent|cache_in_nova|hide_hypervisor_id|linked_clone|use_agent)"
    r"|os_(require_quiesce|skip_agent_inject_(files_at_boot|ssh))"
)
_OTHERS = re.compile(
    r"hw_((emulation_)?architecture|auto_disk_config|(cdrom|disk|floppy|input|rescue)_bus"
    r"|cpu_((max_)?(cores|sockets|threads)|(thread_)?policy|realtime_mask)|device_id"
    r"|(disk|firmware|machine)_type|ephemeral_encryption_(format|secret_uuid)"
    r"|maxphysaddr_(bits|mode)|mem_page_size|numa_nodes|pci_numa_affinity_policy"
    r"|(mem_encryption|pointer|rng|scsi|sound|tpm|usb|video|vif|viommu)_model|redirected_usb_ports"
    r"|rescue_device|serial_port_count|tpm_version|video_ram|vm_mode|watchdog_action)"
    r"|img_(compression_level|config_drive|hv_requested_version|hv_type|owner_id|root_device_name"
    r"|signature(_certificate_uuid|_hash_method|_key_type)?|version)"
    r"|os_(admin_user|command_line|distro|secure_boot|type)"
)
_SYNONYMS = {
    "hw_architecture": {"amd64": "x86_64"}
    | dict.fromkeys(("i386", "i486", "i586", "x86_32", "x86_32p"), "i686"),
    "hw_vm_mode": {"baremetal": "hvm", "hv": "hvm", "pv": "xen"},
    "img_hv_type": {"xapi": "xen"},
    "os_type": {},
}
_KVM = frozenset({"kvm", "qemu"})
# The values of `img_hv_type` that each driver takes, by the type that it reports.
_HYPERVISORS = {
    "qemu": _KVM,
    "kvm": _KVM,
    "ironic": frozenset({"baremetal"}),
    "vmware vcenter server": frozenset({"vmware"}),
}
_X86 = "x86_64", "i686"
_COMPARISON = re.compile(r"\s*(<=|>=|==|!=|<|>)\s*[0-9]{1,9}(\.[0-9]{1,9})*\s*")


def canonical(key: str, value: str) -> str:
    if _SWITCHES.fullmatch(key):
        return str(value.strip().lower() in ("1", "t", "true", "on", "y", "yes"))
    return _SYNONYMS[key].get(value.lower(), value.lower()) if key in _SYNONYMS else value


def known_properties(written: Mapping[str, str]) -> dict[str, str]:
    """The properties that Nova knows, under their present names. It drops the rest."""
    renamed = {_OLD_NAMES[key]: value for key, value in written.items() if key in _OLD_NAMES}
    return {
        key: canonical(key, value)
        for key, value in {**renamed, **written}.items()
        if _SWITCHES.fullmatch(key) or _OTHERS.fullmatch(key)
    }


def architectures(host: Host) -> set[str]:
    """The architectures that a host's traits name. A host with none is taken for x86."""
    found = set(_named_architectures(host.hardware.root.traits)) or {"x86_64"}
    return found | {"i686"} if "x86_64" in found else found


def hypervisors(host: Host) -> frozenset[str]:
    """The values of `img_hv_type` that a host takes. An unknown driver is taken for KVM."""
    return _HYPERVISORS.get(host.spec.hypervisor_type.lower(), _KVM)


def is_guessed(wishes: Mapping[str, str], host: Host) -> bool:
    """Whether the host's answer to an image's wishes rests on more than its being an x86 host."""
    known_driver = host.spec.hypervisor_type.lower() in _HYPERVISORS
    if not known_driver and wishes.keys() - {"hw_architecture"}:
        return True
    traits = host.hardware.root.traits
    if "hw_architecture" not in wishes or _named_architectures(traits):
        return False
    return _has_arm_features(traits) or wishes["hw_architecture"] not in _X86


@lru_cache(maxsize=4096)
def _named_architectures(traits: frozenset[str]) -> frozenset[str]:
    named = (trait for trait in traits if trait.startswith(("HW_ARCH_", "COMPUTE_ARCH_")))
    return frozenset(trait.partition("_ARCH_")[2].lower() for trait in named)


@lru_cache(maxsize=4096)
def _has_arm_features(traits: frozenset[str]) -> bool:
    return any(trait.startswith("HW_CPU_AARCH64_") for trait in traits)


def version_text(version: int) -> str:
    """A hypervisor's version with dots: 8002000 is 8.2.0."""
    return ".".join(str(int(part)) for part in f"{version:,}".split(","))


def version_satisfies(version: int, wish: str) -> bool:
    """Whether a hypervisor's version meets a wish such as `>=6.0, <9`."""
    well_formed = all(map(_COMPARISON.fullmatch, wish.split(",")))
    return well_formed and version_text(version) in SpecifierSet("".join(wish.split()))
