"""Amounts of resources as people read them."""

_MIB_IN = {"MEMORY_MB": 1, "DISK_GB": 1024}
_NOUNS = {"MEMORY_MB": "memory", "DISK_GB": "disk"}


def size(mib: float) -> str:
    """In MiB, GiB or TiB. Two decimals keep a shortfall of a few hundred MiB visible."""
    power = (abs(mib) >= 2**10) + (abs(mib) >= 2**20)
    scaled = f"{mib / 1024**power:,.2f}".rstrip("0").rstrip(".")
    return f"{scaled} {'MGT'[power]}iB"


def amount(resource: str, count: int) -> str:
    """The figure alone, for a place that names the resource class: '12' or '1.5 GiB'."""
    return size(count * _MIB_IN[resource]) if resource in _MIB_IN and count else f"{count:,}"


def quantity(resource: str, count: int) -> str:
    """The figure with what it counts: '12 VCPU' or '1.5 GiB of memory'."""
    if resource in _NOUNS:
        return f"{size(count * _MIB_IN[resource])} of {_NOUNS[resource]}"
    return f"{count:,} {resource}"


def resource_label(resource: str) -> str:
    return _NOUNS[resource].capitalize() if resource in _NOUNS else resource
