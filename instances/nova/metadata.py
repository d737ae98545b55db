"""A host's aggregate metadata, as Nova's filters read it."""

from collections.abc import Iterator

from instances.model.cloud import Host

TENANT_KEY = "filter_tenant_id"


def entries(host: Host, prefix: str | tuple[str, ...] = "") -> Iterator[tuple[str, str]]:
    for aggregate in host.aggregates:
        yield from (item for item in aggregate.metadata.items() if item[0].startswith(prefix))


def split(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def values(host: Host, key: str) -> set[str]:
    """The key's values in all of the host's aggregates, split at commas."""
    return {item for a in host.aggregates if key in a.metadata for item in split(a.metadata[key])}


def lowest(host: Host, key: str, default: int) -> int:
    """The key's lowest value. One that is not a whole number voids them all."""
    try:
        found = [int(a.metadata[key]) for a in host.aggregates if key in a.metadata]
    except ValueError:
        return default
    return min(found, default=default)
