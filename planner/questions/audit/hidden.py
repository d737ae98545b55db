"""The capacity that bad allocations hide, in resources and in guests."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, takewhile

from instances.formats.schema import AllocationSpec
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from planner.questions.audit.findings import FreeAmount, HiddenCapacity
from planner.questions.holds import Holdings, held_by
from planner.questions.probing import guest_of
from planner.questions.shortfalls import summed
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
    surplus = list(_beyond_shortfalls(cloud, surplus))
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


def _beyond_shortfalls(cloud: Cloud, surplus: Iterable[AllocationSpec]) -> Iterator[AllocationSpec]:
    """What is left of these amounts once they have covered the shortfalls on their hosts."""
    owed = {
        host: sum((summed(m.resources, m.providers) for m in lacks.values()), Counter[str]())
        for host, lacks in Holdings(cloud).missing.items()
    }

    def rest(host: str, amounts: Mapping[str, int]) -> dict[str, int]:
        covered = Counter(amounts) & owed[host]
        owed[host] -= covered
        return dict(Counter(amounts) - covered)

    for held in surplus:
        if held.host in owed:
            own = rest(held.host, held.resources)
            providers = {name: rest(held.host, part) for name, part in held.providers.items()}
            held = held.model_copy(update={"resources": own, "providers": providers})
        yield held
