"""Amounts of resources as people read them."""

from collections.abc import Mapping

GPU_SHARE = "CUSTOM_GPU_MILLI"  # This resource class counts thousandths of a GPU.
SHARES_IN_GPU = 1000

_MIB_IN = {"MEMORY_MB": 1, "DISK_GB": 1024}
_NOUNS = {"MEMORY_MB": "memory", "DISK_GB": "disk"}


def size(mib: float, beside: float = 0) -> str:
    """In MiB, GiB or TiB. It stays in MiB if rounding could hide that it differs from `beside`."""
    power = (abs(mib) >= 2**10) + (abs(mib) >= 2**20)
    larger = max(abs(mib), abs(beside))
    last_digit = (2**20 if larger >= 2**20 else 2**10) / 100
    if 0 < abs(mib - beside) <= last_digit:
        power = 0
    scaled = f"{mib / 1024**power:,.2f}".rstrip("0").rstrip(".")
    return f"{scaled} {'MGT'[power]}iB"


def amount(resource: str, count: int, beside: int = 0) -> str:
    """The figure alone, for a place that names the resource class: '12' or '1.5 GiB'."""
    if resource == GPU_SHARE:
        return quantity(resource, count)
    unit = _MIB_IN.get(resource)
    return size(count * unit, beside * unit) if unit and count else f"{count:,}"


def quantity(resource: str, count: int, beside: int = 0) -> str:
    """The figure with what it counts: '12 VCPU' or '1.5 GiB of memory'."""
    if unit := _MIB_IN.get(resource):
        return f"{size(count * unit, beside * unit)} of {_NOUNS[resource]}"
    if resource == GPU_SHARE:
        gpus = f"{count / SHARES_IN_GPU:,.3f}".rstrip("0").rstrip(".")
        return f"{gpus} {'GPU' if count == SHARES_IN_GPU else 'GPUs'}"
    return f"{count:,} {resource}"


def quantities(amounts: Mapping[str, int]) -> str:
    return ", ".join(quantity(*entry) for entry in amounts.items()) or "nothing"


def resource_noun(resource: str) -> str:
    return _NOUNS.get(resource, resource)


def resource_label(resource: str) -> str:
    if resource == GPU_SHARE:
        return "GPUs"
    return _NOUNS[resource].capitalize() if resource in _NOUNS else resource
