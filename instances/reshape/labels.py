"""Renaming within extra specs, image properties and aggregate metadata, which must still match."""

import re
from collections import defaultdict
from collections.abc import Mapping

from instances.formats.schema import Instance
from instances.model.extra_specs import PLACEMENT_SPEC, Specs, is_filter_spec, not_modelled
from instances.nova import capabilities, images, metadata
from instances.nova.operators import satisfies
from instances.reshape.pseudonyms import Pseudonyms

_SCOPE = "aggregate_instance_extra_specs:"
_LISTS_OF_NAMES = {"availability_zone": "zone", "instance_type": "flavor"}
_SETTING = re.compile(
    r"(ram|cpu|disk|io_ops|pci|metrics|build_failure|cross_cell_move|hypervisor_version"
    r"|num_instances|image_props|gpu_pci|soft_(anti_)?affinity)_weight_multiplier"
    r"|max_(instances|io_ops)_per_host|group_policy|hide_hypervisor_id|proxmox:[a-z-]+"
)
_NOVA_SPEC = re.compile(r"(hw|hw_rng|hw_video|quota|os|accel|vmware|powervm|pci_passthrough):.*")
_FREE_TEXT = re.compile(r"(img_)?(owner_id|signature.*)|os_(admin_user|command_line)|.*_uuid")
_NAMELESS = re.compile(r"[+-]?[0-9]{1,18}(\.[0-9]*)?|true|false|yes|no", re.IGNORECASE)
_NUMERIC_WISH = re.compile(r"\s*(=|==|!=|>=|<=)\s+[+-]?[0-9.]+\s*")
_OPERATOR = re.compile(r"\s*(s?[=!<>]=?|<in>|<all-in>|<or>)(\s|$)")


class Labels:
    """Renames keys and values alike in flavors, images and aggregates."""

    def __init__(self, instance: Instance, names: Pseudonyms) -> None:
        self._names = names
        self._offered: defaultdict[str, set[str]] = defaultdict(set)
        for aggregate in instance.aggregates:
            for key, text in aggregate.metadata.items():
                self._offered[key].update(metadata.split(text))

    def metadata(self, entries: Mapping[str, str]) -> dict[str, str]:
        return {self._key(key): self._values(key, text) for key, text in entries.items()}

    def image(self, properties: Mapping[str, str]) -> dict[str, str]:
        named = {k for k, v in properties.items() if any(not_modelled(Specs({}, {k: v}), 0))}
        return {
            key if key in named else self._key(key): self._values(key, text)
            for key, text in properties.items()
        }

    def extra_specs(self, specs: Mapping[str, str], hosts: Mapping[str, str]) -> dict[str, str]:
        """`hosts` has the stand-in of each name by which a spec may ask for a host."""
        asked = dict(capabilities.asked(specs))
        return dict(
            (key, _any_of(wish, hosts) if asked[key] in capabilities.HOST_NAMES else wish)
            if key in asked
            else self._spec(key, wish)
            for key, wish in specs.items()
        )

    def _spec(self, key: str, wish: str) -> tuple[str, str]:
        if placement := PLACEMENT_SPEC.fullmatch(key):
            kind, suffix, name = placement.groups(default="")
            if not suffix.isdecimal():
                suffix = suffix and "_" + self._names.of("part", suffix)
            return f"{kind}{suffix}:{self._names.custom(name)}", wish
        if key == "pci_passthrough:alias":
            asks = (ask.partition(":") for ask in wish.split(","))
            return key, ",".join(self._names.of("alias", a.strip()) + s + n for a, s, n in asks)
        if is_filter_spec(key):
            bare = key.removeprefix(_SCOPE)
            return key.removesuffix(bare) + self._key(bare), self._wish(bare, wish)
        return self._key(key), self._values(key, wish)

    def _wish(self, key: str, wish: str) -> str:
        if _NUMERIC_WISH.fullmatch(wish):
            return wish
        if not _OPERATOR.match(wish):
            return self._values(key, wish)
        return _any_of(wish, {value: self._values(key, value) for value in self._offered[key]})

    def _key(self, key: str) -> str:
        if key.startswith("trait:"):
            return "trait:" + self._names.custom(key.removeprefix("trait:"))
        if key.startswith(metadata.TENANT_KEY):
            suffix = key.removeprefix(metadata.TENANT_KEY)
            return metadata.TENANT_KEY + (suffix and "_" + self._names.of("key", suffix))
        if key in _LISTS_OF_NAMES or _NOVA_SPEC.fullmatch(key) or _is_setting(key):
            return key
        return ":".join(self._names.of("key", part) for part in key.split(":"))

    def _values(self, key: str, text: str) -> str:
        if key.startswith(metadata.TENANT_KEY):
            return self._names.of_each("project", text)
        if key in _LISTS_OF_NAMES:
            return self._names.of_each(_LISTS_OF_NAMES[key], text)
        if key.startswith(("hw:", "os:", "trait:")) or (
            _is_setting(key) and not _FREE_TEXT.fullmatch(key)
        ):
            return text
        return ",".join(
            item if _NAMELESS.fullmatch(item.strip()) else self._names.of_each("value", item)
            for item in text.split(",")
        )


def _is_setting(key: str) -> bool:
    return bool(_SETTING.fullmatch(key) or images.known_properties({key: "1"}))


def _any_of(wish: str, stand_ins: Mapping[str, str]) -> str:
    """No renaming keeps substrings, so such a wish becomes the list of what met it."""
    met = sorted({new for old, new in stand_ins.items() if satisfies(old, wish)})
    return " ".join(f"<or> {value}" for value in met or ["nothing"])
