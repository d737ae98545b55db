"""The variables for like guests on one host."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from math import gcd

from ortools.sat.python import cp_model

from solvers.exact.cpsat.engine import Terms, total
from solvers.model.fits import Fit
from solvers.model.modes import Mode, Option, Way, WayRegistry

_Taken = list[list[tuple[Option, cp_model.IntVar]]]
"""For each choice of a mode, how often each option is taken."""


class Guests:
    """Up to `most` guests of one fit, on a host with `free` rows."""

    def __init__(self, model: cp_model.CpModel, fit: Fit, free: Sequence[int], most: int) -> None:
        self.most = most
        self.parts: list[tuple[Way, cp_model.IntVar]] = []
        """How often each way, or part of one, is taken."""
        self._model, self._free = model, free
        self._batches: list[tuple[cp_model.IntVar, _Taken]] = []
        if fit.complete:
            self.parts = [(way, n) for way in fit.ways if (n := self._times(way, most)) is not None]
            counts = [n for _, n in self.parts]
        else:
            for mode in fit.modes:
                self._add_mode(mode)
            counts = [n for n, _ in self._batches]
        if len(counts) == 1:
            [self.count] = counts
        else:
            self.count = model.new_int_var(0, most, "")
            model.add(cp_model.LinearExpr.sum(counts) == self.count)

    def _times(self, way: Way, most: int) -> cp_model.IntVar | None:
        for row, amount in way.usage:
            most = min(most, self._free[row] // amount)
        return self._model.new_int_var(0, most, "") if most else None

    def _add_mode(self, mode: Mode) -> None:
        if mode.countable:
            self._add_batch(mode, self.most)
            return
        one_by_one = [self._add_batch(mode, 1) for _ in range(self.most)]
        for earlier, later in pairwise(one_by_one):
            self._model.add(later <= earlier)

    def _add_batch(self, mode: Mode, most: int) -> cp_model.IntVar:
        model = self._model
        guests = model.new_int_var(0, most, "")
        taken: _Taken = []
        held: defaultdict[Hashable, Terms] = defaultdict(list)
        for picks, options in mode.choices:
            made = ((option, self._times(option.way, most * picks)) for option in options)
            taken.append([(option, n) for option, n in made if n is not None])
            model.add(total((n, 1) for _, n in taken[-1]) == picks * guests)
            for option, times in taken[-1]:
                self.parts.append((option.way, times))
                for site, amount in option.holds:
                    held[site].append((times, amount))
                if option.near:  # cells are chosen before devices, so `held` has them
                    near = total(
                        term for site in sorted(option.near, key=str) for term in held[site]
                    )
                    model.add(times <= picks * near)
        limits = dict(mode.site_limits)
        for site, terms in held.items():
            model.add(total(terms) <= limits.get(site, 1) * guests)
        self._batches.append((guests, taken))
        return guests

    def hint(self, ways: Mapping[Way, int]) -> None:
        self._model.add_hint(self.count, sum(ways.values()))
        if not self._batches and len(self.parts) > 1:
            for way, times in self.parts:
                self._model.add_hint(times, ways.get(way, 0))

    def ways(self, solver: cp_model.CpSolver, registry: WayRegistry) -> Counter[Way]:
        """The guests of a solution."""
        if not solver.value(self.count):
            return Counter()
        if not self._batches:
            return +Counter({way: solver.value(times) for way, times in self.parts})
        found: Counter[Way] = Counter()
        for guests, taken in self._batches:
            # The picks go to the guests round robin. A site's picks lie together and number no
            # more than the guests, so no guest gets a site twice.
            picks = [
                option.way
                for choice in taken
                for option, times in sorted(choice, key=lambda entry: str(entry[0].holds))
                for _ in range(solver.value(times))
            ]
            count = solver.value(guests)
            found.update(registry.join(picks[guest::count]) for guest in range(count))
        return found


def limit_rows(
    model: cp_model.CpModel,
    alive: Iterable[Guests],
    free: Sequence[int],
    in_use: cp_model.IntVar | int = 1,
) -> None:
    """Keep guests that are alive together within the host's rows."""
    terms: defaultdict[int, Terms] = defaultdict(list)
    for guests in alive:
        for way, times in guests.parts:
            for row, amount in way.usage:
                terms[row].append((times, amount))
    for row, usage in terms.items():
        # In units of the common divisor the capacity rounds down, which tightens the LP.
        unit = gcd(*(amount for _, amount in usage))
        model.add(total((times, n // unit) for times, n in usage) <= free[row] // unit * in_use)
