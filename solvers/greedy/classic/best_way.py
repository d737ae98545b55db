"""The way with the fewest soft misses in which one guest fits one host as it is now."""

from collections import Counter
from collections.abc import Hashable, Sequence

from solvers.model.fits import Fit
from solvers.model.modes import Choice, Mode, Option, Way, WayRegistry

_MOST_STEPS = 400  # past these, starting CP-SAT is quicker than searching on


def _has_room(way: Way, free: Sequence[int], shared_free: Sequence[int]) -> bool:
    return all(amount <= free[row] for row, amount in way.usage) and all(
        amount <= shared_free[row] for row, amount in way.shared_usage
    )


def best_way(
    fit: Fit, free: list[int], shared_free: list[int], registry: WayRegistry
) -> Way | None:
    """The answer is exact, also where the fit lists only a sample of its ways."""
    best = next((way for way in fit.ways if _has_room(way, free, shared_free)), None)
    if fit.complete:
        return best
    for mode in fit.modes:
        if best and not best.misses:
            break
        search = _WaySearch(mode, free, shared_free, best.misses if best else None)
        try:
            search.run()
        except _TooLong:
            return _solved(fit, free, shared_free, registry)
        if search.best is not None:
            best = registry.join(search.best)
    return best


class _TooLong(Exception):
    """The depth-first search gives up, and CP-SAT takes over."""


class _WaySearch:
    """Depth-first branch and bound, which settles the usual case far sooner than CP-SAT starts."""

    def __init__(self, mode: Mode, free: list[int], shared: list[int], to_beat: int | None) -> None:
        self.best: list[Way] | None = None
        self._to_beat = to_beat
        self._free, self._shared = list(free), list(shared)
        self._limits = dict(mode.site_limits)
        self._held: Counter[Hashable] = Counter()
        self._taken: list[Way] = []
        self._steps = 0
        self._choices = [
            Choice(picks, tuple(option for option in options if self._room(option)))
            for picks, options in mode.choices
        ]

    def run(self) -> None:
        if all(sum(map(self._room, options)) >= picks for picks, options in self._choices):
            self._extend(0, 0, 0, 0)

    def _extend(self, index: int, start: int, made: int, misses: int) -> None:
        """Go on with choice `index`, which has `made` picks among its options before `start`."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _TooLong
        if index == len(self._choices):
            self.best, self._to_beat = list(self._taken), misses
            return
        picks, options = self._choices[index]
        if made == picks:
            self._extend(index + 1, 0, 0, misses)
            return
        for position, option in enumerate(options[start:], start):
            if option.near and not any(self._held[site] for site in option.near):
                continue
            for times in range(min(self._room(option), picks - made), 0, -1):
                missed = misses + option.way.misses * times
                if self._to_beat is None or missed < self._to_beat:
                    self._take(option, times)
                    self._taken += [option.way] * times
                    self._extend(index, position + 1, made + times, missed)
                    del self._taken[-times:]
                    self._take(option, -times)
                if self._to_beat is not None and misses >= self._to_beat:
                    return

    def _room(self, option: Option) -> int:
        bounds = [option.most]
        bounds += [self._free[row] // amount for row, amount in option.way.usage]
        bounds += [self._shared[row] // amount for row, amount in option.way.shared_usage]
        bounds += [(self._limits.get(site, 1) - self._held[site]) // n for site, n in option.holds]
        return max(min(bounds), 0)

    def _take(self, option: Option, times: int) -> None:
        for row, amount in option.way.usage:
            self._free[row] -= amount * times
        for row, amount in option.way.shared_usage:
            self._shared[row] -= amount * times
        for site, amount in option.holds:
            self._held[site] += amount * times


def _solved(fit: Fit, free: list[int], shared_free: list[int], registry: WayRegistry) -> Way | None:
    # Imported here because CP-SAT is slow to load and few replays need it.
    from ortools.sat.python import cp_model

    from solvers.exact.cpsat.engine import total
    from solvers.exact.cpsat.guests import Guests, limit_rows

    model, free = cp_model.CpModel(), [max(left, 0) for left in free]
    guest = Guests(model, fit, free, 1)
    limit_rows(model, [guest], free)
    model.add(guest.count == 1)
    for row, left in enumerate(shared_free):
        uses = ((n, dict(way.shared_usage).get(row, 0)) for way, n in guest.parts)
        model.add(total(uses) <= max(left, 0))
    model.minimize(total((n, way.misses) for way, n in guest.parts))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.catch_sigint_signal = False
    if solver.solve(model) == cp_model.INFEASIBLE:
        return None
    return registry.join(way for way, n in guest.parts for _ in range(solver.value(n)))
