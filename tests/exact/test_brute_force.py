import pytest

from tests.exact.differential import (
    PATTERNS_ONLY,
    WITHOUT_WHOLE,
    assert_brackets_brute_force,
    assert_equals_brute_force,
    is_timed,
    weights_for,
)


@pytest.mark.parametrize("seed", range(400))
def test_solve_equals_brute_force(seed):
    assert_equals_brute_force(seed)


@pytest.mark.parametrize("seed", range(100))
def test_balance_equals_brute_force(seed):
    assert_equals_brute_force(seed, weights_for(seed))


@pytest.mark.parametrize("seed", range(200))
def test_choices_that_are_not_multiplied_out_give_the_same_optimum(seed, monkeypatch):
    monkeypatch.setattr("solvers.model.fits._MOST_WAYS", 0)
    assert_equals_brute_force(seed)


@pytest.mark.parametrize("methods", [PATTERNS_ONLY, WITHOUT_WHOLE])
@pytest.mark.parametrize("seed", range(100))
def test_the_large_scale_methods_bracket_brute_force(seed, methods):
    assert_brackets_brute_force(seed, methods, 0.1)


@pytest.mark.parametrize("seed", [seed for seed in range(240) if is_timed(seed)])
def test_windows_of_time_keep_every_rule(seed, monkeypatch):
    monkeypatch.setattr("solvers.exact.local_search.neighbourhoods._GUESTS_A_HOST", 0.4)
    assert_brackets_brute_force(seed, WITHOUT_WHOLE, 0.1)
