"""The instance file, as far as the oracle honours it."""

from typing import Any

Json = dict[str, Any]

REQUEST = "name count flavor group availability_zone project image_properties boot_from_volume"
FIELDS = {
    "instance": "format name hosts aggregates pci_aliases flavors server_groups servers requests "
    "shared_providers",
    "hosts": "name count inventories traits cells pci providers gpus enabled cost "
    "hypervisor_version hypervisor_hostname failed_builds database_cell",
    "inventories": "total reserved min_unit max_unit step_size allocation_ratio",
    "cells": "id socket shared_cpus dedicated_cpus threads_per_core memory_mb hugepages",
    "hugepages": "2MB 1GB",
    "pci": "name vendor_id product_id device_type cell count physical_network resource_class "
    "traits",
    "providers": "name inventories traits parent",
    "gpus": "name model cell attach partitions",
    "shared_providers": "name inventories traits hosts",
    "aggregates": "name hosts metadata",
    "pci_aliases": "name vendor_id product_id device_type numa_policy resource_class traits",
    "flavors": "name vcpus ram disk ephemeral swap extra_specs",
    "server_groups": "name policy max_server_per_host",
    "servers": REQUEST + " host cells pci providers",
    "requests": REQUEST + " value arrive depart ports",
    "ports": "physical_network count numa_policy",
}
PAGE_KB = {"2MB": 2048, "1GB": 1048576}
PROFILE = "accel:device_profile", "fakedev-dp"  # Nova's stand-in for Cyborg knows this one.


class Refused(Exception):
    """The input asks for something that this oracle cannot reproduce faithfully."""


def check_fields(item: Json, kind: str, place: str) -> None:
    for key, value in item.items():
        if key == "description":
            continue
        if key not in FIELDS[kind].split():
            raise Refused(f"{place}.{key}: this field is not honoured")
        if key == "inventories":
            for name, inventory in value.items():
                if isinstance(inventory, dict):
                    check_fields(inventory, key, f"{place}.{key}.{name}")
        elif key == "hugepages":
            check_fields(value, key, f"{place}.{key}")
        elif key == "extra_specs" and any(
            spec[0].startswith("accel:") and spec != PROFILE for spec in value.items()
        ):
            raise Refused(f"{place}.{key}: accel: needs Cyborg, which does not run here")
        elif key in FIELDS and kind in ("instance", "hosts", "requests"):
            for index, child in enumerate(value):
                check_fields(child, key, f"{place}.{key}[{index}]")


def copies(items: list[Json]) -> list[Json]:
    """One item per copy; `set` keeps the name that the file gave."""
    found = []
    for item in items:
        name = item["name"]
        names = [f"{name}-{n + 1}" for n in range(item["count"])] if "count" in item else [name]
        found += [{**item, "name": copy, "set": name} for copy in names]
    return found


def timeline(requests: list[Json]) -> list[tuple[bool, Json]]:
    """(arrives, request) pairs in the order in which they happen."""
    if len({"arrive" in request for request in requests}) > 1:
        raise Refused("requests: give `arrive` to all of them or to none")
    events = []
    for index, request in enumerate(requests):
        events.append((request.get("arrive", 0), True, index))
        if "depart" in request:
            if request["depart"] <= request.get("arrive", request["depart"]):
                raise Refused(f"request {request['name']}: `depart` needs an earlier `arrive`")
            events.append((request["depart"], False, index))
    return [(arrives, requests[index]) for _, arrives, index in sorted(events)]


def inventories(owner: Json) -> Json:
    found = {}
    for name, given in owner.get("inventories", {}).items():
        given = given if isinstance(given, dict) else {"total": given}
        defaults = {"reserved": 0, "min_unit": 1, "step_size": 1, "allocation_ratio": 1.0}
        found[name] = {**defaults, "max_unit": given["total"], **given}
    return found


def mig_class(profile: str) -> str:
    return "CUSTOM_MIG_" + "".join(c if c.isalnum() else "_" for c in profile.upper())
