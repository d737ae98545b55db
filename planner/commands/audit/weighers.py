"""Weighers that send new guests to few hosts, found by booting some in the replay."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from instances.model.demand import Demand
from instances.model.names import some_of
from instances.nova import commands
from instances.nova.config import NovaConfig
from planner.commands.audit.bench import Bench, guest_of
from planner.commands.audit.report import Finding
from planner.report.words import counted
from solvers.greedy.nova.weighers import stock_weighers
from solvers.greedy.nova.weighing import BoundWeigher, total_weights

_GUESTS = 12
_FLAVORS_TRIED = 3
_PENALTY = "BuildFailureWeigher"
_SPREADING_SIGN = {"CPUWeigher": 1, "DiskWeigher": 1, "RAMWeigher": 1, "NumInstancesWeigher": -1}


def weigher_findings(bench: Bench, demands: Sequence[Demand]) -> Iterator[Finding]:
    weighers = [
        weigher
        for weigher in stock_weighers(bench.manager, bench.config)
        if np.any(weigher.multiplier)
    ]
    yield from _failed_builds(bench, weighers)
    plain_first = sorted(demands, key=lambda demand: bool(demand.topology or demand.devices))
    for demand in islice(plain_first, _FLAVORS_TRIED):
        if finding := _stacking(bench, demand, weighers):
            yield finding
            return


def _failed_builds(bench: Bench, weighers: Sequence[BoundWeigher]) -> Iterator[Finding]:
    hosts = bench.cloud.hosts
    fewest = min((host.failed_builds for host in hosts if host.in_service), default=0)
    for weigher in (weigher for weigher in weighers if weigher.name == _PENALTY):
        for host, weight in zip(hosts, np.zeros(len(hosts)) + weigher.multiplier, strict=True):
            if host.in_service and host.failed_builds > fewest and weight < 0:
                builds = counted(host.failed_builds, "failed build")
                message = f"{host.name} has {builds}, which {_PENALTY} weighs at {weight:,.10g}"
                figures = {"failed_builds": host.failed_builds}
                look = (commands.show_service(host),)
                yield Finding("failed-builds", host.name, message, host.name, figures, look)


def _stacking(bench: Bench, demand: Demand, weighers: Sequence[BoundWeigher]) -> Finding | None:
    """Against the weighers of free room alone, so that filling a new host is no finding."""
    room = [s for s in stock_weighers(bench.manager, NovaConfig()) if s.from_zero]
    even = room + [s for s in weighers if s.name == "PCIWeigher"]
    landed, spread = _boot(bench, demand, weighers), _boot(bench, demand, even)
    if not landed or 2 * len(landed) > len(spread):
        return None
    packers = [
        s.name for s in weighers if np.any(_SPREADING_SIGN.get(s.name, 0) * s.multiplier < 0)
    ]
    culprits = packers or [
        weigher.name
        for weigher in weighers
        if len(_boot(bench, demand, [s for s in weighers if s is not weigher])) > len(landed)
    ]
    subject = ", ".join(culprits) or "weight_classes"
    cause = f"because of {subject}" if culprits else "with these weighers"
    message = (
        f"{cause}, the next {landed.total()} guests of {demand.flavor.name} land on "
        f"{some_of(landed)}; by free room alone they would go to {len(spread)} hosts"
    )
    if "HypervisorVersionWeigher" in culprits:
        message += ". hypervisor_version_weight_multiplier = 0 turns that weigher off"
    code = "packing-weighers" if packers else "stacking-weigher"
    return Finding(code, subject, message, landed.most_common(1)[0][0], dict(landed))


def _boot(bench: Bench, demand: Demand, weighers: Sequence[BoundWeigher]) -> Counter[str]:
    """The guests on each host. They leave again. The best hosts of a subset take turns."""
    manager, filters, guest, held = bench.manager, bench.filters, guest_of(demand), []
    for turn in range(_GUESTS):
        hosts = filters.survivors(guest, filters.fits(demand))
        if not len(hosts):
            break
        weights = total_weights(weighers, manager, guest, hosts)
        best = hosts[np.argsort(-weights, kind="stable")[: bench.config.host_subset_size]]
        index = int(best[turn % len(best)])
        if holding := bench.holding(demand, index):
            manager.change(index, guest, holding, +1)
            held.append((index, holding))
    for index, holding in held:
        manager.change(index, guest, holding, -1)
    return Counter(manager.hosts[index].name for index, _ in held)
