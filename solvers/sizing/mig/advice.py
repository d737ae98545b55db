"""The MIG layouts that admit the most, with the fewest cards changed."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from instances.formats.result import Placement
from instances.mig_layouts import Changes, relaid
from instances.model.cloud import Cloud
from solvers.budget import Budget
from solvers.exact.cpsat.count_model import CountModel
from solvers.exact.cpsat.engine import QUICK, CpSatRun, Terms, total
from solvers.exact.cpsat.size import model_size
from solvers.exact.driver import in_own_units, verified
from solvers.exact.packing import Load, Packing, Rank
from solvers.exact.warm_start import as_packing, first_packing, greedy_packing, problem_of
from solvers.overheads import has_time, keeping_back
from solvers.sizing.admission import least_lost
from solvers.sizing.mig.cards import WHOLE, IdleCard, slot_problem, with_every_profile
from solvers.sizing.mig.change_bound import least_changes
from solvers.verify import check

_WHOLE_SIZE = 5_000  # Up to this model size, CP-SAT also chooses all the layouts at once.
_MOST_LEFT_OUT = 40  # One neighbourhood is offered at most this many kinds of waiting request.

Cards = Mapping[int, list[IdleCard]]
Chosen = dict[tuple[int, IdleCard], int]
"""For each card that changes, the position of its new layout."""


class BestAdmission(NamedTuple):
    """The most value found room for, with a bound and the verified packing."""

    value: Fraction
    bound: Fraction
    placements: tuple[Placement, ...]


@dataclass(frozen=True)
class LayoutAdvice:
    """The changes to make, and what is admitted before and after them."""

    today: BestAdmission
    advised: BestAdmission
    changes: Changes
    fewest_changes: int
    """No layouts admit as much with fewer changes than this."""


def best_layouts(
    cloud: Cloud, budget: Budget, starts: Iterable[Iterable[Placement]] = ()
) -> LayoutAdvice:
    """Search for layouts. The packing on today's is no worse than any of the `starts`."""
    asked = Fraction(sum(request.value for request in cloud.requests))
    if not has_time(budget, cloud, passes=3):
        nothing = BestAdmission(Fraction(0), asked, ())
        return LayoutAdvice(nothing, nothing, {}, 0)
    budget = keeping_back(budget, cloud, passes=2)
    every_profile, cards = with_every_profile(cloud)
    times = budget.timetable(today=13, bound=13, choose=10, whole=10, totals=1, trim=4)
    part = times["today"] if cards else budget
    packing, lost_today = least_lost(first_packing(cloud, part, starts), part)
    today = _admission(packing, lost_today, verified(packing)[0])
    if not cards or not packing.score().lost:
        return LayoutAdvice(today, today, {}, 0)
    unchanged = LayoutAdvice(today, today._replace(bound=asked), {}, 0)
    if not (budget.remaining and has_time(budget, cloud, passes=5)):
        return unchanged

    _report(budget, packing, 0, "bounding the layouts")
    part = times["bound"]
    relaxed, bound = least_lost(greedy_packing(slot_problem(every_profile, cards), part), part)
    if not has_time(budget, cloud, passes=3):
        return unchanged
    problem = problem_of(every_profile)
    search = _LayoutSearch(as_packing(problem, today.placements), cards, {}, lost_today, bound)
    _report(budget, search.packing, bound, "choosing layouts")
    search.improve(times["choose"])
    if relaxed.score().lost < search.lost and has_time(budget, cloud, passes=3):
        chosen = _nearest_layouts(relaxed, cards)
        valid = check(relaid(cloud, _changes(cloud, chosen)), relaxed.placements()).valid
        rounded = replace(search, packing=as_packing(problem, valid), chosen=chosen)
        search = min(search, rounded, key=_LayoutSearch.rank)
    _report(budget, search.packing, bound, "changing fewer cards")
    if budget.remaining and model_size(problem) <= _WHOLE_SIZE:
        search.solve_whole(times["whole"])
    if budget.remaining:
        by_totals = least_changes(problem, cards, search.lost, times["totals"])
        search.proven_changes = max(search.proven_changes, by_totals)
    search.improve(times["trim"].part(0.95))
    if not problem.timed:  # Undo the changes that the packing does not need.
        search.chosen = _nearest_layouts(search.packing, cards)

    changes, placed = _changes(cloud, search.chosen), tuple(search.packing.placements())
    if violations := check(relaid(cloud, changes), placed).violations:
        raise RuntimeError(f"the packing behind the layouts is invalid: {violations[0]}")
    advised = _admission(search.packing, search.bound, placed)
    if not changes:
        today = BestAdmission(advised.value, min(today.bound, advised.bound), placed)
    return LayoutAdvice(today, advised, changes, search.fewest_changes())


