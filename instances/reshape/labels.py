"""Renaming within extra specs, image properties and aggregate metadata, which must still match."""

import re
from collections import defaultdict
from collections.abc import Mapping

from instances.formats.schema import Instance
from instances.model import capabilities
from instances.model.extra_specs import PLACEMENT_SPEC, is_filter_spec
from instances.nova import metadata
from instances.nova.operators import satisfies
from instances.reshape.pseudonyms import Pseudonyms
from instances.reshape.vocabulary import (
    CPU_INFO,
    NAMESPACES,
    is_nova_key,
    is_nova_value,
    is_nova_word,
)

_SCOPE = "aggregate_instance_extra_specs:"
_LISTS_OF_NAMES = {"availability_zone": "zone", "instance_type": "flavor"}
_SWITCH = re.compile(r"true|false|yes|no", re.IGNORECASE)
_NAMELESS = re.compile(rf"[+-]?[0-9]{{1,18}}(\.[0-9]*)?|{_SWITCH.pattern}", re.IGNORECASE)
_COUNTER = re.compile(r"(num_(?:os_type|proj|task|vm)_)(.*)")
_NUMERIC_WISH = re.compile(r"\s*(=|==|!=|>=|<=)\s+[+-]?[0-9]*\.?[0-9]*\s*")
_OPERATOR = re.compile(r"\s*(s?[=!<>]=?|<in>|<all-in>|<or>)(\s|$)")


class Labels:
    """Renames keys and values alike in flavors, images and aggregates."""

    def __init__(self, instance: Instance, names: Pseudonyms) -> None:
        self._names = names
        self._offered: defaultdict[str, set[str]] = defaultdict(set)
        for aggregate in instance.aggregates:
            for key, text in aggregate.metadata.items():
                self._offered[key].update(metadata.split(text))
        self._compared = {
            key.removeprefix(_SCOPE)
            for flavor in instance.flavors
            for key, wish in flavor.extra_specs.items()
            if _NUMERIC_WISH.fullmatch(wish)
        }
        self._reported: defaultdict[str, set[str]] = defaultdict(set)
        for host in instance.hosts:
            for key, text in host.capabilities.items():
                self._reported[key].add(text)

    def metadata(self, entries: Mapping[str, str]) -> dict[str, str]:
        return {self.key(key): self._values(key, text) for key, text in entries.items()}

    def extra_specs(self, specs: Mapping[str, str], hosts: Mapping[str, str]) -> dict[str, str]:
        """`hosts` has the stand-in of each name by which a spec may ask for a host."""
        asked = dict(capabilities.asked(specs))
        return dict(
            self._capability_spec(key, asked[key], wish, hosts)
            if key in asked
            else self._spec(key, wish)
            for key, wish in specs.items()
        )

    def _capability_spec(
        self, key: str, capability: str, wish: str, hosts: Mapping[str, str]
    ) -> tuple[str, str]:
        if capability in capabilities.HOST_NAMES:
            return key, _any_of(wish, hosts)
        key = key.removesuffix(capability) + self.capability(capability)
        if not _OPERATOR.match(wish):
            return key, self.fact(wish)
        if capability in self._reported and not _NUMERIC_WISH.fullmatch(wish):
            return key, _any_of(wish, {v: self.fact(v) for v in self._reported[capability]})
        return key, " ".join(w if _OPERATOR.match(w) else self.fact(w) for w in wish.split())

    def capability(self, path: str) -> str:
        """What ComputeCapabilitiesFilter looks up. The attributes of Nova's host state stay."""
        head, *rest = path.split(":")
        if counter := _COUNTER.fullmatch(head):
            kind = "project" if counter[1] == "num_proj_" else "value"
            head = counter[1] + self._names.of(kind, counter[2])
        elif not (head in capabilities.FACTS or capabilities.is_unknown(head)):
            head = self._names.of("key", head)
        return ":".join([head, *(p if p in CPU_INFO else self._names.of("key", p) for p in rest)])

    def fact(self, word: str) -> str:
        """A value that a host reports, or that a flavor wishes it to."""
        plain = _NAMELESS.fullmatch(word) or is_nova_word(word)
        return word if plain else self._names.of("value", word)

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
            return key.removesuffix(bare) + self.key(bare), self._wish(bare, wish)
        return self.key(key), self._values(key, wish)

    def _wish(self, key: str, wish: str) -> str:
        if _NUMERIC_WISH.fullmatch(wish):
            return wish
        if not _OPERATOR.match(wish):
            return self._values(key, wish)
        return _any_of(wish, {value: self._values(key, value) for value in self._offered[key]})

    def key(self, key: str) -> str:
        if key.startswith("trait:"):
            return "trait:" + self._names.custom(key.removeprefix("trait:"))
        if key.startswith(metadata.TENANT_KEY):
            suffix = key.removeprefix(metadata.TENANT_KEY)
            return metadata.TENANT_KEY + (suffix and "_" + self._names.of("key", suffix))
        if key in _LISTS_OF_NAMES or is_nova_key(key):
            return key
        namespace, colon, rest = key.partition(":")
        if colon and namespace in NAMESPACES:
            return f"{namespace}:{self._names.of('key', rest)}"
        return ":".join(self._names.of("key", part) for part in key.split(":"))

    def _values(self, key: str, text: str) -> str:
        if key.startswith(metadata.TENANT_KEY):
            return self._names.of_each("project", text)
        if key in _LISTS_OF_NAMES:
            return self._names.of_each(_LISTS_OF_NAMES[key], text)
        # A number may be that of a contract, so it stays only where a flavor compares it.
        kept = _NAMELESS if key in self._compared else _SWITCH
        return ",".join(
            item
            if kept.fullmatch(item.strip()) or is_nova_value(key, item)
            else self._names.of_each("value", item)
            for item in text.split(",")
        )


def _any_of(wish: str, stand_ins: Mapping[str, str]) -> str:
    """No renaming keeps substrings, so such a wish becomes the list of what met it."""
    met = sorted({new for old, new in stand_ins.items() if satisfies(old, wish)})
    return " ".join(f"<or> {value}" for value in met or ["nothing"])
