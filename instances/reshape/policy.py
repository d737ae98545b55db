"""Renaming within the options of the policy that an instance records."""

import re
from dataclasses import fields

from instances.nova import catalogue
from instances.nova.config import NovaConfig
from instances.reshape.labels import Labels
from instances.reshape.pseudonyms import Pseudonyms
from room_weigher.settings import CLASS_PATH

_OPTIONS = {f.name for f in fields(NovaConfig)} | {"classes", "cpu_weight", "memory_weight"}
_OPTIONS |= {"release", "step", "unchecked"}
# The kind of name that each of these options holds.
_NAMES = {
    "isolated_hosts": "host",
    "isolated_images": "image",
    "default_schedule_zone": "zone",
    "default_availability_zone": "zone",
    "aggregate_image_properties_isolation_namespace": "key",
    "metrics_weight_setting": "metric",
    "blazar_freepool": "aggregate",
    "blazar_preemptible_pool": "aggregate",
    "blazar_az_prefix": "zone",
}
_CLASS_LISTS = "enabled_filters", "available_filters", "weight_classes"
_NOVA_CLASSES = {
    *(catalogue.ALL_FILTERS, catalogue.ALL_WEIGHERS, *catalogue.WEIGHERS, CLASS_PATH),
    *(*catalogue.FILTERS, *catalogue.REMOVED_FILTERS, catalogue.BLAZAR_FILTER),
}
_NOVA_FILTER_PATH = re.compile(r"nova\.scheduler\.filters\.[a-z_]+\.")


def rename_policy(policy: str, names: Pseudonyms, labels: Labels) -> str:
    """In `NAME:a=1,b=x,y`, a list ends only where the next option begins."""
    name, colon, options = policy.partition(":")
    option, pieces = "", []
    for piece in map(str.strip, options.split(",")):
        key, equals, value = map(str.strip, piece.partition("="))
        if equals and (known := key.lower().replace("-", "_")) in _OPTIONS:
            option = known
            pieces.append(f"{key}={_item(option, value, names, labels)}")
        else:
            pieces.append(_item(option, piece, names, labels))
    return name + colon + ",".join(pieces)


def _item(option: str, item: str, names: Pseudonyms, labels: Labels) -> str:
    """Options that are not named here take only numbers and fixed words."""
    name, equals, weight = map(str.strip, item.partition("="))
    if option in _NAMES:
        name = names.of(_NAMES[option], name)
    elif option in _CLASS_LISTS and name and _NOVA_FILTER_PATH.sub("", name) not in _NOVA_CLASSES:
        path, dot, last = name.rpartition(".")
        name = (names.of("module", path) + dot + names.of("class", last)).replace("-", "")
    elif option == "image_props_weight_setting":
        name = labels.key(name)
    elif option in ("classes", "resource_class_weight_multipliers"):
        name = names.custom(name)
    return name + equals + weight
