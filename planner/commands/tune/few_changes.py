"""The search of `--max-changes`: every single change, and then more on top of the best."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from planner.commands.tune.search import Tuner
from planner.commands.tune.space import Settings, Space
from solvers import Budget

_LISTED = 3  # Only this many single changes are judged, since they share the level of the test.
_VALUES_TO_ADD = 2  # On top of other changes, an option takes only the values that did best alone.


def shortlist(tuner: Tuner, space: Space, most: int, trials: int, budget: Budget) -> list[Settings]:
    """The best lists of up to `most` changes, and then the best single changes, in rank order.

    In training, each beats the present settings, and each longer one beats all shorter ones.
    """
    times = budget.timetable(singles=3, longer=2 if most > 1 else 0)
    singles = tuner.ranked(list(_singles(space))[:trials], times["singles"])
    of_option: dict[str, list[Settings]] = {}
    for settings in singles:
        [name] = space.changes(settings)
        of_option.setdefault(name, []).append(settings)
    first_safe, checking = tuner.checker.first_safe, budget.part(0.5)
    leaders = [safe for ranked in of_option.values() for safe in first_safe(ranked, 1, checking)]
    leaders.sort(key=singles.index)
    listed = tuner.better(leaders[: _LISTED + 1], space.present, budget)[:_LISTED]
    # Several multipliers may have to turn before anything is gained, so until then a tie goes on.
    best, rival = (listed or leaders)[:1], (*listed, space.present)[0]
    while best and len(changed := space.changes(best[0])) < most:
        longer = (
            {**best[0], name: settings[name]}
            for name, ranked in of_option.items()
            if name not in changed
            for settings in ranked[:_VALUES_TO_ADD]
        )
        tried = tuner.ranked(list(filter(space.allows, longer))[:trials], budget)
        if tuner.better(best := first_safe(tried, 1, budget), rival, budget):
            listed.insert(0, rival := best[0])
        elif listed:
            break
    return listed


def _singles(space: Space) -> Iterator[Settings]:
    """Options take turns, so that a search that is cut short has still tried each of them."""
    turns = (
        [{**space.present, name: value} for value in _far_apart(values, space.present[name])]
        for name, values in space.values.items()
    )
    return filter(space.allows, filter(None, chain.from_iterable(zip_longest(*turns))))


def _far_apart(values: Sequence[object], present: object) -> Iterator[object]:
    """The other values, each as many steps as can be from the present one and those before it."""
    taken = [values.index(present)]
    while len(taken) < len(values):
        taken.append(max(range(len(values)), key=lambda n: min(abs(n - t) for t in taken)))
        yield values[taken[-1]]