def _report(budget: Budget, packing: Packing, bound: int, step: str) -> None:
    now = _admission(packing, bound)
    budget.count("admitted", float(now.value), float(now.bound), step)


def _admission(packing: Packing, least: int, placed: tuple[Placement, ...] = ()) -> BestAdmission:
    amounts = packing.score().lost, least
    value, bound = (in_own_units(packing.problem, Rank.LOST, amount) for amount in amounts)
    return BestAdmission(value, bound, placed)


def _changes(cloud: Cloud, chosen: Chosen) -> Changes:
    changes: dict[str, dict[str, dict[str, int]]] = {}
    for (host, card), position in sorted(chosen.items(), key=lambda c: (c[0][0], c[0][1].name)):
        layout = {profile: n for profile, n in card.layouts[position].items() if profile != WHOLE}
        changes.setdefault(cloud.hosts[host].name, {})[card.name] = layout
    return changes


def _nearest_layouts(packing: Packing, cards: Cards) -> Chosen:
    """For each card, the first layout that serves the most of what the packing put there."""
    rows, chosen = packing.problem.compiler.registry.rows, {}
    for host in cards:
        used: Counter[int] = Counter()
        for (_, way), count in packing.loads.get(host, {}).items():
            used.update({row: amount * count for row, amount in way.usage})
        for card in cards[host]:
            served = [
                sum(min(n, used[rows.get(card.rows[profile], -1)]) for profile, n in layout.items())
                for layout in card.layouts
            ]
            if position := served.index(max(served)):
                chosen[host, card] = position
    return chosen


class _LayoutModel(CountModel):
    """The count model of some empty hosts, with a choice of layout for each idle card."""

    def __init__(
        self, rest: Packing, hosts: Sequence[int], counts: Mapping[int, int], cards: Cards
    ) -> None:
        super().__init__(rest, hosts, counts)
        self.picks = {
            (host, card): [self.model.new_bool_var("") for _ in card.layouts]
            for host in hosts
            for card in cards.get(host, ())
        }
        for picks in self.picks.values():
            self.model.add_exactly_one(picks)
        for host in hosts:
            self._limit_cards(host, cards.get(host, ()))
        self.changed = len(self.picks) - total((picks[0], 1) for picks in self.picks.values())

    def _limit_cards(self, host: int, cards: Iterable[IdleCard]) -> None:
        items, present = self.problem.items, self.guests[host]
        rows = self.problem.compiler.registry.rows
        for alive in self._live_sets(host, {i: (items[i].first, items[i].last) for i in present}):
            users: dict[int, Terms] = {}
            for way, times in (part for item in alive for part in present[item].parts):
                for number, amount in way.usage:
                    users.setdefault(number, []).append((times, amount))
            for card in cards:
                for profile, row in card.rows.items():
                    if terms := users.get(rows.get(row, -1)):
                        counts = (layout.get(profile, 0) for layout in card.layouts)
                        offered = total(zip(self.picks[host, card], counts, strict=True))
                        self.model.add(total(terms) <= offered)


