"""A bound on the cards to change, from the cloud's totals of each kind of partition."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from ortools.sat.python import cp_model

from instances.model.demand import Demand
from instances.model.gpus import partition_class
from instances.model.host import Host
from instances.model.names import device_class
from solvers.budget import Budget
from solvers.exact.cpsat.engine import CpSatRun, Terms, total
from solvers.model.problem import Problem
from solvers.model.rows import Limit, Row
from solvers.sizing.mig.cards import WHOLE, IdleCard

PartitionClass = tuple[Limit, str]
"""Partitions of one resource class, as inventories or as PCI devices."""


def least_changes(
    problem: Problem, cards: Mapping[int, list[IdleCard]], lost: int, budget: Budget
) -> int:
    """A bound on the changes that lose no more than `lost`. It ignores which host has what."""
    if problem.timed:
        return 0
    model, changed = cp_model.CpModel(), Terms()
    offered: defaultdict[PartitionClass, Terms] = defaultdict(list)
    for card, count in Counter(card for own in cards.values() for card in own).items():
        picks = [model.new_int_var(0, count, "") for _ in card.layouts]
        model.add(sum(picks) == count)
        changed += [(pick, 1) for pick in picks[1:]]
        for profile in card.rows.keys() - {WHOLE}:
            counts = (layout.get(profile, 0) for layout in card.layouts)
            partitions = card.rows[profile].limit, partition_class(profile)
            offered[partitions] += zip(picks, counts, strict=True)
    admitted = [(model.new_int_var(0, len(item.requests), ""), item) for item in problem.items]
    model.add(total((n, item.value) for n, item in admitted) >= problem.total_value - lost)
    fixed = _fixed_supply(problem, cards)
    for partitions, supply in offered.items():
        needs = ((n, _need(item.requests[0].demand, partitions)) for n, item in admitted)
        model.add(total(needs) <= total(supply) + fixed[partitions])
    model.minimize(total(changed))
    outcome = CpSatRun(model, budget)
    return outcome.bound if outcome.found else 0


def _need(demand: Demand, partitions: PartitionClass) -> int:
    limit, resource = partitions
    if limit is Limit.INVENTORY:
        return demand.resources.get(resource, 0)
    return sum(
        device.count
        for device in demand.devices
        if {device_class(alias.resource_class, None, None) for alias in device.aliases}
        == {resource}
    )


def _fixed_supply(problem: Problem, cards: Mapping[int, list[IdleCard]]) -> Counter[PartitionClass]:
    """What is free anywhere but on the idle cards."""
    numbers, supply = problem.compiler.registry.rows, Counter[PartitionClass]()
    for index, host in enumerate(problem.cloud.hosts):
        idle = {row for card in cards.get(index, ()) for row in card.rows.values()}
        for row, resource in _rows(host):
            if row in numbers and row not in idle:
                supply[row.limit, resource] += int(problem.free[index, numbers[row]])
    for provider in problem.cloud.shared_providers:
        for resource, inventory in provider.inventories.items():
            supply[Limit.INVENTORY, resource] += inventory.capacity
    return supply


def _rows(host: Host) -> Iterator[tuple[Row, str]]:
    for place, provider in enumerate((host.hardware.root, *host.hardware.children)):
        yield from ((Row(Limit.INVENTORY, place, name), name) for name in provider.inventories)
    for place, pool in enumerate(host.hardware.pools):
        yield Row(Limit.DEVICES, place), pool.resource_class
