"""Inventories and traits: whether the providers that a placement names can serve its groups."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from instances.model.demand import Demand, RequestGroup
from instances.model.hardware import ROOT, Inventory, Provider
from instances.model.names import some_of
from instances.model.units import quantity
from solvers.verify.choice import Alternative, Ceiling, choose
from solvers.verify.limits import Amounts, BrokenRule, HostLimit

Holdings = Mapping[Provider, Mapping[str, int]]


class _Bundle(NamedTuple):
    """What must come whole from one provider: a named group, or a class of the unnamed one."""

    group: RequestGroup
    resources: tuple[tuple[str, int], ...]


def holdings(
    demand: Demand, providers: Sequence[Provider], listed: Mapping[str, Mapping[str, int]]
) -> Holdings:
    """What the guest takes from each provider. The host, which is first, supplies the rest."""
    named = {provider.name: provider for provider in providers[1:]}
    held, rest = {}, Counter(demand.resources)
    for name, amounts in listed.items():
        if name not in named:
            raise BrokenRule("unknown-provider", f"the host has no provider {name!r}")
        held[named[name]] = {resource: n for resource, n in amounts.items() if n}
        rest.subtract(amounts)
        if min(amounts.values(), default=0) < 0:
            raise BrokenRule("resources", f"takes a negative amount from provider {name}")
    for resource, left in rest.items():
        if left < 0:
            asked = demand.resources.get(resource, 0)
            raise BrokenRule("resources", f"takes {asked - left} {resource}, but asks for {asked}")
    return {providers[0]: +rest} | held


@lru_cache(maxsize=2**15)
def inventory_limit(provider: Provider, resource: str) -> HostLimit:
    inventory = provider.inventories.get(resource)
    capacity = inventory.capacity if inventory else 0
    return HostLimit("capacity", resource, f"of {_label(provider)}", capacity)


def inventory_amounts(held: Holdings, shared: bool) -> Amounts:
    return tuple(
        (inventory_limit(provider, resource), amount)
        for provider, amounts in held.items()
        if provider.shared == shared
        for resource, amount in amounts.items()
        if amount
    )


def require_served(demand: Demand, held: Holdings) -> None:
    """Some way of giving each request group its providers must add up to the holdings."""
    _require_stocked(held)
    bundles = [
        _Bundle(group, resources)
        for group in demand.groups
        for resources in ([group.resources] if group.suffix else [(r,) for r in group.resources])
    ]
    items = [_options(bundle, held) for bundle in bundles]
    every, required = range(len(items)), demand.groups[0].required
    # The holdings add up to the demand, so if none is exceeded, each is met exactly.
    amounts = [Ceiling(every, (p, r), n) for p in held for r, n in held[p].items()]
    apart = [Ceiling(every, provider, 1) for provider in held if demand.isolate]
    traits = [Ceiling(every, trait, -1) for trait in sorted(required)]
    if choose(items, amounts + apart + traits) is not None:
        return
    if choose(items, amounts) is None:
        raise BrokenRule("resources", "its request groups cannot add up to the providers' amounts")
    if choose(items, amounts + apart) is None:
        raise BrokenRule(
            "isolate", "two request groups share a provider under group_policy=isolate"
        )
    absent = required.difference(*(provider.traits for provider in held if held[provider]))
    lacking = some_of(sorted(absent or required))
    raise BrokenRule("trait", f"the providers of its unnamed request group lack {lacking}")


def _require_stocked(held: Holdings) -> None:
    for provider, amounts in held.items():
        for resource, amount in amounts.items():
            inventory, label = provider.inventories.get(resource), _label(provider)
            if inventory is None:
                needs = f"needs {quantity(resource, amount)} of {label}"
                raise BrokenRule("resources", f"{needs}, which has none")
            if amount > inventory.max_unit:
                reason = f"takes {amount} {resource} of {label}; max_unit is {inventory.max_unit}"
                raise BrokenRule("max-unit", reason)


def _options(bundle: _Bundle, held: Holdings) -> list[Alternative]:
    faults = {
        provider: _refusal(bundle, provider)
        for provider, amounts in held.items()
        if all(amounts.get(resource, 0) >= amount for resource, amount in bundle.resources)
    }
    if options := [_option(bundle, provider) for provider, fault in faults.items() if not fault]:
        return options
    asked = " and ".join(quantity(resource, amount) for resource, amount in bundle.resources)
    split = BrokenRule("resources", f"{asked} must come whole from one provider")
    raise next(filter(None, faults.values()), split)


def _option(bundle: _Bundle, provider: Provider) -> Alternative:
    """A named group occupies its provider; the unnamed one pays off its required traits."""
    amounts = {(provider, resource): amount for resource, amount in bundle.resources}
    if bundle.group.suffix:
        return {**amounts, provider: 1}
    return {**amounts, **dict.fromkeys(bundle.group.required & provider.traits, -1)}


def _refusal(bundle: _Bundle, provider: Provider) -> BrokenRule | None:
    group, label = bundle.group, _label(provider)
    if unwanted := group.forbidden & provider.traits:
        return BrokenRule("trait", f"{label} has the forbidden trait {some_of(sorted(unwanted))}")
    if group.suffix and (absent := group.required - provider.traits):
        return BrokenRule(
            "trait", f"{label} lacks {some_of(sorted(absent))} for group {group.suffix}"
        )
    for resource, amount in bundle.resources:
        inventory, asks = provider.inventories[resource], f"asks {amount} {resource} of {label}"
        if amount < inventory.min_unit:
            return BrokenRule("min-unit", f"{asks}; min_unit is {inventory.min_unit}")
        if not _on_a_step(amount, inventory):
            kind = "power" if inventory.power_stepping else "multiple"
            return BrokenRule(
                "step-size", f"{asks}, which is not a {kind} of {inventory.step_size}"
            )
    return None


def _on_a_step(amount: int, inventory: Inventory) -> bool:
    if not inventory.power_stepping:
        return amount % inventory.step_size == 0
    while amount % inventory.step_size == 0:
        amount //= inventory.step_size
    return amount == 1


def _label(provider: Provider) -> str:
    if provider.name == ROOT:
        return "the host"
    return f"{'shared ' if provider.shared else ''}provider {provider.name}"