@dataclass
class _LayoutSearch:
    """The best packing and layouts so far, and the steps that improve them."""

    packing: Packing
    cards: Cards
    chosen: Chosen
    lost_today: int
    """A bound on the value that is lost under today's layouts, as `bound` is under any."""
    bound: int
    proven_changes: int = 0

    @property
    def lost(self) -> int:
        return self.packing.score().lost

    def rank(self) -> tuple[int, int]:
        return self.lost, len(self.chosen)

    def fewest_changes(self) -> int:
        """A bound on the changes. A changed card adds at most a guest for each partition."""
        problem, gain = self.packing.problem, self.lost_today - self.lost
        if gain <= 0 or problem.timed:
            return max(self.proven_changes, int(gain > 0))
        kinds = {card for cards in self.cards.values() for card in cards}
        partitions = max(sum(layout.values()) for card in kinds for layout in card.layouts)
        most_gained = partitions * max(item.value for item in problem.items)
        return max(self.proven_changes, ceil(Fraction(gain, most_gained)))

    def improve(self, budget: Budget) -> None:
        """Repack a few hosts at a time, until several rounds over them all have gained nothing."""
        rng, stale = random.Random(budget.seed), 0
        everywhere = range(len(self.packing.problem.cost))
        while stale < 3:
            before, order = self.rank(), rng.sample(list(self.cards), len(self.cards))
            for start in range(0, len(order), 2 + stale):
                if not budget.remaining or self.rank() <= (self.bound, self.fewest_changes()):
                    return
                hosts = sorted({*order[start : start + 2 + stale], rng.choice(everywhere)})
                self._repack(hosts, rng, budget.part(most=0.3))
            stale = 0 if self.rank() < before else stale + 1

    def _repack(self, hosts: list[int], rng: random.Random, budget: Budget) -> None:
        packing, before = self.packing, self.rank()
        waiting = [item for item, left in enumerate(packing.left) if left]
        taken, chosen = packing.take(hosts), self.chosen
        items = {item for load in taken.values() for item, _ in load}
        items.update(rng.sample(waiting, min(len(waiting), _MOST_LEFT_OUT)))
        part = _LayoutModel(packing, hosts, {i: packing.left[i] for i in sorted(items)}, self.cards)
        part.hint(taken)
        weight = len(part.picks) + 1
        if packing.problem.total_value * weight >= 2**62:
            weight = 1
        part.model.minimize(part.objectives[Rank.LOST] * weight + part.changed)
        outcome = CpSatRun(part.model, budget, **QUICK)
        if outcome.found:
            loads = self._adopt(part, outcome)
            if self.rank() <= before:
                return
            packing.put(loads, -1)
        packing.put(taken)
        self.chosen = chosen

    def _adopt(self, model: _LayoutModel, outcome: CpSatRun) -> dict[int, Load]:
        loads = model.loads(outcome.solver)
        self.packing.put(loads)
        picked = {
            card: [outcome.solver.value(pick) for pick in picks].index(1)
            for card, picks in model.picks.items()
        }
        self.chosen = {card: n for card, n in (self.chosen | picked).items() if n}
        return loads

    def solve_whole(self, budget: Budget) -> None:
        """Solve the whole model for each objective in turn."""
        if self.lost > self.bound:
            self.bound = self._beat(0, self.bound, budget.part(0.6))
        if len(self.chosen) > (fewest := self.fewest_changes()):
            self.proven_changes = self._beat(1, fewest, budget)

    def _beat(self, rank: int, bound: int, budget: Budget) -> int:
        """Look for a better value (rank 0) or fewer changes (rank 1), and return the new bound."""
        empty, value = Packing(self.packing.problem), self.rank()[rank]
        hosts = range(len(empty.problem.cost))
        whole = _LayoutModel(empty, hosts, dict(enumerate(empty.left)), self.cards)
        objective = (whole.objectives[Rank.LOST], whole.changed)[rank]
        whole.model.add(whole.objectives[Rank.LOST] <= self.lost)
        whole.model.add_linear_constraint(objective, bound, value - 1)
        whole.model.minimize(objective)
        outcome = CpSatRun(whole.model, budget)
        if outcome.infeasible:
            return value
        if not outcome.found:
            return bound
        self.packing = empty
        self._adopt(whole, outcome)
        return max(bound, outcome.bound)
