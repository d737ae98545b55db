"""A catalogue of host types that can be bought, and the hosts that a purchase adds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from instances.errors import InputError, located, unknown
from instances.formats.fields import Amount, Name, Record, Text, Worth, exact, validated
from instances.formats.files import FilePath
from instances.formats.json_file import read_json
from instances.formats.schema import HostSpec
from instances.model import names
from instances.model.cloud import Cloud, Host
from instances.model.gpus import gpu_models
from instances.model.hardware import build_hardware

MOST_TYPES = 200


class HostTypeSpec(HostSpec):
    price: Worth | None = None
    """`cost` may stand in for it."""
    limit: Amount | None = None
    aggregates: tuple[Name, ...] = ()
    shared_providers: tuple[Name, ...] = ()


class CatalogueSpec(Record):
    name: Name | None = None
    description: Text | None = None
    hosts: Annotated[tuple[HostTypeSpec, ...], Field(max_length=MOST_TYPES)]


@dataclass(frozen=True, eq=False)
class HostType:
    name: str
    pattern: Host
    """Its copies are named after it, and its cost is the price."""
    limit: int | None = None

    @property
    def price(self) -> int | Fraction:
        return self.pattern.cost

    def copies(self, count: int) -> list[Host]:
        return [replace(self.pattern, name=n) for n in names.copy_names(self.pattern.name, count)]


def read_host_types(path: FilePath, cloud: Cloud) -> list[HostType]:
    from instances.formats.yaml_file import read_yaml

    with located(file=path):
        is_json = Path(path).suffix.lower() == ".json"
        return parse_host_types(read_json(path) if is_json else read_yaml(path), cloud)


def parse_host_types(document: Any, cloud: Cloud) -> list[HostType]:
    """The document is `{"hosts": [...]}`, or just the list."""
    listed = {"hosts": document} if isinstance(document, list | tuple) else document
    specs = validated(CatalogueSpec, listed).hosts
    if not specs:
        raise InputError("list at least one host type", "hosts")
    names.refuse_duplicates("name", (spec.name for spec in specs), "hosts")
    types = []
    for index, spec in enumerate(specs):
        with located(f"hosts[{index}] ({spec.name})"):
            types.append(HostType(spec.name, _pattern(spec, cloud), spec.limit))
    return types


def own_host_types(cloud: Cloud) -> list[HostType]:
    """One for each kind of host in the cloud, at its `cost`, in the same aggregates."""
    entries = (
        spec.name for spec in cloud.instance.hosts for _ in names.copy_names(spec.name, spec.count)
    )
    types: dict[object, HostType] = {}
    taken: set[str] = set()
    for name, host in zip(entries, cloud.hosts, strict=True):
        aggregates = tuple(aggregate.name for aggregate in host.aggregates)
        key = host.hardware, host.cost, host.hypervisor_version, aggregates, host.shared_providers
        if key not in types:
            if name in taken:  # copies of one entry may lie in different aggregates
                name = host.name
            while name in taken:
                name += "'"
            taken.add(name)
            fresh = replace(host, enabled=True, up=True, failed_builds=0, hypervisor_hostname=None)
            types[key] = HostType(name, replace(fresh, name=_stem(name, cloud), id=None))
    if len(types) > MOST_TYPES:
        cause = f"{len(types):,} kinds of host are past the limit of {MOST_TYPES}; give a catalogue"
        raise InputError(cause, "hosts", cloud.source)
    return list(types.values())


def _pattern(spec: HostTypeSpec, cloud: Cloud) -> Host:
    if spec.price is None and "cost" not in spec.model_fields_set:
        raise InputError("this field is required", "price")
    if spec.count is not None:
        raise InputError("a host type has no count; `limit` is the most that can be had", "count")
    if not (spec.enabled and spec.up):
        raise InputError("a host type cannot be disabled or down; give it a `limit` of 0")
    aggregates = _named("aggregate", spec.aggregates, cloud.aggregates)
    zones = sorted({z for a in aggregates if (z := a.metadata.get("availability_zone"))})
    if len(zones) > 1:
        raise InputError(f"a host cannot be in zones {zones[0]} and {zones[1]}", "aggregates")
    return Host(
        _stem(spec.name, cloud),
        build_hardware(spec, gpu_models(cloud.gpu_models)),
        True,
        exact(spec.cost if spec.price is None else spec.price),
        spec.hypervisor_version,
        aggregates,
        zones[0] if zones else None,
        _named("shared provider", spec.shared_providers, cloud.shared_providers),
    )


def _named(kind: str, wanted: Sequence[str], known: Sequence[Any]) -> tuple[Any, ...]:
    spelt = [entry.name for entry in known]
    for name in wanted:
        if name not in spelt:
            raise unknown(kind, name, spelt, f"{kind}s".replace(" ", "_"))
    return tuple(entry for entry in known if entry.name in wanted)


def _stem(name: str, cloud: Cloud) -> str:
    prefix = "new-"
    while any(host.name.startswith(prefix) for host in cloud.hosts):
        prefix += "new-"
    return prefix + name
