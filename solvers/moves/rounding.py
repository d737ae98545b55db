"""Turns the flow of fractional guests into whole numbers of each unit type on each host."""

from math import gcd

import numpy as np
from ortools.sat.python import cp_model

from solvers.budget import Budget
from solvers.exact.cpsat.engine import QUICK, CpSatRun, Terms, total
from solvers.model.fits import Floats, Ints, Mask
from solvers.moves.flow import UNPLACED, Flow, FlowProgram
from solvers.moves.volumes import Volumes

_TOGETHER = 5  # This many hosts are solved in one model: the last ones, and each neighbourhood.
_LEEWAY = 3  # A host may have this many units of a type more or fewer than the flow gives it.
_WASTE = 0.02  # Wasting room costs as much as moving it, once this share of a host is to spare.
_LARGE_FIRST = 0.2  # Large units are worth more than their price, so that small ones are left.
_PRICE_STEPS = 1000  # Prices are rounded to this many parts of the lightest move.
_WORK_FOR_A_HOST, _WORK_TOGETHER = 0.005, 0.02  # These are in CP-SAT's deterministic seconds.
_PATIENCE = 40  # The search ends after this many neighbourhoods in a row without a gain.


class Rounding:
    """`counts` is by host and unit type. `left` is by type: the units that have no host yet."""

    def __init__(self, volumes: Volumes, program: FlowProgram, hosts: Mask, seed: int) -> None:
        self._volumes, self._program, self._hosts = volumes, program, np.flatnonzero(hosts)
        self._rng = np.random.default_rng(seed % 2**63)
        self.counts, self.left = np.zeros_like(volumes.today), program.total.copy()
        self._typical = np.maximum(volumes.room[hosts].mean(axis=0), 1)
        self._share: Floats = (volumes.use / self._typical).max(axis=1, initial=0)
        self._host_weight = float(self.left @ volumes.weight) / len(self._hosts)

    def dive(self, budget: Budget) -> bool:
        """Fix host after host, and solve the flow again so that the others absorb the error."""
        waiting = self._hosts.tolist()
        while len(waiting) > _TOGETHER:
            if not (flow := self._program.solve(budget)):
                return False
            # Hosts with many small guests can adapt best, so they come last.
            host = max(waiting, key=lambda host: flow.counts[host] @ self._share**2)
            self.counts[host] = self._round(host, flow, waiting, budget)
            self.left -= self.counts[host]
            self._program.fix(host, self.counts[host])
            waiting.remove(host)
        self._reassign(waiting, 3 * _WORK_TOGETHER, budget)
        return True

    def improve(self, budget: Budget) -> None:
        """Reassign a few hosts at a time, more often those that have lost much or have room."""
        volumes, hosts, idle = self._volumes, self._hosts, 0
        while budget.remaining and idle < _PATIENCE and len(hosts) > _TOGETHER:
            gone = np.maximum(volumes.today - self.counts, 0)[hosts] @ volumes.weight
            free = (volumes.room - self.counts @ volumes.use)[hosts] / self._typical
            odds = np.ones(len(hosts))
            for part in (gone, *np.maximum(free, 0).T):
                odds += part / max(part.mean(), 1e-9)
            chosen = self._rng.choice(hosts, _TOGETHER, replace=False, p=odds / odds.sum())
            gained = self._reassign(chosen.tolist(), _WORK_TOGETHER, budget)
            idle = 0 if gained else idle + 1

    def _round(self, host: int, flow: Flow, waiting: list[int], budget: Budget) -> Ints:
        """The host's best load at the flow's prices, near to what the flow gives it."""
        volumes, here = self._volumes, self._volumes.today[host]
        slack = (volumes.room[waiting].sum(axis=0) - self.left @ volumes.use) / self._typical
        waste = _WASTE / np.maximum(slack, _WASTE / 10) / self._typical
        extra = volumes.use @ waste + _LARGE_FIRST * self._share**2
        prices = flow.prices + self._host_weight * extra
        floor: Ints = np.minimum(np.floor(flow.counts[host] + 1e-6).astype(int), self.left)
        moving = np.maximum(flow.counts - volumes.today, 0)[waiting].sum(axis=0)
        most = np.minimum(floor + _LEEWAY, here + np.ceil(moving - 1e-6).astype(int))
        most = np.clip(most, floor, self.left) * volumes.eligible[:, host]
        model, scale = cp_model.CpModel(), _PRICE_STEPS / volumes.weight.min()
        counts, staying = self._load(model, host, np.maximum(floor - _LEEWAY, 0), most, floor)
        worth = total((n, int(prices[unit_type] * scale)) for unit_type, n in counts.items())
        model.maximize(worth + total((n, int(weight * scale)) for n, weight in staying))
        limits = {
            "max_deterministic_time": _WORK_FOR_A_HOST,
            "absolute_gap_limit": _PRICE_STEPS / 4,
        }
        if (run := CpSatRun(model, budget, **QUICK, **limits)).found:
            floor[list(counts)] = [run.solver.value(n) for n in counts.values()]
        return floor

    def _reassign(self, hosts: list[int], work: float, budget: Budget) -> bool:
        """Share out these hosts' units and the unplaced ones anew. True if that is a gain."""
        volumes, model, before = self._volumes, cp_model.CpModel(), self._loss(hosts)
        units, unit = self.left + self.counts[hosts].sum(axis=0), gcd(*volumes.weight.tolist())
        loads, gains = {}, Terms()
        for host in hosts:
            most = units * volumes.eligible[:, host]
            loads[host], staying = self._load(model, host, 0 * most, most, self.counts[host])
            gains += staying
        for unit_type in np.flatnonzero(units).tolist():
            left = model.new_int_var(0, int(units[unit_type]) if self.left.any() else 0, "")
            model.add_hint(left, int(self.left[unit_type]))
            model.add(
                sum(on[unit_type] for on in loads.values() if unit_type in on) + left
                == units[unit_type]
            )
            gains.append((left, -UNPLACED * int(volumes.weight[unit_type])))
        model.maximize(total((n, weight // unit) for n, weight in gains))
        if (run := CpSatRun(model, budget, **QUICK, max_deterministic_time=work)).found:
            old = self.counts.copy(), self.left
            for host, load in loads.items():
                self.counts[host, list(load)] = [run.solver.value(n) for n in load.values()]
            self.left = units - self.counts[hosts].sum(axis=0)
            if self._loss(hosts) > before:
                self.counts, self.left = old
        return self._loss(hosts) < before

    def _loss(self, hosts: list[int]) -> int:
        gone = np.maximum(self._volumes.today[hosts] - self.counts[hosts], 0).sum(axis=0)
        return int((gone + UNPLACED * self.left) @ self._volumes.weight)

    def _load(
        self, model: cp_model.CpModel, host: int, least: Ints, most: Ints, hint: Ints
    ) -> tuple[dict[int, cp_model.IntVar], Terms]:
        """The host's units by unit type, and how many of its own stay, each with its weight."""
        volumes, counts, staying = self._volumes, {}, Terms()
        for unit_type in np.flatnonzero(most).tolist():
            counts[unit_type] = model.new_int_var(int(least[unit_type]), int(most[unit_type]), "")
            model.add_hint(counts[unit_type], int(hint[unit_type]))
            if here := int(volumes.today[host, unit_type]):
                stay = model.new_int_var(0, here, "")
                model.add_hint(stay, min(here, int(hint[unit_type])))
                model.add(stay <= counts[unit_type])
                staying.append((stay, int(volumes.weight[unit_type])))
        for use, room in zip(volumes.use.T.tolist(), volumes.room[host].tolist(), strict=True):
            model.add(total((n, use[unit_type]) for unit_type, n in counts.items()) <= room)
        return counts, staying
