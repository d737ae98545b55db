"""A flavor's extra specs read together with the image's properties."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from instances.errors import InputError, suggestion
from instances.formats import limits

PLACEMENT_SPEC = re.compile(r"(resources|trait)([a-zA-Z0-9_-]{1,64})?:(.*)")
DEVICE_PROFILE = "accel:device_profile"

_MODELLED = (
    "group_policy",
    "hw:cpu_dedicated_mask",
    "hw:cpu_policy",
    "hw:cpu_realtime",
    "hw:cpu_realtime_mask",
    "hw:cpu_thread_policy",
    "hw:emulator_threads_policy",
    "hw:mem_page_size",
    "hw:numa_nodes",
    "hw:pci_numa_affinity_policy",
    "hw:sound_model",
    "pci_passthrough:alias",
)
_PER_CELL = re.compile(r"hw:numa_(?:cpus|mem)\.(0|[1-9][0-9]?)")
# These shape the guest once it has a host, and have no say in which host that is.
_IRRELEVANT = re.compile(
    r"(quota|hw_rng|hw_video|vmware|powervm):.*"
    r"|hw:cpu_(max_)?(sockets|cores|threads)"
    r"|hw:(boot_menu|hide_hypervisor_id|locked_memory|pmu|redirected_usb_ports|serial_port_count"
    r"|usb_model|vif_multiqueue_enabled|watchdog_action)"
    r"|hide_hypervisor_id"
)
# Nova reads no other scope, so a key in another is a label, such as `scs:cpu-type`.
_NOVA_SCOPE = re.compile(r"(hw|hw_\w+|os|accel|pci_passthrough|resources.*|trait.*):.*")
_SCOPES = "aggregate_instance_extra_specs", "capabilities", "pci_passthrough", "resources", "trait"
_NEAR = 0.85  # a key so similar to a modelled one is taken for a misspelling
_IMAGE_MODELLED = tuple(key.replace(":", "_") for key in _MODELLED if key.startswith("hw:"))
_IMAGE_IRRELEVANT = re.compile(r"hw_(numa_(cpus|mem)\..*|cpu_(max_)?(sockets|cores|threads))")
_IMAGE_NOT_MODELLED = re.compile(
    r"hw_(mem_encryption.*|tpm_.*|maxphysaddr_.*|firmware_stateless|ephemeral_encryption.*"
    r"|virtio_packed_ring|viommu_model|emulation_architecture)|os_secure_boot"
)
_FEATURE_SWITCH = re.compile(
    r"hw[:_](mem_encryption|ephemeral_encryption|virtio_packed_ring)|hw_firmware_stateless"
)
# These only qualify a feature, and mean nothing to a guest that does not ask for it.
_FEATURE_DETAIL = re.compile(
    r"hw[:_](tpm_model|tpm_secret_security|mem_encryption_model|maxphysaddr_bits"
    r"|ephemeral_encryption_format)"
)
_IMAGE_FILTERED = re.compile(
    r"(hw_|img_)?(architecture|hv_type|hypervisor_type|vm_mode|hv_requested_version"
    r"|hypervisor_version_requires)"
)


@dataclass(frozen=True)
class Specs:
    """A flavor's extra specs beside the properties of an image."""

    flavor: Mapping[str, str]
    image: Mapping[str, str]

    def both(self, name: str) -> tuple[str | None, str | None]:
        """The flavor's `hw:NAME` and the image's `hw_NAME`."""
        return self.flavor.get(f"hw:{name}") or None, self.image.get(f"hw_{name}") or None

    def either(self, name: str) -> str | None:
        """A setting that the flavor or the image may give, but not in two ways."""
        from_flavor, from_image = self.both(name)
        if from_flavor and from_image and from_flavor != from_image:
            raise conflict(name, from_flavor, from_image)
        return from_flavor or from_image

    def words(self, name: str, allowed: Sequence[str]) -> tuple[str | None, str | None]:
        from_flavor, from_image = self.both(name)
        return one_of(from_flavor, allowed, f"hw:{name}"), one_of(from_image, allowed, f"hw_{name}")


def conflict(name: str, from_flavor: str | None, from_image: str) -> InputError:
    cause = f"the image's hw_{name}={from_image} conflicts with the flavor's"
    return InputError(f"{cause} {from_flavor or 'none'}", f"hw:{name}")


def one_of(value: str | None, allowed: Sequence[str], place: str) -> str | None:
    if value is None or value in allowed:
        return value
    cause = f"{value!r} is not one of {', '.join(allowed)}{suggestion(value, allowed)}"
    raise InputError(cause, place)


def whole_number(text: str, place: str, least: int = 0, most: int = limits.AMOUNT) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text.strip()) or int(text) < least:
        raise InputError(f"{text[:60]!r} is not a whole number of at least {least}", place)
    if int(text) > most:
        raise InputError(f"{int(text):,} is past the limit of {most:,}", place)
    return int(text)


def is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in ("1", "t", "true", "on", "y", "yes")


def why_ignored(key: str, value: str) -> str | None:
    """Why Nova passes over this extra spec, as it does a few values that it cannot read."""
    match = PLACEMENT_SPEC.fullmatch(key)
    if match and match[1] == "resources":
        return None if re.fullmatch(r"[0-9]+", value.strip()) else "it is not a whole number"
    allowed = ("required", "forbidden") if match else ("none", "isolate")
    if (match or key == "group_policy") and value not in allowed:
        return f"it is not {' or '.join(allowed)}{suggestion(value, allowed)}"
    return None


def is_filter_spec(key: str) -> bool:
    """Whether only a scheduler filter gives this extra spec a meaning."""
    scope, scoped, _ = key.partition(":")
    if scoped:
        return scope in ("aggregate_instance_extra_specs", "capabilities")
    return key not in _MODELLED and not _IRRELEVANT.fullmatch(key)


def is_filter_property(key: str) -> bool:
    """Whether this image property is one that ImagePropertiesFilter reads."""
    return bool(_IMAGE_FILTERED.fullmatch(key))


def _asks_for_nothing(key: str, value: str) -> bool:
    if _FEATURE_SWITCH.fullmatch(key):
        return value.strip().lower() in ("0", "f", "false", "off", "n", "no")
    if key in ("os:secure_boot", "os_secure_boot"):
        return value in ("optional", "disabled")
    return bool(_FEATURE_DETAIL.fullmatch(key))


def not_modelled(specs: Specs, cells: int) -> Iterator[tuple[str, str]]:
    """Whatever may affect placement and is not modelled, with a hint if it looks misspelt."""
    for key in specs.flavor:
        cell = _PER_CELL.fullmatch(key)
        known = key in _MODELLED or PLACEMENT_SPEC.fullmatch(key) or (cell and int(cell[1]) < cells)
        known = known or _asks_for_nothing(key, specs.flavor[key])
        if not (known or is_filter_spec(key) or _IRRELEVANT.fullmatch(key)):
            hint = suggestion(key, _MODELLED, _NEAR)
            misspelt = hint or suggestion(key.partition(":")[0], _SCOPES, _NEAR)
            if misspelt or _NOVA_SCOPE.fullmatch(key.lower()):
                yield f"extra spec {key}", hint
    for key in specs.image:
        if _asks_for_nothing(key, specs.image[key]):
            continue
        hint = "" if key in _IMAGE_MODELLED else suggestion(key, _IMAGE_MODELLED, _NEAR)
        if _IMAGE_NOT_MODELLED.fullmatch(key) or (hint and not _IMAGE_IRRELEVANT.fullmatch(key)):
            yield f"image property {key}", hint
