"""Why a request is left out: the furthest stage that it would reach alone, or `capacity`."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from instances.errors import suggestion
from instances.formats.result import Rejection
from instances.model.guests import OUT_OF_REACH, Request
from instances.model.likeness import fit_key
from solvers.budget import Budget
from solvers.model.fits import Fit, Ints, room, shared_room
from solvers.model.modes import Misfit, Mode, Way
from solvers.model.numa import NUMA_STAGE, PCI_STAGE
from solvers.model.problem import Problem
from solvers.model.rows import Limit, Row

_CAPACITY = "capacity", "it would fit alone, but not beside the requests that are admitted"
_UNKNOWN = "capacity", "no room was found, and time ran out before it was known if it fits alone"
_WORTHLESS = "capacity", "it would fit alone, but its value is 0"


class RejectionCauses:
    """Asks where one request fits if no other request is placed."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self._budget = budget
        self._fits_exactly = cache(self._ask_cp_sat)
        self._problem, self._compiler = problem, problem.compiler
        self._fits_alone: dict[int, bool] = {}

    def rejections(self, requests: Iterable[Request]) -> Iterator[Rejection]:
        causes: dict[Hashable, tuple[str, str]] = {}
        running = self._problem.running
        for request in requests:
            bound_by = request.group if request.group and running[request.group] else None
            key = self._compiler.guest_key(request), bound_by
            if key not in causes:
                causes[key] = _UNKNOWN
                with suppress(TimeoutError):
                    causes[key] = self._cause(request)
            worthless = causes[key] == _CAPACITY and not request.value
            yield Rejection(request.name, *_WORTHLESS if worthless else causes[key])

    def _cause(self, request: Request) -> tuple[str, str]:
        cloud, group = self._problem.cloud, request.group
        if request.zone and request.zone not in cloud.zones:
            hint = suggestion(request.zone, cloud.zones)
            return "prefilter", f"no host is in zone {request.zone!r}{hint}"
        shape = self._problem.shape_of(request)
        allowed = np.ones(len(self._problem.cost), dtype=bool)
        if shape not in self._fits_alone:
            self._fits_alone[shape] = self._fits_one_of(shape, allowed)
        if not self._fits_alone[shape]:
            return self._furthest_misfit(request)
        if group and not group.is_soft and (running := self._problem.running[group]):
            allowed[list(running) if group.must_be_together else group.full_hosts(running)] = False
            if not self._fits_one_of(shape, ~allowed if group.must_be_together else allowed):
                return group.refusal
        return _CAPACITY

    def _fits_one_of(self, shape: int, allowed: NDArray[np.bool_]) -> bool:
        free, fits = self._problem.free, self._problem.hosts_by_fit(shape)
        return any(self._fits_any(fit, free[hosts[allowed[hosts]]]) for fit, hosts in fits)

    def _fits_any(self, fit: Fit, free: Ints) -> bool:
        if any(self._has_shared_room(way) and room(way, free).any() for way in fit.ways):
            return True
        if fit.complete:
            return False
        return any(self._fits_exactly(fit, tuple(r)) for r in free[fit.most(free) > 0].tolist())

    def _has_shared_room(self, way: Way) -> bool:
        return shared_room(way, self._problem.shared_free) > 0

    def _ask_cp_sat(self, fit: Fit, free: Sequence[int]) -> bool:
        from ortools.sat.python import cp_model  # slow to load, and seldom needed

        from solvers.exact.cpsat.engine import QUICK, CpSatRun, total
        from solvers.exact.cpsat.guests import Guests, limit_rows

        if not self._budget.remaining:
            raise TimeoutError
        model = cp_model.CpModel()
        guest = Guests(model, fit, free, 1)
        limit_rows(model, [guest], free)
        model.add(guest.count == 1)
        for row, left in enumerate(self._problem.shared_free):
            uses = ((n, dict(way.shared_usage).get(row, 0)) for way, n in guest.parts)
            model.add(total(uses) <= left)
        outcome = CpSatRun(model, self._budget, **QUICK)
        if not outcome.finished:
            raise TimeoutError
        return outcome.found

    def _furthest_misfit(self, request: Request) -> tuple[str, str]:
        """Of the hosts that get furthest, the reason that most of them give."""
        problem = self._problem
        misfits: Counter[tuple[int, str, str]] = Counter()
        reach = self._problem.cloud.mask(request.only_hosts)
        for like in self._like_hosts:
            hosts = [host for host in like if reach[host]]
            if len(hosts) < len(like):
                misfits[0, "placement", OUT_OF_REACH] += len(like) - len(hosts)
            for depth, stage, reason, count in self._misfits(request, hosts) if hosts else ():
                misfits[depth, stage, reason] += count
        if not misfits:
            return "placement", "the cloud has no hosts"
        _, stage, reason = best = max(misfits, key=lambda found: (found[0], misfits[found]))
        return stage, f"{reason} (on {misfits[best]:,} of {len(problem.cost):,} hosts)"

    @cached_property
    def _like_hosts(self) -> list[list[int]]:
        alike: dict[Hashable, list[int]] = {}
        for index, host in enumerate(self._problem.cloud.hosts):
            alike.setdefault(fit_key(host, self._compiler.rules), []).append(index)
        return list(alike.values())

    def _misfits(self, request: Request, hosts: list[int]) -> Iterator[tuple[int, str, str, int]]:
        """For like hosts: how far the request gets, the stage, the reason, and on how many."""
        host, free = self._problem.cloud.hosts[hosts[0]], self._problem.free[hosts]
        with_devices = NUMA_STAGE if request.demand.topology else PCI_STAGE
        stages = ("placement", False, False), (NUMA_STAGE, True, False), (with_devices, True, True)
        depth = 0
        try:
            self._compiler.check_eligible(request, host)
            for stage, cells, devices in stages:
                depth += 1
                modes = self._compiler.modes(request.demand, host, cells, devices)
                fit = self._compiler.fit_of(modes)
                if not fit or not self._fits_any(fit, free):
                    limit = self._compiler.rules.guest_limit(host)
                    row, reason = self._shortage(modes[0], free)
                    crowded = limit and row and row.limit is Limit.GUESTS
                    yield depth, limit[0] if limit and crowded else stage, reason, len(free)
                    return
                free = free[fit.most(free) > 0]
        except Misfit as misfit:
            stage = with_devices if misfit.stage == PCI_STAGE else misfit.stage
            by_filter = not depth and stage not in ("prefilter", "placement")
            yield depth + by_filter, stage, misfit.reason, len(free)

    def _shortage(self, mode: Mode, free: Ints) -> tuple[Row | None, str]:
        registry, most = self._compiler.registry, free.max(axis=0)
        for picks, options in mode.choices:
            ways = [option.way for option in options]
            able = [room(way, free) * self._has_shared_room(way) for way in ways]
            if not (np.sum(able, axis=0) >= picks).any():
                way = ways[int(np.argmin(np.sum(able, axis=1)))]
                rows, shared = list(registry.rows), list(registry.shared_rows)
                lacks = [(most[row] / n, rows[row]) for row, n in way.usage]
                lacks += [
                    (self._problem.shared_free[r] / n, shared[r]) for r, n in way.shared_usage
                ]
                _, scarcest = min(lacks, key=lambda lack: lack[0])
                return scarcest, f"too little is free: {scarcest}"
        return None, "what it needs is free, but not in a combination that its rules allow"
