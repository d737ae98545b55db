"""Builds an upgrade wave by wave, draining hosts greedily onto those that are already upgraded."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from instances.mobility.platform import Platform
from instances.model.ha import fails_back
from instances.model.host import DEFAULT_ZONE
from solvers.budget import Budget
from solvers.model.fits import Mask
from solvers.model.modes import Way
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.ejection import EjectionSearch, place_by_best_fit
from solvers.moves.eviction_bound import EvictionBound
from solvers.moves.first_fit import FirstFitMover
from solvers.moves.ordering import order_moves
from solvers.moves.problem import NOWHERE, MoveProblem
from solvers.moves.wave_bounds import WaveBounds

_WORK_FOR_A_CHAIN = 0.3  # Ejection chains that succeed are short.
_SHARE_FOR_SEARCH = 0.3  # The rest is kept for direct moves, so that a plan is finished.
_WORK_FOR_SEARCH, _WORK_OF_A_MOVE, _WORK_OF_A_COPY = 8, 2e-4, 3e-7
_MANY_HOSTS = 300  # With more, a wave is first tried by first fit.
_FAILED_CHAINS = 2  # After this many in one wave, hosts join it only if their guests fit directly.


class WaveSteps(NamedTuple):
    """The hosts of a wave, the moves that come before it, and the movable guests left on them."""

    hosts: list[int]
    steps: list[Arrival]
    stopped: list[int]


@dataclass(frozen=True)
class _Drained:
    """A wave so far, and the assignment after its moves."""

    state: Assignment
    hosts: list[int]
    steps: list[Arrival]

    @property
    def left(self) -> list[int]:
        return self.state.on_any(self.hosts)


def by_zone(problem: MoveProblem, hosts: Iterable[int]) -> list[list[int]]:
    """The hosts of each zone, in their order. A wave stays within one."""
    zones = defaultdict[str, list[int]](list)
    for host in hosts:
        zones[problem.cloud.hosts[host].zone or DEFAULT_ZONE].append(host)
    return list(zones.values())


def fewest_waves(problem: MoveProblem, hosts: Iterable[int], size: int) -> int:
    return sum(ceil(len(zone) / size) for zone in by_zone(problem, hosts))


class Draining:
    """One attempt. Each `attempt` number takes the hosts in another order."""

    def __init__(
        self,
        today: Assignment,
        bounds: WaveBounds,
        evictions: EvictionBound,
        attempt: int,
        budget: Budget,
    ) -> None:
        self._state, self._problem, self._budget = today, today.problem, budget
        self._bounds, self._evictions, self._attempt = bounds, evictions, attempt
        self._searching = budget.part(_SHARE_FOR_SEARCH, _WORK_FOR_SEARCH)
        self._rng = np.random.default_rng([budget.seed % 2**31, attempt])
        self._waiting = [host for zone in by_zone(self._problem, self._order()) for host in zone]
        self._failing_back = [n for n, s in enumerate(self._problem.servers) if fails_back(s)]
        platforms = map(self._problem.mobility.platform, self._problem.cloud.hosts)
        numbers: dict[Platform, int] = {}
        self._platform = np.array([numbers.setdefault(each, len(numbers)) for each in platforms])
        self._upgraded: Mask = np.zeros(len(today.free), dtype=bool)
        most = self._problem.limits.max_moves
        self._moves_left = np.inf if most is None else most

    def waves(self, size: int, only_full: bool = False) -> list[WaveSteps] | None:
        """None if time runs out, or if a wave falls short and `only_full` ones are wanted."""
        waves: list[WaveSteps] = []
        if in_place := len(self._upgraded) > _MANY_HOSTS and not self._failing_back:
            self._state = self._state.copy()
        for zone in by_zone(self._problem, self._waiting):
            # Guests keep to their zone where they can, so that each zone keeps its free room.
            first_fit = FirstFitMover(self._problem) if in_place else None
            while zone:
                # The guests of the first wave move twice, so every other attempt makes it short.
                short = 0 if waves or self._attempt % 2 else len(zone) % size
                wanted = short or min(size, len(zone))
                wave = first_fit and self._by_first_fit(first_fit, zone, wanted)
                if not wave:
                    drained = self._wave(zone, wanted)
                    wave = WaveSteps(drained.hosts, drained.steps, drained.left)
                    self._state = drained.state
                if not wave.hosts or (only_full and len(wave.hosts) < wanted):
                    return None
                waves.append(wave)
                self._upgraded[wave.hosts] = True
                self._moves_left -= len(wave.steps)
                for host in wave.hosts:
                    zone.remove(host)
                    self._waiting.remove(host)
                if first_fit:
                    first_fit.open(wave.hosts)
        return waves

    def _by_first_fit(
        self, first_fit: FirstFitMover, zone: list[int], size: int
    ) -> WaveSteps | None:
        """A full wave that stops no guest, made in place. Otherwise nothing is changed."""
        state, problem, wave = self._state, self._problem, WaveSteps([], [], [])
        before: list[tuple[int, int, Way | None]] = []
        in_service = np.ones(len(self._upgraded), dtype=bool)
        later = in_service.copy()
        later[self._waiting[: 2 * size]] = False

        def undo(kept: int) -> None:
            while len(before) > kept:
                state.put(*before.pop())
            del wave.steps[kept:]

        for host in zone:
            if len(wave.hosts) == size or not self._budget.remaining:
                break
            guests, kept = state.on(host), len(before)
            guests.sort(key=lambda guest: -problem.packing.sizes[problem.shape(guest)])
            in_service[host] = False
            self._budget.spend(_WORK_OF_A_MOVE / 4 * len(guests))
            for unit in problem.units_of(guests):
                was = [(guest, host, state.way[guest]) for guest in unit]
                made = first_fit.place(state, unit) or self._place(
                    state, unit, (self._upgraded, later & in_service)
                )
                if not made:
                    undo(kept)
                    in_service[host] = True
                    break
                before += was
                wave.steps.extend(made)
            else:
                wave.hosts.append(host)
        if len(wave.hosts) == size and len(wave.steps) <= self._moves_left:
            return wave
        undo(0)
        return None

    def _order(self) -> list[int]:
        """Each kind of host is spread evenly over the upgrade, its emptiest hosts first."""
        problem, hosts = self._problem, len(self._state.free)
        noise = self._rng.uniform(1, 1 + min(self._attempt, 10) / 10, hosts)
        load = (np.bincount(problem.home, problem.weight, hosts) + 1) * noise
        position = np.zeros(hosts)
        for kind in problem.packing.kinds:
            ranks = load[kind.hosts].argsort().argsort()
            position[kind.hosts] = (ranks + self._rng.uniform()) / len(ranks)
        return [int(host) for host in position.argsort()]

    def _wave(self, zone: list[int], size: int) -> _Drained:
        """A host joins only if that stops no more guests than draining it alone would."""
        wave = start = self._after_failback()
        alone: dict[int, int] = {}
        chains_left, kind_of = _FAILED_CHAINS, self._problem.packing.kind_of
        for eject in (False, True):
            refused: Counter[int] = Counter()
            for host in zone:
                if len(wave.hosts) == size or not (self._budget.remaining and chains_left):
                    return wave
                if host in wave.hosts or refused[kind_of[host]] > (0 if eject else 2):
                    continue
                joined = self._drain(wave, host, size, eject or not wave.hosts)
                more = len(joined.left) - len(wave.left) if wave.hosts else 0
                if more > 0 and more > self._bounds.stopped_on(host, self._searching):
                    if host not in alone:
                        alone[host] = len(self._drain(start, host, size, eject=False).left)
                    if more > alone[host] or not eject:
                        refused[kind_of[host]] += 1
                        chains_left -= eject
                        continue
                wave = joined
        return wave

    def _after_failback(self) -> _Drained:
        """HA moves guests back to the nodes that they prefer, as soon as the last wave is over."""
        state, steps = self._state.copy(), list[Arrival]()
        for guest in self._failing_back:
            preferred = self._preferred([guest], self._problem.cloud.mask(None))
            if state.way[guest] and not preferred[state.host[guest]]:
                steps += place_by_best_fit(state, guest, preferred) or ()
        return _Drained(state, [], steps)

    def _preferred(self, unit: list[int], in_service: Mask) -> Mask:
        """Those of the hosts in service from which HA would not move the unit on."""
        problem = self._problem
        if unit[0] not in self._failing_back:
            return in_service
        drained = [problem.cloud.hosts[host].name for host in np.flatnonzero(~in_service)]
        routes = problem.mobility.while_draining(drained)
        return in_service & problem.cloud.mask(routes.targets(problem.servers[unit[0]], "move"))

    def _drain(self, wave: _Drained, host: int, size: int, eject: bool) -> _Drained:
        """The largest guests go first. If some are left, smallest first may leave fewer."""
        problem, hosts = self._problem, [*wave.hosts, host]
        in_service = ~np.isin(np.arange(len(self._upgraded)), hosts)
        later = in_service.copy()
        later[self._waiting[:size]] = False
        # A guest that must move again keeps more choice on a host that is like its own.
        like = later & (self._platform == self._platform[host])
        targets = self._upgraded, like, later, in_service
        units = problem.units_of(wave.state.on(host))
        units.sort(key=lambda unit: problem.packing.sizes[[*map(problem.shape, unit)]].mean())
        found = self._move(wave, hosts, units[::-1], targets)
        if not found.state.on(host):
            return found
        least = self._bounds.stopped_on(host, self._searching)
        for order, tiers in ((units[::-1], targets[-1:]), (units, targets)):
            if len(found.state.on(host)) > least:
                other = self._move(wave, hosts, order, tiers)
                found = min(found, other, key=lambda drained: len(drained.left))
        for unit in units if eject and self._searching.remaining else ():
            if found.state.host[unit[0]] == host and len(found.state.on(host)) > least:
                if not (better := self._eject_for(found, unit, in_service)):
                    break
                found = better
        return found

    def _move(
        self, wave: _Drained, hosts: list[int], units: list[list[int]], targets: Sequence[Mask]
    ) -> _Drained:
        state, steps = wave.state.copy(), wave.steps.copy()
        self._budget.spend(_WORK_OF_A_COPY * len(state.host))
        for unit in units:
            if len(steps) + len(unit) <= self._moves_left:
                steps += self._place(state, unit, targets) or ()
        return _Drained(state, hosts, steps)

    def _place(
        self, state: Assignment, unit: list[int], targets: Sequence[Mask]
    ) -> list[Arrival] | None:
        """The unit goes to the first of the sets of targets that has room, live if it can."""
        self._budget.spend(_WORK_OF_A_MOVE)
        live = self._problem.onward(unit[0], int(state.host[unit[0]]), live=True)
        tiers = targets if live.all() else (*(tier & live for tier in targets), *targets)
        preferred = self._preferred(unit, targets[-1]) if self._failing_back else True
        tries = (place_by_best_fit(state, unit[0], allowed & preferred) for allowed in tiers)
        return next(filter(None, tries), None)

    def _eject_for(self, wave: _Drained, unit: list[int], allowed: Mask) -> _Drained | None:
        end, budget = wave.state.copy(), self._searching.part(most=_WORK_FOR_A_CHAIN)
        for guest in unit:
            end.put(guest, NOWHERE, None)
        if not EjectionSearch(end, allowed, self._evictions, self._rng).place(unit, budget):
            return None
        steps = order_moves(wave.state, end, self._budget)
        if steps is None or len(wave.steps) + len(steps) > self._moves_left:
            return None
        if not all(self._preferred([step.guest], allowed)[step.host] for step in steps):
            return None
        state = wave.state.copy()
        for step in steps:
            state.put(*step)
        return _Drained(state, wave.hosts, wave.steps + steps)
