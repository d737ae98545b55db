"""Placement's rules as choices: which provider serves each request group."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from instances.model import units
from instances.model.demand import Demand, RequestGroup
from instances.model.hardware import Inventory, Provider
from solvers.model.modes import Choice, FromProvider, Misfit, Mode, Option, WayRegistry
from solvers.model.rows import inventory_row

Bundles = list[tuple[RequestGroup, int]]
"""Each thing that comes from a single provider, with how many of it the guest wants."""


def provider_modes(
    demand: Demand, providers: Sequence[Provider], registry: WayRegistry
) -> list[Mode]:
    unnamed, *named = demand.groups
    alike = Counter(replace(group, suffix="named") for group in named)
    modes = []
    misfit = None
    for classes in _by_class(unnamed, providers):
        try:
            bundles = [(bundle, 1) for bundle in classes] + list(alike.items())
            modes.append(_mode(bundles, demand.isolate, providers, registry))
        except Misfit as error:
            misfit = error
    if misfit and not modes:
        raise misfit
    return list(dict.fromkeys(modes))


def _by_class(group: RequestGroup, providers: Sequence[Provider]) -> Iterator[list[RequestGroup]]:
    """The unnamed group split by class, once for each way to share out its required traits."""
    stocking = {
        resource: [provider for provider in providers if resource in provider.inventories]
        for resource, _ in group.resources
    }
    for resource, stockists in stocking.items():
        if not stockists:
            raise Misfit("placement", f"no inventory of {resource}")
    # Traits that the same providers have go together, which keeps the product small.
    by_owners: dict[frozenset[Provider], set[str]] = {}
    for trait in sorted(group.required):
        owners = frozenset(p for ps in stocking.values() for p in ps if trait in p.traits)
        if not owners:
            raise Misfit("placement", f"the required trait {trait} is missing")
        if not any(owners.issuperset(stockists) for stockists in stocking.values()):
            by_owners.setdefault(owners, set()).add(trait)
    bearers = [[r for r in stocking if owners.intersection(stocking[r])] for owners in by_owners]
    for assignment in product(*bearers):
        duties: dict[str, set[str]] = {resource: set() for resource in stocking}
        for resource, traits in zip(assignment, by_owners.values(), strict=True):
            duties[resource] |= traits
        yield [
            RequestGroup("", (wanted,), frozenset(duties[wanted[0]]), group.forbidden)
            for wanted in group.resources
        ]


def _mode(
    bundles: Bundles, isolate: bool, providers: Sequence[Provider], registry: WayRegistry
) -> Mode:
    able = [_able(bundle, providers) for bundle, _ in bundles]
    unit_limits = _unit_limits(bundles, able, providers, isolate)
    choices = []
    for (bundle, count), positions in zip(bundles, able, strict=True):
        alone = isolate and bool(bundle.suffix)
        if alone and len(positions) < count:
            raise Misfit("placement", f"fewer than {count} providers for group_policy=isolate")
        options = []
        for position in positions:
            provider, resources = providers[position], bundle.resources
            usage = {inventory_row(position, provider, r): amount for r, amount in resources}
            holds: list[tuple[Hashable, int]] = [(("provider", position), 1)] if alone else []
            holds += [((position, r), n) for r, n in resources if (position, r) in unit_limits]
            room = min(provider.inventories[r].capacity // amount for r, amount in resources)
            way = registry.way([FromProvider(position, resources)], usage)
            options.append(Option(way, 1 if alone else min(count, room), tuple(holds)))
        choices.append(Choice(count, tuple(options)))
    return Mode(tuple(choices), tuple(unit_limits.items()))


def _able(bundle: RequestGroup, providers: Sequence[Provider]) -> list[int]:
    faults = {
        position: _fault(bundle, provider)
        for position, provider in enumerate(providers)
        if all(resource in provider.inventories for resource, _ in bundle.resources)
    }
    if able := [position for position, fault in faults.items() if not fault]:
        return able
    wanted = " and ".join(resource for resource, _ in bundle.resources)
    raise Misfit("placement", next(iter(faults.values()), f"no inventory of {wanted}"))


def _fault(bundle: RequestGroup, provider: Provider) -> str:
    if missing := bundle.required - provider.traits:
        return f"the required trait {min(missing)} is missing"
    if present := bundle.forbidden & provider.traits:
        return f"the forbidden trait {min(present)} is present"
    for resource, amount in bundle.resources:
        inventory = provider.inventories[resource]
        if fault := amount_fault(amount, inventory):
            return _too_large(resource, amount, inventory) or f"{amount} {resource} {fault}"
    return ""


def _too_large(resource: str, amount: int, inventory: Inventory) -> str:
    """The common fault in readable sizes; empty if it is another, or if rounding would hide it."""
    asked, total = (units.amount(resource, n) for n in (amount, inventory.total))
    if amount > inventory.max_unit == inventory.total and asked != total:
        return f"{units.quantity(resource, amount)} exceeds max_unit {total}, the provider's total"
    return ""


def amount_fault(amount: int, inventory: Inventory) -> str:
    """Why one guest may not take this amount of the inventory; empty if it may."""
    step = inventory.step_size
    if amount > inventory.max_unit:
        whole = ", the provider's total" if inventory.max_unit == inventory.total else ""
        return f"exceeds max_unit {inventory.max_unit}{whole}"
    if amount < inventory.min_unit:
        return f"is below min_unit {inventory.min_unit}"
    if amount > inventory.capacity:
        return f"exceeds the capacity of {inventory.capacity}"
    if not inventory.power_stepping:
        return f"is not a multiple of step_size {step}" if amount % step else ""
    while amount % step == 0:
        amount //= step
    return "" if amount == 1 else f"is not a power of step_size {step}"


def _unit_limits(
    bundles: Bundles, able: Sequence[list[int]], providers: Sequence[Provider], isolate: bool
) -> dict[tuple[int, str], int]:
    """max_unit binds a guest's sum over its groups; list it where the sum could pass it."""
    most: Counter[tuple[int, str]] = Counter()
    for (bundle, count), positions in zip(bundles, able, strict=True):
        for position, (resource, amount) in product(positions, bundle.resources):
            most[position, resource] += amount if isolate else amount * count
    inventories = {(p, resource): providers[p].inventories[resource] for p, resource in most}
    return {
        site: inventory.max_unit
        for site, inventory in inventories.items()
        if inventory.max_unit < min(most[site], inventory.capacity)
    }
