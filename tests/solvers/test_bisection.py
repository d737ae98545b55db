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


def test_it_can_stay_below_an_undecided_number_until_that_has_more_time():
    trials = []

    def passes(number, trial):
        trials.append((number, trial.time_limit))
        return None if number > 2 and trial.time_limit < 2 else number <= 4

    assert largest(0, 7, passes, Budget(), seconds=1, past_undecided=False) == (4, 4)
    assert trials == [(4, 1), (2, 1), (3, 1), (5, 4), (3, 4), (4, 4)]
