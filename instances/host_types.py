"""A catalogue of host types that can be bought, and the hosts that a purchase adds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from instances.errors import InputError, located, unknown
from instances.formats.fields import Amount, Name, Numeric, Record, Text, Worth, exact, validated
from instances.formats.json_file import read_json
from instances.formats.schema import HostSpec
from instances.model import names
from instances.model.cloud import Cloud, Host
from instances.model.gpus import gpu_models
from instances.model.hardware import build_hardware
from instances.model.likeness import configuration_key

MOST_TYPES = 200  # Each type adds hosts to the model of a purchase.
MOST_LEAD_MONTHS = 120


class HostTypeSpec(HostSpec):
    """A host that can be bought, as a catalogue writes it."""

    price: Worth | None = None
    """`cost` may stand in for it."""
    limit: Amount | None = None
    lead_months: Annotated[int, Field(ge=0, le=MOST_LEAD_MONTHS), Numeric] = 0
    """The months from an order until the host is in service."""
    yearly_cost: Worth = 0
    """What it costs to run for a year."""
    aggregates: tuple[Name, ...] = ()
    shared_providers: tuple[Name, ...] = ()


class CatalogueSpec(Record):
    """The catalogue file."""

    name: Name | None = None
    description: Text | None = None
    hosts: Annotated[tuple[HostTypeSpec, ...], Field(max_length=MOST_TYPES)]


@dataclass(frozen=True, eq=False)
class HostType:
    """A kind of host that can be bought, at most `limit` times."""

    name: str
    pattern: Host
    """Its copies are named after it, and its cost is the price."""
    limit: int | None = None
    lead_months: int = 0
    yearly_cost: int | Fraction = 0

    @property
    def price(self) -> int | Fraction:
        return self.pattern.cost

    def copies(self, count: int) -> list[Host]:
        return [replace(self.pattern, name=n) for n in names.copy_names(self.pattern.name, count)]


def read_host_types(document: Any, cloud: Cloud) -> list[HostType]:
    """The document is `{"hosts": [...]}`, or just the list, or the path of a file with either."""
    if isinstance(document, str | PathLike):
        from instances.formats.yaml_file import read_yaml

        read = read_json if Path(document).suffix.lower() == ".json" else read_yaml
        with located(file=document):
            return _host_types(read(document), cloud)
    return _host_types(document, cloud)


def _host_types(document: Any, cloud: Cloud) -> list[HostType]:
    listed = {"hosts": document} if isinstance(document, list | tuple) else document
    specs = validated(CatalogueSpec, listed).hosts
    if not specs:
        raise InputError("list at least one host type", "hosts")
    names.refuse_duplicates("name", (spec.name for spec in specs), "hosts")
    types = []
    for index, spec in enumerate(specs):
        with located(f"hosts[{index}] ({spec.name})"):
            terms = spec.limit, spec.lead_months, exact(spec.yearly_cost)
            types.append(HostType(spec.name, _pattern(spec, cloud), *terms))
    return types


def own_host_types(cloud: Cloud) -> list[HostType]:
    """One for each kind of host in the cloud, at its `cost`, in the same aggregates."""
    if not cloud.hosts:
        raise InputError("there are no hosts to buy more of; give a catalogue", file=cloud.source)
    types: dict[object, HostType] = {}
    taken: set[str] = set()
    for host in cloud.hosts:
        key = configuration_key(host), host.cost
        if key not in types:
            # The copies of one entry may lie in different aggregates.
            name = host.name if host.spec.name in taken else host.spec.name
            while name in taken:
                name += "'"
            taken.add(name)
            types[key] = HostType(name, _as_bought(host, name, cloud))
    if len(types) > MOST_TYPES:
        cause = f"{len(types):,} kinds of host are past the limit of {MOST_TYPES}; give a catalogue"
        raise InputError(cause, "hosts", cloud.source)
    return list(types.values())


def in_each_zone(types: Sequence[HostType], cloud: Cloud) -> list[HostType]:
    """A type that names no zone is on sale in each zone of the cloud, under the same name."""
    zoned = {a.metadata.get("availability_zone"): a for a in reversed(cloud.aggregates)}
    found = []
    for kind, pattern in ((kind, kind.pattern) for kind in types if kind.limit != 0):
        if pattern.zone or not all(host.zone for host in cloud.hosts) or not cloud.zones:
            found.append(kind)
        for zone in () if pattern.zone else sorted(cloud.zones):
            name, aggregates = f"{pattern.name}@{zone}", (*pattern.aggregates, zoned[zone])
            host = replace(pattern, name=name, aggregates=aggregates, zone=zone)
            found.append(replace(kind, pattern=host))
    return found


def new_host(
    cloud: Cloud, spec: HostSpec, aggregates: Sequence[str], shared: Sequence[str]
) -> Host:
    """A host for `add_hosts`, in these aggregates and with these shared providers."""
    joined = _named("aggregate", aggregates, cloud.aggregates)
    zones = sorted({z for a in joined if (z := a.metadata.get("availability_zone"))})
    if len(zones) > 1:
        raise InputError(f"a host cannot be in zones {zones[0]} and {zones[1]}", "aggregates")
    hardware = build_hardware(spec, gpu_models(cloud.gpu_models))
    providers = _named("shared provider", shared, cloud.shared_providers)
    return Host.of(spec.name, spec, hardware, joined, providers)


def _pattern(spec: HostTypeSpec, cloud: Cloud) -> Host:
    if spec.price is None and "cost" not in spec.model_fields_set:
        raise InputError("this field is required", "price")
    if spec.count is not None:
        raise InputError("a host type has no count; `limit` is the most that can be had", "count")
    if not (spec.enabled and spec.up):
        raise InputError("a host type cannot be disabled or down; give it a `limit` of 0")
    fields = {field: getattr(spec, field) for field in HostSpec.model_fields}
    priced = HostSpec(**fields | {"cost": spec.cost if spec.price is None else spec.price})
    host = new_host(cloud, priced, spec.aggregates, spec.shared_providers)
    return _as_bought(host, spec.name, cloud)


def _named(kind: str, wanted: Sequence[str], known: Sequence[Any]) -> tuple[Any, ...]:
    spelt = [entry.name for entry in known]
    for name in wanted:
        if name not in spelt:
            raise unknown(kind, name, spelt, f"{kind}s".replace(" ", "_"))
    return tuple(entry for entry in known if entry.name in wanted)


def _as_bought(host: Host, name: str, cloud: Cloud) -> Host:
    """The host in service and without its history, under a name that no host's name starts with."""
    prefix = "new-"
    while any(other.name.startswith(prefix) for other in cloud.hosts):
        prefix += "new-"
    fresh = replace(host, enabled=True, up=True, failed_builds=0, hypervisor_hostname=None)
    return replace(fresh, name=prefix + name, id=None)
