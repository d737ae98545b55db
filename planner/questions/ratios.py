"""The highest allocation ratios at which a pool's hosts can be filled, whatever their load.

A ratio is chosen on the earlier days, with room to spare, and must then hold on the later ones.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from random import Random
from typing import Literal, NamedTuple

import numpy as np

from instances.formats.plan import Ceilings
from instances.formats.series import FULL_SIZE
from instances.model.cloud import Cloud, Host
from instances.model.holdings import offered
from instances.model.measurements import RESOURCE_CLASS, RESOURCES, Resource, physical
from instances.model.overload import LoadReplay
from planner.questions.filled_hosts import FilledHost, Population
from planner.questions.load import TOLERATED, later_days
from planner.questions.reclaim import DEFAULT_RESERVE
from planner.questions.usage import Usage, in_service, least_hosts
from solvers import Budget, HostPool

# They begin below 1, since a sample may reach 127% of a server's size.
RATIOS: Mapping[Resource, Sequence[float]] = {
    "cpu": (*(n / 4 for n in range(3, 16)), *(n / 2 for n in range(8, 16)), *range(8, 17)),
    "memory": tuple(n / 20 for n in range(15, 41)),
}
_TOLERATED: Mapping[Resource, float] = {"cpu": TOLERATED, "memory": 0}
_CEILINGS = Ceilings(memory=0.9)  # These hold where the user gives none.
_MOSTLY = 0.9  # A higher ratio has no effect if another resource fills this share of the hosts.
# The pools share out this many intervals of drawn hosts, within these limits on each one's hosts.
_INTERVALS, _LEAST_DRAWS, _MOST_DRAWS = 600_000, 24, 200
_ROUNDING = 1e-9

Advice = Literal["raise", "keep", "lower", "add_hosts"]


@dataclass(frozen=True)
class Evidence:
    """How the hosts that are filled up to a ratio fare, for the size of host that fares worst."""

    earlier_overloaded: float
    later_overloaded: float
    """The share of their time in the later days with more load than they have."""
    peak: float
    """The highest load of any of them on any day, as a share of what it has."""


@dataclass(frozen=True)
class SafeRatio:
    """The advice on one resource of a pool."""

    resource: str
    safe: float
    advice: Advice
    """With `add_hosts`, today's ratio is unsafe, and the safe one leaves too little room."""
    today: float
    """The highest ratio among the pool's hosts in service."""
    limited_by: str
    """`load`, `later_days`, `highest_tried`, or the resource class that fills the hosts first."""
    at_safe: Evidence
    at_today: Evidence
    closes: tuple[str, ...]
    """The hosts that hold more than the advice allows, and so would take no new guest."""
    servers: int
    measured: int
    draws: int


@dataclass(frozen=True)
class PoolRatios:
    """A pool's safe ratios. A resource that none of its servers has measured is None."""

    pool: str
    cpu: SafeRatio | None
    memory: SafeRatio | None
    least_hosts_today: int | None
    least_hosts_after: int | None
    """Bounds on the hosts that its servers need, by totals. None if all of them are too few."""

    @property
    def advised(self) -> list[SafeRatio]:
        return [ratio for ratio in (self.cpu, self.memory) if ratio]


class _Step(NamedTuple):
    ratio: float
    evidence: Evidence
    chosen: bool
    """Whether the earlier days stay under the ceiling."""
    confirmed: bool
    """Whether the later days do too."""
    refuted: bool
    """Whether the later days overload the drawn hosts, or real ones that hold no more."""
    filled_by: str | None


class _OutOfTimeError(Exception):
    pass


def safe_ratios(
    cloud: Cloud, pools: Sequence[HostPool], ceilings: Ceilings, budget: Budget
) -> tuple[list[PoolRatios], bool]:
    """Each measured pool's ratios, and whether all were finished. It takes two days of samples."""
    found: list[PoolRatios] = []
    if not (cloud.measured and cloud.measured.first_later):
        return found, True
    usage = Usage(cloud)
    try:
        for pool in pools:
            if (answer := _Search(cloud, pool, usage, ceilings, budget).answer()).advised:
                found.append(answer)
    except _OutOfTimeError:
        return found, False
    return found, True


