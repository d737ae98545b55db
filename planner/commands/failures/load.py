"""What each loss does to the measured load of the hosts that are left."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations, islice
from typing import Any

from instances.formats.json_fields import json_fields, json_value
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.model.overload import LoadReplay, Overload
from planner.questions.host_loss import MOST_CASES, Case
from planner.questions.load import TOLERATED, Coverage, coverage_of, later_days
from planner.questions.loss_cases import HostLoss
from solvers import Budget, Standing


@dataclass(frozen=True)
class LoadAfterLoss:
    """The CPU load on the later days, once the scheduler has restarted or moved the guests."""

    name: str
    hosts: tuple[str, ...]
    overload: Overload
    added: float
    """The overloaded time that it adds, summed over the hosts, as a share of the later days."""
    placements: tuple[Placement, ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"placements"})


@dataclass(frozen=True)
class LossLoads:
    """The measured load today, and after each loss that there was time for."""

    coverage: Coverage
    before: Overload
    losses: tuple[LoadAfterLoss, ...]
    """The worst comes first."""
    untried: int
    cloud: Cloud = field(repr=False, compare=False)

    @property
    def overloading(self) -> list[LoadAfterLoss]:
        """The losses that add too much overload. A share of all hosts' time would hide them."""
        return [loss for loss in self.losses if loss.added > TOLERATED]

    def replay_after(self, loss: LoadAfterLoss) -> LoadReplay:
        new = {placement.request: placement for placement in loss.placements}
        servers = (replace(s, placement=new.get(s.name, s.placement)) for s in self.cloud.servers)
        return later_days(replace(self.cloud, servers=tuple(servers)).remove_hosts(loss.hosts))

    def to_dict(self) -> dict[str, Any]:
        worst = self.losses[0] if self.losses else None
        losses = json_value({"worst": worst, "overloading": self.overloading})
        return {**json_fields(self, omit={"losses", "cloud"}), **losses}


def measure_loss_loads(
    standing: Standing,
    losses: int | Sequence[HostLoss],
    within: Collection[str],
    total: int,
    cases: Iterable[Case],
    drain: bool,
    budget: Budget,
) -> LossLoads | None:
    """None unless the cloud is measured. The placements of the `cases` are not made again.

    No loss stands for another here, since hosts that are alike by allocation differ in load.
    """
    cloud = standing.cloud
    if not (coverage := coverage_of(cloud)):
        return None
    replay, evacuator = later_days(cloud), cache(standing.evacuator)
    known, found = {case.hosts: case.policy_placements for case in cases}, list[LoadAfterLoss]()
    each = _hottest_first(cloud, replay, within, losses) if isinstance(losses, int) else losses
    for name, hosts, _ in islice(each, MOST_CASES):
        if not budget.remaining:
            break
        budget.count("cases", len(found), total, "replaying the measured load")
        placed = known[hosts] if hosts in known else evacuator(drain).replay(hosts).placements
        after, added = replay.after_losing(hosts, placed), replay.added_by_losing(hosts, placed)
        found.append(LoadAfterLoss(name, hosts, after, added, placed))
    found.sort(key=lambda loss: (-loss.added, -loss.overload.share, -loss.overload.hottest_peak))
    return LossLoads(coverage, replay.overload(), tuple(found), total - len(found), cloud)


def _hottest_first(
    cloud: Cloud, replay: LoadReplay, within: Collection[str], size: int
) -> Iterator[HostLoss]:
    """Every set of this many hosts. If time runs out, the sets of cool hosts are left."""
    hosts = [host for host in cloud.host_index if host in within]
    hosts.sort(key=lambda host: -replay.overload([host]).hottest_peak)
    for chosen in combinations(hosts, size):
        lost = tuple(sorted(chosen, key=cloud.host_index.__getitem__))
        yield HostLoss(some_of(lost), lost)
