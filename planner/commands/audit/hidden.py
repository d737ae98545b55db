"""The capacity that bad allocations hide, in resources and in guests."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from instances.formats.limits import AMOUNT
from instances.formats.schema import AllocationSpec
from instances.model.demand import Demand
from instances.model.hardware import Provider
from planner.commands.audit.allocations import held_by
from planner.commands.audit.bench import Bench
from planner.commands.audit.report import FreeAmount, HiddenCapacity
from solvers.greedy.nova.holdings import allocation_holding
from solvers.greedy.nova.state import HostState

_FLAVORS_FOR_A_CLASS = 3


class _Stock(NamedTuple):
    states: dict[int, HostState]
    shared: dict[tuple[Provider, str], int]


def hidden_capacity(
    bench: Bench, surplus: Sequence[AllocationSpec], demands: Sequence[Demand]
) -> HiddenCapacity:
    """`demands` has the commonest first."""
    cloud, manager = bench.cloud, bench.manager
    states, shared = list(manager.states), dict(manager.shared_free)
    classes: dict[str, None] = {}
    idle: Counter[str] = Counter()
    for allocation in surplus:
        index = cloud.host_index[allocation.host]
        layout, host = states[index].layout, cloud.hosts[index]
        holding = allocation_holding(allocation, layout)
        states[index] = states[index].after(holding, -1)
        for slot, amount in holding.slots:
            if slot >= layout.own_slots:
                shared[layout.slots[slot][:2]] += amount
        classes |= dict.fromkeys(held_by(allocation, host))
        if not host.in_service:
            idle += held_by(allocation, host)
    eased = {key[0] for key, free in shared.items() if free != manager.shared_free[key]}
    touched = [
        index
        for index, host in enumerate(cloud.hosts)
        if host.in_service
        and (states[index] != manager.states[index] or eased.intersection(host.shared_providers))
    ]
    now = _Stock({index: manager.states[index] for index in touched}, manager.shared_free)
    without = _Stock({index: states[index] for index in touched}, shared)
    before, after = _free(now), _free(without)
    resources = {r: FreeAmount(before[r], after[r]) for r in classes if before[r] != after[r]}
    flavors = {
        demand.flavor.name: FreeAmount(_guests(bench, demand, now), _guests(bench, demand, without))
        for demand in dict.fromkeys(_telling(bench, demands, list(resources), without))
    }
    return HiddenCapacity(tuple(cloud.hosts[i].name for i in touched), resources, flavors, idle)


def _free(stock: _Stock) -> Counter[str]:
    """An inventory that is over capacity has nothing free, and takes nothing from another."""
    free: Counter[str] = Counter()
    for state in stock.states.values():
        layout = state.layout
        reported = {
            layout.pool_of[slot.provider]: left
            for slot, left in zip(layout.slots, state.free, strict=False)
            if slot.provider in layout.pool_of
        }
        for slot, left in zip(layout.slots, state.free, strict=False):
            if slot.provider not in layout.pool_of:
                free[slot.resource] += max(left, 0)
        for number, (pool, left) in enumerate(zip(layout.pools, state.devices, strict=True)):
            free[pool.resource_class] += max(min(left, reported.get(number, left)), 0)
    reached = {slot[:2] for state in stock.states.values() for slot in state.layout.slots}
    for key in reached & stock.shared.keys():
        free[key[1]] += max(stock.shared[key], 0)
    return free


def _telling(
    bench: Bench, demands: Sequence[Demand], classes: Sequence[str], stock: _Stock
) -> Iterator[Demand]:
    """For each class, the commonest flavors that ask for it and would fit."""
    pools = {pool for state in stock.states.values() for pool in state.layout.pools}
    fitting: dict[Demand, bool] = {}

    def asks(demand: Demand, name: str) -> bool:
        devices = (pool for pool in pools if pool.resource_class == name)
        return name in demand.resources or any(
            d.matches(p) for p in devices for d in demand.devices
        )

    def fits(demand: Demand) -> bool:
        if demand not in fitting:
            fitting[demand] = any(_batches(bench, demand, stock))
        return fitting[demand]

    for name in classes:
        yield from islice((d for d in demands if asks(d, name) and fits(d)), _FLAVORS_FOR_A_CLASS)


def _guests(bench: Bench, demand: Demand, stock: _Stock) -> int:
    return sum(_batches(bench, demand, stock))


def _batches(bench: Bench, demand: Demand, stock: _Stock) -> Iterator[int]:
    """Fills host after host. Guests without cells or devices go in many at a time."""
    shared = dict(stock.shared)
    for index, state in stock.states.items():
        if not bench.admits(demand, index):
            continue
        layout = state.layout
        keys = [slot[:2] for slot in layout.slots[layout.own_slots :]]
        most = min(
            (limits[index] for limits in bench.filters.guest_limits.values()), default=AMOUNT
        )
        room = int(most - bench.manager.guests[index])
        while room > 0 and (
            holding := bench.claim(demand, state, tuple(map(shared.__getitem__, keys)))
        ):
            free = (*state.free, *(shared[key] for key in keys))
            count = min(room, *(free[slot] // amount for slot, amount in holding.slots))
            count = 1 if holding.cells or holding.devices else count
            for slot, amount in holding.slots:
                if slot >= layout.own_slots:
                    shared[layout.slots[slot][:2]] -= count * amount
            state, room = state.after(holding, count), room - count
            yield count
