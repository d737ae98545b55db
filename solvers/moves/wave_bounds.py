"""Bounds on an upgrade in waves, from a model that pools the room of hosts that are alike."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from ortools.sat.python import cp_model

from solvers.budget import Budget
from solvers.exact.cpsat.engine import QUICK, CpSatRun, Terms, total
from solvers.model.fits import Fit, Ints
from solvers.moves.assignment import Assignment

_MOST_CLASSES = 60  # Past this, hosts of one kind form one class, with the room of the roomiest.
_MOST_GROUPS = 100  # This many anti-affinity groups, the largest, are modelled.
_WORK_FOR_A_MODEL, _WORK_OF_A_VARIABLE = 2, 5e-5

Usage = tuple[tuple[int, int], ...]
Count = cp_model.LinearExpr | int


@dataclass
class _HostClass:
    """Hosts of one kind, and the servers that run on them today."""

    hosts: list[int]
    room: Ints
    """By row, the most that the movable servers can hold of one of these hosts."""
    residents: Counter[tuple[Hashable, Usage]] = field(default_factory=Counter)
    least_stopped: int | None = None


class WaveBounds:
    """Each bound holds for any assignment during a wave, whichever moves lead to it.

    Stopped guests are counted without the servers that stay, which every plan stops.
    """

    def __init__(self, today: Assignment) -> None:
        self._today, problem = today, today.problem
        # A host that is overfull today may stay as full.
        room = np.maximum(problem.room, problem.room - today.free)
        kinds = problem.packing.kind_of.tolist()
        keys: Sequence[Hashable] = list(zip(kinds, map(tuple, room.tolist()), strict=True))
        members: defaultdict[Hashable, list[int]] = defaultdict(list)
        for host, key in enumerate(keys if len(set(keys)) <= _MOST_CLASSES else kinds):
            members[key].append(host)
        self._classes = [_HostClass(hosts, room[hosts].max(axis=0)) for hosts in members.values()]
        self._class_of = {host: each for each in self._classes for host in each.hosts}
        self._alike: defaultdict[Hashable, list[int]] = defaultdict(list)
        apart = Counter(g.group for g in problem.guests if g.group and g.group.must_be_apart)
        self._groups = {group for group, _ in apart.most_common(_MOST_GROUPS)}
        usages: dict[int, Usage] = {}
        for guest, (held, home) in enumerate(
            zip(problem.at_home, problem.home.tolist(), strict=True)
        ):
            group = problem.guests[guest].group
            key = problem.shape(guest), group if group in self._groups else None
            self._alike[key].append(guest)
            if id(held) not in usages:
                usages[id(held)] = tuple((row, n) for row, n in enumerate(held.rows.tolist()) if n)
            self._class_of[home].residents[key, usages[id(held)]] += 1

    @property
    def stopped(self) -> int:
        """The sum of `stopped_on` over the hosts, as far as it has been asked."""
        return sum((each.least_stopped or 0) * len(each.hosts) for each in self._classes)

    def stopped_on(self, host: int, budget: Budget) -> int:
        """The fewest guests that are left on this host while all others are in service."""
        own = self._class_of[host]
        if own.least_stopped is None and budget.remaining:
            model = cp_model.CpModel()
            model.minimize(self._add(model, 1, [int(each is own) for each in self._classes]))
            if (bound := self._solve(model, budget)) is not None:
                own.least_stopped = bound
            elif budget.remaining > _WORK_FOR_A_MODEL:  # More work would not be given to it.
                own.least_stopped = 0
        return own.least_stopped or 0

    def waves(self, stopped: int, most: int, budget: Budget) -> int:
        """The fewest waves, up to `most`, that stop no more. The model is the sum of all waves."""
        model = cp_model.CpModel()
        waves = model.new_int_var(1, most, "")
        model.add(self._add(model, waves, [len(each.hosts) for each in self._classes]) <= stopped)
        model.minimize(waves)
        return max(1, self._solve(model, budget) or 0)

    def hosts_at_once(self, stopped: int, budget: Budget) -> int:
        """The most hosts in one wave of a plan that stops no more."""
        model, hosts = cp_model.CpModel(), len(self._class_of)
        drained = [model.new_int_var(0, len(each.hosts), "") for each in self._classes]
        forced = total(zip(drained, (c.least_stopped or 0 for c in self._classes), strict=True))
        model.add(self._add(model, 1, drained) + self.stopped - forced <= stopped)
        model.maximize(sum(drained))
        bound = self._solve(model, budget)
        return hosts if bound is None else min(hosts, bound)

    def _solve(self, model: cp_model.CpModel, budget: Budget) -> int | None:
        if not budget.remaining:
            return None
        run = CpSatRun(model, budget.part(0.5, _WORK_FOR_A_MODEL), **QUICK)
        budget.spend(_WORK_OF_A_VARIABLE * len(model.proto.variables))
        return run.bound if run.found else None

    def _add(self, model: cp_model.CpModel, waves: Count, drained: Sequence[Count]) -> Count:
        """The sum of this many assignments, with this many hosts of each class drained in all.

        Returns the guests that are left on drained hosts.
        """
        most = 1 if isinstance(waves, int) else len(self._class_of)
        placed: defaultdict[Hashable, list[Count]] = defaultdict(list)
        stopped = []
        for each, count in zip(self._classes, drained, strict=True):
            self._add_hosts(model, each, waves * len(each.hosts) - count, most, placed)
            if not isinstance(count, int) or count:
                stopped.append(self._add_hosts(model, each, count, most, placed))
                model.add(stopped[-1] >= (each.least_stopped or 0) * count)
        for key, guests in self._alike.items():
            model.add(sum(placed[key]) == len(guests) * waves)
        return cp_model.LinearExpr.sum(stopped)

    def _add_hosts(
        self,
        model: cp_model.CpModel,
        each: _HostClass,
        hosts: Count,
        most_waves: int,
        placed: defaultdict[Hashable, list[Count]],
    ) -> cp_model.LinearExpr:
        """Pools the room of this many hosts of a class. Returns the guests on them."""
        problem, rows, everyone = self._today.problem, defaultdict[int, Terms](list), []
        fits = problem.packing.kinds[problem.packing.kind_of[each.hosts[0]]].fits
        residents: defaultdict[Hashable, dict[Usage, int]] = defaultdict(dict)
        for (key, usage), count in each.residents.items():
            residents[key][usage] = count
        for key, guests in self._alike.items():
            fit = fits.get(problem.shape(guests[0]))
            ways = _least_usages(fit) if fit else []
            # A server may run where, or as, it could not arrive.
            apart = {
                usage: count
                for usage, count in residents[key].items()
                if not (fit and fit.complete and any(_covers(usage, way) for way in ways))
            }
            limits = [(way, len(guests)) for way in ways] + list(apart.items())
            counts = [model.new_int_var(0, n * most_waves, "") for _, n in limits]
            for (usage, _), variable in zip(limits, counts, strict=True):
                for row, amount in usage:
                    rows[row].append((variable, amount))
            if fit and ways:
                per_host = min(len(guests), int(fit.most(each.room[None])[0]))
                model.add(sum(counts[: len(ways)]) <= per_host * hosts)
            if counts and (group := problem.guests[guests[0]].group) and group in self._groups:
                crowd = max(self._today.members[group].values())
                model.add(sum(counts) <= max(group.max_per_host, crowd) * hosts)
            elif apart:
                model.add(sum(counts) <= len(guests) * hosts)
            placed[key] += counts
            everyone += counts
        for row, terms in rows.items():
            model.add(total(terms) <= int(each.room[row]) * hosts)
        return cp_model.LinearExpr.sum(everyone)


def least_weight(today: Assignment, stopped: int, first_wave: int) -> int:
    """Every guest moves or is stopped, and those of the first wave's hosts do so twice."""
    problem = today.problem
    spared = int(np.sort(problem.weight)[::-1][:stopped].sum())
    by_host = np.bincount(problem.home, problem.weight, len(today.free))
    twice = int(np.sort(by_host)[:first_wave].sum())
    return int(problem.weight.sum()) - spared + max(0, twice - spared)


def _covers(usage: Usage, way: Usage) -> bool:
    held = dict(usage)
    return all(held.get(row, 0) >= amount for row, amount in way)


def _least_usages(fit: Fit) -> list[Usage]:
    """Each way, or where they are only a sample, what every way of a mode takes at least."""
    if fit.complete:
        return [tuple(way.usage) for way in fit.ways]
    found = []
    for mode in fit.modes:
        least: Counter[int] = Counter()
        for picks, options in mode.choices:
            for row, amount in _common(dict(option.way.usage) for option in options).items():
                least[row] += picks * amount
        found.append(tuple(least.items()))
    return found


def _common(usages: Iterable[dict[int, int]]) -> dict[int, int]:
    first, *others = usages
    return {row: min([n, *(other.get(row, 0) for other in others)]) for row, n in first.items()}
