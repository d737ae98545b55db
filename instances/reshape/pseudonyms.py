"""Numbered stand-ins for names, which sort as the names did."""

import re
from collections import defaultdict
from uuid import UUID

from instances.formats.schema import Instance
from instances.model import names
from instances.model.cloud import DEFAULT_ZONE
from instances.model.gpus import gpu_models, partition_class, whole_card_class
from instances.nova.config import NovaConfig

COST_UNIT = "cost units"
"""The stand-in for the free text of any `cost_unit`."""

_DEFAULTS = {
    ("zone", DEFAULT_ZONE),
    ("project", "default"),
    ("aggregate", NovaConfig.blazar_freepool),
}
_LEASE_PREFIX = re.compile(r"blazar[_-]az[_-]prefix\s*=\s*([^,\s]+)", re.IGNORECASE)
_GPU_WORDS = ("GPU", "VGPU", "PGPU", "MIG")
_DEVICE_CLASS = re.compile(r"CUSTOM_PCI_[0-9A-F]{4}_[0-9A-F]{4}")
_NVIDIA_PROFILE = re.compile(r"[0-9]g\.[0-9]+gb([+-]me|\+me\.all|\+gfx)?", re.IGNORECASE)
_LIST_ITEM = re.compile(r"[^,\s](?:[^,]*[^,\s])?")


class Pseudonyms:
    """Every name's stand-in. A first pass meets the names, and after `settle` a second renames."""

    def __init__(self, instance: Instance) -> None:
        self.given: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """For each kind of thing, its names and their stand-ins."""
        models = gpu_models(instance.gpu_models).values()
        self._models = {whole_card_class(model.name): model.name for model in models}
        self._profiles = {partition_class(p): p for model in models for p in model.profiles}
        self._built_in = {whole_card_class(name) for name in gpu_models()}
        # Only its beginning marks the zone of one of Blazar's leases.
        self._lease_prefixes = dict.fromkeys(_LEASE_PREFIX.findall(instance.policy or ""), "lease_")
        self._lease_prefixes |= {usual: usual for usual in (NovaConfig.blazar_az_prefix, "blazar:")}

    def settle(self) -> None:
        for kind, met in self.given.items():
            digits = len(str(len(met)))
            for rank, name in enumerate(sorted(met), 1):
                met[name] = str(UUID(int=rank)) if kind == "id" else f"{kind}-{rank:0{digits}}"

    def of(self, kind: str, name: str) -> str:
        if not name or (kind, name) in _DEFAULTS:
            return name
        for prefix, stand_in in self._lease_prefixes.items() if kind == "zone" else ():
            if name.startswith(prefix):
                return stand_in + self.of("lease", name.removeprefix(prefix))
        return self.given[kind].setdefault(name, name)

    def of_each(self, kind: str, text: str) -> str:
        """Commas and spaces stay, since some of Nova's rules split at them and others don't."""
        return _LIST_ITEM.sub(lambda item: self.of(kind, item[0]), text)

    def gpu_model(self, name: str) -> str:
        key = whole_card_class(name)
        return name if key in self._built_in else self.of("model", self._models.get(key, name))

    def profile(self, name: str) -> str:
        if _NVIDIA_PROFILE.fullmatch(name):
            return name
        return self.of("profile", self._profiles.get(partition_class(name), name))

    def custom(self, name: str) -> str:
        """A trait or resource class. Those that Nova or NVIDIA defines stay."""
        if not name.startswith("CUSTOM_") or _DEVICE_CLASS.fullmatch(name):
            return name
        if name in self._models:
            return whole_card_class(self.gpu_model(self._models[name]))
        if name in self._profiles:
            return partition_class(self.profile(self._profiles[name]))
        # Reports and weighers tell GPUs from other devices by these words, and where they stand.
        words = name.split("_")[1:]
        kind = next((word for word in words if word in _GPU_WORDS), None)
        kind = "name" if kind is None else kind if kind == words[0] else f"name-{kind}"
        return names.custom_name(self.of(kind.lower(), name))
