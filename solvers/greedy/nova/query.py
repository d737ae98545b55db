"""What Nova asks Placement for a guest, and which providers of a host could ever answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from instances.model import names
from instances.model.demand import Demand, RequestGroup
from instances.model.devices import DeviceRequest
from instances.model.hardware import Inventory, Provider
from solvers.greedy.nova.state import Amounts, Layout


class QueryPart(NamedTuple):
    """What one provider must supply whole: a named group, a device, or one unnamed class."""

    resources: tuple[tuple[str, int], ...]
    required: frozenset[str]
    forbidden: frozenset[str]
    named: bool
    device: int | None = None
    """Which of the guest's device requests this is for."""


@dataclass(frozen=True, eq=False)
class Query:
    """One request for allocation candidates."""

    parts: tuple[QueryPart, ...]
    required: frozenset[str]
    """The traits that the providers of the unnamed parts must have between them."""
    isolate: bool


class Offer(NamedTuple):
    """A provider whose traits and units suit a part."""

    provider: Provider
    amounts: Amounts
    one_by_one: bool


class QueryStep(NamedTuple):
    """One part of a query, with the providers of a host that could serve it."""

    part: QueryPart
    offers: tuple[Offer, ...]
    repeats: bool
    """The step before is for a like part."""
    left: int
    """The like parts still to serve, this one included."""


def queries(
    demand: Demand, tracked: Callable[[DeviceRequest], bool], fallback: bool
) -> tuple[Query, ...]:
    """The query, and for a pinned guest a second one that asks for VCPU in place of PCPU."""
    devices = tuple(
        device_part(request, index)
        for index, request in enumerate(demand.devices)
        if request.aliases and tracked(request)
        for _ in range(request.count)
    )
    unnamed, *named = demand.groups
    rest = (*(QueryPart(g.resources, g.required, g.forbidden, True) for g in named), *devices)
    variants = [unnamed]
    if fallback and _is_translated(demand):
        variants.append(_unpinned(unnamed, demand))
    return tuple(Query((*_classes(g), *rest), g.required, demand.isolate) for g in variants)


@lru_cache(maxsize=2**16)
def steps(query: Query, layout: Layout) -> tuple[QueryStep, ...]:
    found: list[QueryStep] = []
    for part, run in groupby(query.parts):
        offers, count = _offers(part, layout), len(list(run))
        found += [QueryStep(part, offers, done > 0, count - done) for done in range(count)]
    return tuple(found)


def unit_fault(inventory: Inventory, amount: int) -> tuple[str, int] | None:
    """The field that forbids this amount, and its value."""
    if amount < inventory.min_unit:
        return "min_unit", inventory.min_unit
    if amount > inventory.max_unit:
        return "max_unit", inventory.max_unit
    if not inventory.power_stepping:
        return ("step_size", inventory.step_size) if amount % inventory.step_size else None
    while amount % inventory.step_size == 0:
        amount //= inventory.step_size
    return None if amount == 1 else ("power_stepping", inventory.step_size)


@lru_cache(maxsize=2**14)
def _offers(part: QueryPart, layout: Layout) -> tuple[Offer, ...]:
    offers = []
    for provider in layout.providers:
        if layout.sound_pci and part.device is None and provider in layout.pool_of:
            continue  # the guest would hold the allocation and get no device
        held = provider.inventories
        if (
            all(name in held and not unit_fault(held[name], n) for name, n in part.resources)
            and part.required <= provider.traits
            and not part.forbidden & provider.traits
        ):
            amounts = tuple((layout.slot_of[provider, name], n) for name, n in part.resources)
            offers.append(Offer(provider, amounts, layout.is_one_by_one(provider)))
    return tuple(offers)


def _classes(group: RequestGroup) -> Iterator[QueryPart]:
    return (QueryPart((entry,), frozenset(), group.forbidden, False) for entry in group.resources)


def device_part(request: DeviceRequest, index: int) -> QueryPart:
    alias = request.aliases[0]
    resource = names.device_class(alias.resource_class, alias.vendor_id, alias.product_id)
    return QueryPart(((resource, 1),), names.device_traits(alias.traits), frozenset(), True, index)


def _is_translated(demand: Demand) -> bool:
    """Pinned through its CPU policy. One that asks for PCPU by name has no fallback."""
    policies = (
        demand.flavor.extra_specs.get("hw:cpu_policy"),
        demand.image_properties.get("hw_cpu_policy"),
    )
    return bool(demand.topology and demand.topology.cpu_policy == "dedicated" and any(policies))


def _unpinned(group: RequestGroup, demand: Demand) -> RequestGroup:
    amounts = {name: amount for name, amount in group.resources if name != "PCPU"}
    resources = tuple(sorted((amounts | {"VCPU": demand.flavor.vcpus}).items()))
    key = f"trait:{names.HYPERTHREADING}"
    stated = key in demand.flavor.extra_specs or key in demand.image_properties
    implied = set() if stated else {names.HYPERTHREADING}
    required, forbidden = group.required - implied, group.forbidden - implied
    return replace(group, resources=resources, required=required, forbidden=forbidden)
