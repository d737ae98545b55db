"""The capacity that bad allocations hide, in resources and in guests."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice, takewhile

from instances import AllocationSpec, Cloud, Demand
from planner.commands.audit.allocations import held_by
from planner.commands.audit.probing import guest_of
from planner.commands.audit.report import FreeAmount, HiddenCapacity
from planner.commands.audit.shortfalls import beyond_shortfalls
from solvers import Budget, NovaProbe

_FLAVORS_FOR_A_CLASS = 3  # enough to show what a resource class is worth, in a short table


def hidden_capacity(
    cloud: Cloud,
    now: NovaProbe,
    surplus: Sequence[AllocationSpec],
    demands: Sequence[Demand],
    budget: Budget,
) -> HiddenCapacity:
    """`demands` has the commonest first. A flavor that is not counted in time is left out."""
    surplus = list(beyond_shortfalls(cloud, surplus))
    without, held, idle = now.without(surplus), Counter[str](), Counter[str]()
    for allocation in surplus:
        host = cloud.host_named[allocation.host]
        held.update(amounts := held_by(allocation, host))
        idle.update({} if host.in_service else amounts)
    hosts = [index for index in now.differs_on(without) if cloud.hosts[index].in_service]
    before, after = now.free(hosts), without.free(hosts)
    resources = {r: FreeAmount(before[r], after[r]) for r in held if before[r] != after[r]}
    pools = {pool for index in hosts for pool in cloud.hosts[index].hardware.pools}

    def asks(demand: Demand, name: str) -> bool:
        devices = (d.matches(p) for p in pools if p.resource_class == name for d in demand.devices)
        return name in demand.resources or any(devices)

    @cache
    def guests(probe: NovaProbe, demand: Demand) -> int:
        in_time = takewhile(lambda _: budget.remaining, hosts)
        return sum(probe.batches(guest_of(demand), in_time))

    flavors = {}
    for name in resources:
        fitting = (demand for demand in demands if asks(demand, name) and guests(without, demand))
        for demand in islice(fitting, _FLAVORS_FOR_A_CLASS):
            counts = FreeAmount(guests(now, demand), guests(without, demand))
            if budget.remaining:
                flavors[demand.flavor.name] = counts
    return HiddenCapacity(tuple(cloud.hosts[i].name for i in hosts), resources, flavors, idle)
