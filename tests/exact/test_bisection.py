import pytest

from solvers.bisection import largest
from solvers.search import Search


@pytest.mark.parametrize("answer", range(12))
def test_it_finds_the_largest_number_that_passes(answer):
    assert largest(0, 11, lambda number, _: number <= answer, Search()) == (answer, answer)


def test_an_undecided_trial_moves_neither_end():
    search, trials = Search(), []

    def passes(number, _):
        trials.append(number)
        if len(trials) == 40:
            search.stop()
        return None if 40 < number <= 60 else number <= 40

    assert largest(0, 100, passes, search) == (40, 60)
