"""What a scenario has to spare: room for each flavor, and the losses of a host that it survives."""

from collections.abc import Collection, Sequence
from typing import Any

from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from planner.boot_options import BootOptions
from planner.questions.headroom import Headroom, measure_headroom
from planner.questions.host_loss import measure_failures
from planner.questions.loss_cases import HostLoss
from planner.report.words import counted
from solvers import Budget, Policy, Standing


def count_room(
    cloud: Cloud,
    flavors: Sequence[str],
    on_volumes: Collection[str],
    policy: Policy,
    budget: Budget,
) -> list[Headroom]:
    """New guests boot from a volume where the base's do, whichever servers a scenario changes."""
    by_boot: dict[bool | None, list[str]] = {}
    for flavor in sorted(flavors, key=lambda name: -cloud.guest(name).demand.flavor.ram):
        usual = (flavor in on_volumes) == (flavor in cloud.on_volumes)
        by_boot.setdefault(None if usual else flavor in on_volumes, []).append(flavor)
    found: dict[str, Headroom] = {}
    for (on_volume, names), turn in budget.each(by_boot.items()):
        mixes, boot = [{name: 1} for name in names], BootOptions(boot_from_volume=on_volume)
        found |= {a.flavor: a for a in measure_headroom(cloud, mixes, policy, turn, boot=boot)}
    return [found[flavor] for flavor in flavors]


def lose_each_host(
    cloud: Cloud, policy: Policy, budget: Budget
) -> tuple[dict[str, Any], list[Caveat]]:
    """The run's `losses` as plain data, and their caveats.

    For each side, `fatal` has the guests that each loss strands, and `open` the undecided losses.
    """
    used = [host.name for host in cloud.hosts if cloud.server_indices[host.name]]
    used.sort(key=lambda host: -sum(s.demand.flavor.ram for s in cloud.servers_on(host)))
    losses, standing = (
        [HostLoss(host, (host,)) for host in used],
        Standing(cloud, policy, budget.seed),
    )
    _, cases, caveats = measure_failures(cloud, losses, policy, budget, known=standing)
    tried = {case.name for case in cases}
    untried = [host for host in used if host not in tried]
    by_policy = {
        "fatal": {c.name: len(c.policy_homeless) for c in cases if c.policy_survives is False},
        "open": [c.name for c in cases if c.policy_survives is None] + untried,
    }
    at_best = {
        "fatal": {c.name: c.bound for c in cases if c.survives is False},
        "open": [c.name for c in cases if c.survives is None] + untried,
    }
    late = Caveat(f"time ran out before the loss of {counted(len(untried), 'host')} was tried")
    found = {"hosts": len(cloud.hosts), "policy": by_policy, "optimum": at_best}
    return found, [*caveats, *([late] if untried else [])]
