import pytest

from solvers.bisection import largest
from solvers.budget import Budget


@pytest.mark.parametrize("answer", range(12))
def test_it_finds_the_largest_number_that_passes(answer):
    assert largest(0, 11, lambda number, _: number <= answer, Budget()) == (answer, answer)


def test_an_undecided_trial_moves_neither_end():
    budget, trials = Budget(), []

    def passes(number, _):
        trials.append(number)
        if len(trials) == 40:
            budget.stop()
        return None if 40 < number <= 60 else number <= 40

    assert largest(0, 100, passes, budget) == (40, 60)
