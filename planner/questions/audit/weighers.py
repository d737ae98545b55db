"""Weighers that send new guests to few hosts, found by booting some in the replay."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.names import some_of
from instances.nova import commands
from instances.nova.config import NovaConfig
from planner.questions.audit.findings import Finding
from planner.questions.probing import guest_of
from planner.report.words import counted
from solvers import Budget, NovaProbe

_GUESTS = 12  # enough boots to tell stacking from spreading
_FLAVORS_TRIED = 3  # the commonest plain flavors stand for the rest
_PENALTY, _KEEPS_ROOM = "BuildFailureWeigher", "RoomWeigher"
_SPREADING_SIGN = {"CPUWeigher": 1, "DiskWeigher": 1, "RAMWeigher": 1, "NumInstancesWeigher": -1}


def weigher_findings(
    cloud: Cloud, config: NovaConfig, probe: NovaProbe, demands: Sequence[Demand], budget: Budget
) -> Iterator[Finding]:
    yield from _failed_builds(cloud, config, probe)
    plain_first = sorted(demands, key=lambda demand: bool(demand.topology or demand.devices))
    for demand in plain_first[:_FLAVORS_TRIED]:
        if budget.remaining and (finding := _stacking(config, probe, demand)):
            yield finding
            return


def _failed_builds(cloud: Cloud, config: NovaConfig, probe: NovaProbe) -> Iterator[Finding]:
    hosts = cloud.hosts
    fewest = min((host.failed_builds for host in hosts if host.in_service), default=0)
    for weigher in (weigher for weigher in probe.weighers(config) if weigher.name == _PENALTY):
        for host, weight in zip(hosts, np.zeros(len(hosts)) + weigher.multiplier, strict=True):
            if host.in_service and host.failed_builds > fewest and weight < 0:
                builds = counted(host.failed_builds, "failed build")
                message = f"{host.name} has {builds}, which {_PENALTY} weighs at {weight:,.10g}"
                figures = {"failed_builds": host.failed_builds}
                look = (commands.show_service(host),)
                yield Finding("failed-builds", host.name, message, host.name, figures, look)


def _stacking(config: NovaConfig, probe: NovaProbe, demand: Demand) -> Finding | None:
    """Compare with the weighers of free room alone, so that filling a new host is no finding."""
    own, subset = probe.weighers(config), config.host_subset_size
    boot = partial(probe.boot, guest_of(demand), _GUESTS, subset=subset)
    room = [weigher for weigher in probe.weighers(NovaConfig()) if weigher.from_zero]
    landed = boot(own)
    if not landed or 2 * len(landed) > _GUESTS:
        return None
    spread = boot(room + [w for w in own if w.name == "PCIWeigher"])
    if 2 * len(landed) > len(spread):
        return None
    packers = [w.name for w in own if np.any(_SPREADING_SIGN.get(w.name, 0) * w.multiplier < 0)]
    if any(w.name == _KEEPS_ROOM for w in own):  # It packs on purpose, and the others break ties.
        packers = [_KEEPS_ROOM]
    culprits = packers or [
        one.name for one in own if len(boot([w for w in own if w is not one])) > len(landed)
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
