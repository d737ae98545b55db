import pytest

from solvers.exact.methods import Method
from tests.solvers.exact.differential import (
    BOUNDS,
    SEARCHES,
    assert_equals_brute_force,
    forced_bound,
    forced_search,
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


@pytest.mark.usefixtures("compiled_search")
@pytest.mark.parametrize("name", SEARCHES)
def test_each_search_alone_does_the_work_and_brackets_brute_force(name):
    assert sum(forced_search(seed, SEARCHES[name], 0.06) for seed in range(100)) >= 10


@pytest.mark.usefixtures("compiled_search")
def test_the_overload_search_keeps_every_rule_with_the_hosts_on_two_threads(monkeypatch):
    monkeypatch.setattr("solvers.exact.local_search.overload._LEAST_HOSTS_A_THREAD", 1)
    assert sum(forced_search(seed, {Method.OVERLOAD}, 0.06, 2) for seed in range(100, 200)) >= 10


@pytest.mark.parametrize("most_ways", [32, 0])
@pytest.mark.parametrize("method", BOUNDS)
def test_each_bound_alone_proves_something_and_never_too_much(method, most_ways, monkeypatch):
    monkeypatch.setattr("solvers.model.fits._MOST_WAYS", most_ways)
    assert sum(forced_bound(seed, method, 0.03) for seed in range(80)) >= 1


def test_windows_of_time_keep_every_rule(monkeypatch):
    monkeypatch.setattr("solvers.exact.local_search.neighbourhoods._GUESTS_A_HOST", 0.4)
    seeds = filter(is_timed, range(240))
    assert sum(forced_search(seed, {Method.NEIGHBOURHOODS}, 0.1) for seed in seeds) >= 10