class _Search:
    """Tries the ratios of one pool, from the lowest up."""

    def __init__(
        self, cloud: Cloud, pool: HostPool, usage: Usage, ceilings: Ceilings, budget: Budget
    ) -> None:
        assert cloud.measured
        self._name, self._usage, self._budget = pool.name, usage, budget
        self._hosts, self._first = in_service(cloud, pool.hosts), cloud.measured.first_later
        self._ceilings = {r: getattr(ceilings, r) or getattr(_CEILINGS, r) for r in RESOURCES}
        own = cloud.only_hosts(pool.hosts)
        share = len(own.servers) / len(cloud.servers)
        draws = int(share * _INTERVALS / len(cloud.measured.times))
        self._draws = max(_LEAST_DRAWS, min(draws, _MOST_DRAWS))
        self._populations: dict[Resource, Population] = {}
        self._real: dict[Resource, LoadReplay] = {}
        for resource in RESOURCES:
            self._watch_time()
            population = Population(own.servers, cloud.measured, resource)
            if self._having(resource) and any(map(population.is_measured, population.servers)):
                self._populations[resource] = population
                self._real[resource] = later_days(own, resource)

    def answer(self) -> PoolRatios:
        """Each ratio protects its resource, whether the other stays or is set as advised."""
        alone = self._advise("memory", {"VCPU": np.inf})
        cpu = self._advise("cpu", {"MEMORY_MB": alone.safe} if alone else {})
        memory = self._advise("memory", {"VCPU": cpu.safe} if cpu else {}, alone)
        if cpu and cpu.advice == "add_hosts":  # More memory would let in more load.
            memory = memory and _kept(memory)
        if cpu and cpu.advice in ("lower", "add_hosts") and memory and memory.advice != "raise":
            cpu = self._advise("cpu", {})  # The hosts get no more memory after all.
        changed = {r.resource: r.safe for r in (cpu, memory) if r and r.advice != "keep"}
        held = self._usage.used(self._hosts)
        today = least_hosts(list(map(offered, self._hosts)), held)
        after = least_hosts([_offered_at(host, changed) for host in self._hosts], held)
        return PoolRatios(self._name, cpu, memory, today, after)

    def _advise(
        self, resource: Resource, others: Mapping[str, float], alone: SafeRatio | None = None
    ) -> SafeRatio | None:
        """Other resources may rise to the ratios in `others`. No advice goes above `alone`."""
        if not (population := self._populations.get(resource)):
            return None
        name, hosts = RESOURCE_CLASS[resource], self._having(resource)
        today = max(host.hardware.ratio(name) for host in hosts)
        most = max(alone.safe, today) if alone else np.inf
        drawn, steps = self._draw(population, others), list[_Step]()
        for ratio in sorted({today, *(float(r) for r in RATIOS[resource] if r <= most)}):
            steps.append(self._step(resource, drawn, ratio))
            if ratio >= today and (not steps[-1].chosen or (steps[-1].filled_by and ratio >= 1)):
                break
        passed, limit = _passed(steps)
        at_today = next(step for step in steps if step.ratio == today)
        overloads = at_today.refuted or at_today.evidence.earlier_overloaded > _TOLERATED[resource]
        fuller = any(all(r > h.hardware.ratio(n) for h in hosts) for n, r in others.items())
        if not (at_today in passed or overloads or fuller):  # A lack of room alone lowers no ratio.
            passed, limit = [step for step in steps if step.ratio <= today], "load"
        if not passed:
            return None
        if alone and limit == "highest_tried":
            limit = alone.limited_by
        best = next((s for s in passed if s.filled_by and s.ratio >= 1), passed[-1])
        advice: Advice = "keep"
        if best.ratio > today or at_today not in passed:
            advice = "raise" if best.ratio > today else "lower"
        if advice == "lower" and not self._leaves_room(name, best.ratio):
            advice = "add_hosts"
        closed = (host.name for host in hosts if self._holds(host, resource) > best.ratio)
        return SafeRatio(
            name,
            best.ratio,
            advice,
            today,
            best.filled_by or limit,
            best.evidence,
            at_today.evidence,
            () if advice == "keep" else tuple(closed),
            len(population.servers),
            sum(map(population.is_measured, population.servers)),
            sum(map(len, drawn)),
        )

    def _leaves_room(self, name: str, ratio: float) -> bool:
        """Whether the reserve is still free at this ratio, and room for any one host's guests."""
        sizes = np.array([_offered_at(host, {name: ratio})[name] for host in self._hosts])
        held = np.array([self._usage.held[host.name][name] for host in self._hosts])
        free = np.maximum(sizes - held, 0)
        survives = len(held) == 1 or (free.sum() - free >= held).all()
        return bool(survives and free.sum() >= DEFAULT_RESERVE * sizes.sum())

    def _draw(self, population: Population, ratios: Mapping[str, float]) -> list[list[FilledHost]]:
        """Empty hosts, by size. Sizes within a factor of two count as the smallest of them."""
        resource, sizes = population.resource, defaultdict[int, dict[Host, int]](dict)
        for host in self._having(resource):
            size = physical(host, resource) // FULL_SIZE
            sizes[size.bit_length()][host] = size
        # Only what every server needs can close a host to all of them.
        others = [
            name
            for name in ("VCPU", "MEMORY_MB", "DISK_GB")
            if name != RESOURCE_CLASS[resource] and ratios.get(name) != np.inf
            if all(server.resources.get(name) for server in population.servers)
        ]
        drawn, draws = [], max(_LEAST_DRAWS, self._draws // len(sizes))
        for alike in sizes.values():
            size, room = min(alike.values()), dict.fromkeys(others, 0.0)
            for host, own in alike.items():
                most = offered(host) | _offered_at(host, {n: ratios.get(n, 0) for n in others})
                room = {name: max(room[name], most[name] * size / own) for name in others}
            seeds = (Random(f"{self._budget.seed} {size} {n}") for n in range(draws))
            drawn.append([FilledHost(population, size, room, random) for random in seeds])
        return drawn

    def _step(self, resource: Resource, drawn: list[list[FilledHost]], ratio: float) -> _Step:
        # Without overcommit, guests may use all that they were given.
        ceiling = min(1, self._ceilings[resource]) if ratio > 1 else 1
        figures = [np.array(list(self._judge(hosts, ratio, ceiling))) for hosts in drawn]
        worst = np.max([own.mean(axis=0) for own in figures], axis=0).tolist()
        earlier_high, later_high, earlier, later, _ = worst
        peak = max(float(own[:, -1].max()) for own in figures)
        real = (h.name for h in self._having(resource) if self._holds(h, resource) <= ratio)
        tolerated = _TOLERATED[resource]
        refuted = max(later, self._real[resource].overload(real).share) > tolerated
        filled = Counter(host.filled_by for hosts in drawn for host in hosts if host.filled_by)
        full = all(np.mean([bool(h.filled_by) for h in hosts]) >= _MOSTLY for hosts in drawn)
        return _Step(
            ratio,
            Evidence(earlier, later, round(peak, 4)),
            earlier_high <= tolerated,
            later_high <= tolerated,
            refuted,
            filled.most_common(1)[0][0] if full else None,
        )

    def _judge(
        self, hosts: Sequence[FilledHost], ratio: float, ceiling: float
    ) -> Iterator[list[float]]:
        """Each host's earlier and later time above the ceiling and overloaded, and its peak."""
        for host in hosts:
            self._watch_time()
            load = host.fill(ratio)
            periods = load[: self._first], load[self._first :]
            above = (part > level + _ROUNDING for level in (ceiling, 1) for part in periods)
            yield [*(np.count_nonzero(flags) / len(flags) for flags in above), load.max()]

    def _having(self, resource: Resource) -> list[Host]:
        return [host for host in self._hosts if physical(host, resource)]

    def _holds(self, host: Host, resource: Resource) -> float:
        """The ratio that its allocations have reached."""
        held = self._usage.held[host.name][RESOURCE_CLASS[resource]]
        return FULL_SIZE * held / physical(host, resource)

    def _watch_time(self) -> None:
        if not self._budget.remaining:
            raise _OutOfTimeError


def _kept(ratio: SafeRatio) -> SafeRatio:
    if ratio.advice != "raise":
        return ratio
    return replace(
        ratio, safe=ratio.today, advice="keep", at_safe=ratio.at_today, limited_by="VCPU"
    )


def _passed(steps: Sequence[_Step]) -> tuple[list[_Step], str]:
    """The safe steps, and what ends them. Later days that refute the choice set the ceiling."""
    chosen = list(takewhile(lambda step: step.chosen, steps))
    if any(step.refuted for step in chosen):
        return list(takewhile(lambda s: s.confirmed and not s.refuted, chosen)), "later_days"
    return chosen, "load" if len(chosen) < len(steps) else "highest_tried"


def _offered_at(host: Host, ratios: Mapping[str, float]) -> Counter[str]:
    amounts = offered(host)
    for name, entry in host.hardware.root.inventories.items():
        if name in ratios:
            amounts[name] = int((entry.total - entry.reserved) * ratios[name])
    return amounts
