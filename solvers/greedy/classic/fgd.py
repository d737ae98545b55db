"""Fragmentation gradient descent, from Weng et al., "Beware of Fragmentation", USENIX ATC 2023."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from random import Random
from typing import Annotated, Self

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from instances.errors import InputError, unknown
from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.hardware import is_gpu_class
from solvers.greedy.classic.fragmentation import Fragmentation
from solvers.greedy.classic.free_rows import row_class
from solvers.greedy.classic.scheduler import ClassicScheduler
from solvers.greedy.classic.vacancies import Mask, Vacancies
from solvers.greedy.policy import Policy, Scheduler
from solvers.model.fits import PLENTY, Floats, Ints, shared_room
from solvers.model.modes import Way

_ROUNDING = 1e-9  # Amounts of fragmentation that are this close are equal.
_HOSTS_AT_ONCE = 64  # This bounds the size of the arrays.
_STEP: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(ge=0, le=1000)])


@dataclass(frozen=True)
class FgdPolicy(Policy):
    """Takes the host, and the devices in it, where fragmentation grows least."""

    name: str = "fgd"
    description: str = "The host and device where a typical guest loses the least of the GPUs."
    classes: tuple[str, ...] = ()
    """The scarce resource classes. By default they are the GPUs, or else all PCI devices."""
    step: float = 0.04
    """Growth is rounded up to this share of a device, as the authors' score of 0 to 100 does.

    The ties that this makes fill hosts in turn, which leaves others whole for large guests.
    """

    def start(self, cloud: Cloud, seed: int = 0) -> Scheduler:
        return _FgdScheduler(cloud, self, seed)

    def option_values(self) -> Mapping[str, object]:
        return {"classes": self.classes, "step": self.step}

    def with_options(self, values: Mapping[str, object]) -> Self:
        for name in values.keys() - self.option_values().keys():
            raise unknown("option", name, self.option_values())
        given = values.get("classes", self.classes)
        names = given if isinstance(given, list | tuple) else str(given).split(",")
        classes = tuple(filter(None, (str(name).strip() for name in names)))
        try:
            step = _STEP.validate_python(values.get("step", self.step))
        except ValidationError:
            raise InputError(f"step must be from 0 to 1,000, not {values['step']!r}") from None
        return replace(self, classes=classes, step=step)


def _drawn_order(cloud: Cloud, seed: int) -> Ints:
    """The hosts in the order that settles ties, which is drawn once, as in the authors' simulator.

    Most choices are ties, so the order of the file would otherwise decide which kinds of host fill
    first. Each host draws by its name, and so keeps its turn when others come or go.
    """
    return np.argsort([Random(f"{seed} {host.name}").random() for host in cloud.hosts])


class _Gradients:
    """What one kind of guest adds to the fragmentation of each host, when it was last asked."""

    def __init__(self, vacancies: Vacancies, scheduler: ClassicScheduler) -> None:
        hosts, rows = scheduler.left.free.shape
        fits = [vacancies.fit(host) for host in scheduler.finder.firsts]
        self.ways = [fit.ways if fit else () for fit in fits]
        """By kind of host. `usage` and `misses` are by kind and way."""
        self.usage = np.zeros((len(fits), max(map(len, self.ways)), rows), dtype=np.int64)
        self.misses = np.full(self.usage.shape[:2], PLENTY)
        for kind, ways in enumerate(self.ways):
            for number, way in enumerate(ways):
                self.usage[kind, number], self.misses[kind, number] = way.vector(rows), way.misses
        self.growth, self.versions = np.zeros(hosts), np.full(hosts, -1)
        self.best = np.zeros(hosts, dtype=np.int64)
        """The number of the way that adds this much, or -1 if none of those listed fits."""


class _FgdScheduler(ClassicScheduler):
    def __init__(self, cloud: Cloud, policy: FgdPolicy, seed: int) -> None:
        super().__init__(cloud)
        offered, classes = self.left.initial.offered, policy.classes
        self._step = max(policy.step, _ROUNDING)
        known = {
            name for kind in offered for row in offered[kind] if (name := row_class(row, kind))
        }
        for name in classes:
            if name not in known:
                raise unknown("resource class", name, sorted(known), "policy fgd")
        pools = [pool for kind in offered for pool in kind.pools]
        gpus = {*filter(is_gpu_class, known), *(p.resource_class for p in pools if p.is_gpu)}
        scarce = classes or gpus or {pool.resource_class for pool in pools}
        if scarce:
            self._order = _drawn_order(cloud, seed)
        else:
            self._order = np.arange(len(cloud.hosts))
            text = "no host has a device, so fgd is first-fit; name a class, as in fgd:classes=VCPU"
            self._caveats += (Caveat(text),)
        self._fragmentation = Fragmentation(self.left, self.finder, scarce)
        self._gradients: dict[Vacancies, _Gradients] = {}

    def choose(self, request: Request, fitting: Mask) -> int:
        vacancies = self.finder.vacancies(request)
        if vacancies not in self._gradients:
            self._gradients[vacancies] = _Gradients(vacancies, self)
        known = self._gradients[vacancies]
        stale = (fitting & (known.versions != self.left.versions)).nonzero()[0]
        if len(stale):
            # Hosts of one kind with the same free rows are worked out once.
            first: dict[bytes, int] = {}
            states = np.column_stack([self.finder.kind_of[stale], self.left.free[stale]])
            pairs = zip(states, stale.tolist(), strict=True)
            like = [first.setdefault(state.tobytes(), host) for state, host in pairs]
            distinct = np.array(list(first.values()))
            for start in range(0, len(distinct), _HOSTS_AT_ONCE):
                self._measure(vacancies, distinct[start : start + _HOSTS_AT_ONCE])
            known.growth[stale], known.best[stale] = known.growth[like], known.best[like]
            known.versions[stale] = self.left.versions[stale]
        growth = np.where(fitting, known.growth, np.inf)
        return int(self._order[growth[self._order].argmin()])

    def way_on(self, request: Request, host: int) -> Way:
        known = self._gradients[self.finder.vacancies(request)]
        if (best := known.best[host]) >= 0:
            way: Way = known.ways[self.finder.kind_of[host]][best]
            if shared_room(way, self.left.shared_free) > 0:
                return way
        return super().way_on(request, host)

    def _measure(self, vacancies: Vacancies, hosts: Ints) -> None:
        """Of the ways with the fewest soft misses on each host, find the one that adds least."""
        known, kinds, free = self._gradients[vacancies], self.finder.kind_of[hosts], self.left.free
        usage = np.zeros((len(hosts), known.usage.shape[1], free.shape[1]), dtype=np.int64)
        usage[:, :, : known.usage.shape[2]] = known.usage[kinds]
        after = free[hosts, None] - usage
        misses = np.where(((after >= 0) | (usage == 0)).all(axis=2), known.misses[kinds], PLENTY)
        fewest = misses.min(axis=1, initial=PLENTY)
        allowed = (misses == fewest[:, None]) & (misses < PLENTY)
        of_host = allowed.nonzero()[0]
        states = np.concatenate([free[hosts], after[allowed]])
        found = self._fragmentation.of(np.concatenate([hosts, hosts[of_host]]), states)
        growth = np.full(allowed.shape, np.inf)
        growth[allowed] = self._steps(found[len(hosts) :] - found[of_host])
        if growth.size:
            known.growth[hosts], known.best[hosts] = growth.min(axis=1), growth.argmin(axis=1)
        for host in hosts[fewest == PLENTY].tolist():  # The guest fits in a way that is not listed.
            unlisted = vacancies.way(self.left, host)
            assert unlisted
            states = np.array([free[host], free[host] - unlisted.vector(free.shape[1])])
            before, then = self._fragmentation.of(np.array([host, host]), states)
            known.growth[host], known.best[host] = self._steps(then - before), -1

    def _steps(self, growth: Floats) -> Floats:
        steps: Floats = np.ceil((growth - _ROUNDING / 2) / self._step)
        return steps
