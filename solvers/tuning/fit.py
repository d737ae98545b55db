"""Fits the weigher's weights by the cross-entropy method.

Each generation meets new draws of the arrivals, so that none of them is learnt by heart.
The first guess stands unless the fitted weights beat it beyond noise on fresh draws.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from instances.model.cloud import Cloud
from room_weigher.score import Weights
from solvers.budget import Budget
from solvers.greedy.nova.policy import NovaPolicy
from solvers.greedy.nova.room.compiled import as_arrays, ready_or_start_compiling
from solvers.model.fits import Floats
from solvers.tuning.episodes import Episodes
from solvers.tuning.vocabulary import Vocabulary
from solvers.tuning.workload import Workload

_POPULATION, _ELITE, _GENERATIONS = 32, 8, 28
_AVERAGED = 6  # The answer is the mean of this many last generations, which evens out their luck.
_PATIENCE = 10  # The search ends if this many generations have not beaten the first guess.
_DRAWS_TO_CONFIRM = 12
_PACKING = 0.3, 1  # The first guess is also tried with this much of best fit.
_LEARNING_RATE = 0.6
_LEAST_SPREAD = 0.15  # The search always looks this far, as a share of how far it first did.


@dataclass(frozen=True)
class FittedWeigher:
    """Nova with the weigher, and how much fitting went into it."""

    policy: NovaPolicy
    is_proposal: bool
    """Whether it reads the use of child providers, which stock Nova hands no weigher."""
    replays: int
    complete: bool
    """False if time ran out first. With no replays, the weights are only a first guess."""


class WeigherFitter:
    """Fits to the requests of a cloud, of which there must be some, and some hosts."""

    def __init__(self, cloud: Cloud, present: NovaPolicy) -> None:
        self._workload, self._present = Workload(cloud, present), present
        self._whole = Vocabulary(self._workload, providers=True)
        self.has_proposal = self._whole.settings({}).reads_providers
        """Whether guests ask for child providers, so that a weigher that sees them may gain."""

    @staticmethod
    def prepare() -> bool:
        """Whether a fit can start at once. If not, its code is compiled in the background."""
        return ready_or_start_compiling()

    def fit(self, budget: Budget, providers: bool = False) -> FittedWeigher:
        """Only with `providers` may it be a proposal. The same seed gives the same weights."""
        words = self._whole if providers else Vocabulary(self._workload, providers=False)
        rng, guesses = np.random.default_rng(budget.seed % 2**63), words.parameters()
        episodes = Episodes(self._workload, words.settings({}), self._whole.settings({}), rng)
        mean, spread = np.array([*guesses.values()]).T

        def named(vector: Floats) -> dict[str, float]:
            return dict(zip(guesses, vector.tolist(), strict=True))

        def weights(vector: Floats) -> Weights:
            return as_arrays(words.settings(named(vector)).weights)

        guess, least, means = mean, _LEAST_SPREAD * spread, list[Floats]()
        loads, best, gave_up = episodes.loads(weights(guess)), guess, False
        with ThreadPoolExecutor(budget.cores) as threads:

            def beats_the_guess(vector: Floats) -> bool:
                fresh = [episodes.draw(load) for load in loads for _ in range(_DRAWS_TO_CONFIRM)]
                old, new = (
                    np.array([*threads.map(partial(episodes.losses, weights(own)), fresh)])
                    for own in (guess, vector)
                )
                return _is_a_gain(old - new)

            for strength in _PACKING:
                other = np.array([*words.packing(strength).values()])
                if budget.remaining and beats_the_guess(other):
                    best = mean = guess = other
            searching = budget.part(0.9)
            while len(means) < _GENERATIONS and searching.remaining and not gave_up:
                budget.count("generations", len(means), _GENERATIONS, "fitting the weigher")
                steps = rng.standard_normal((_POPULATION // 2, len(mean)))
                population = mean + spread * np.vstack([steps, -steps])
                refused = partial(episodes.refused, [episodes.draw(load) for load in loads])
                losses = list(threads.map(refused, map(weights, population)))
                elite = population[np.argsort(losses, kind="stable")[:_ELITE]]
                spread = np.maximum(least, spread + _LEARNING_RATE * (elite.std(axis=0) - spread))
                means.append(mean := mean + _LEARNING_RATE * (elite.mean(axis=0) - mean))
                gave_up = len(means) == _PATIENCE and not beats_the_guess(mean)
            if means and not (gave_up or budget.stopped):
                found = np.mean(means[len(means) // 2 :][-_AVERAGED:], axis=0)
                best = found if beats_the_guess(found) else guess
        config = words.config(self._present.config, named(best))
        return FittedWeigher(
            self._present.with_nova_config(config),
            providers and self.has_proposal,
            len(means) * _POPULATION * len(loads),
            gave_up or len(means) == _GENERATIONS,
        )


def _is_a_gain(gains: Floats) -> bool:
    """By draw and measure. The first measure must gain beyond noise, and the second not lose."""
    trained, own = gains.T
    return bool(trained.mean() > 2 * trained.std(ddof=1) / len(trained) ** 0.5 and own.mean() >= 0)
