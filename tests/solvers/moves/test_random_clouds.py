"""Default plans keep their promises on random clouds. `make moves-checked` tries 300 of them."""

import os
from functools import cache

import pytest

import planner
from tests.solvers.moves.checker import faults
from tests.solvers.moves.random_clouds import random_cloud

SEEDS = range(int(os.environ.get("MOVES_SEEDS", 20)))


@cache
def planned(seed):
    document, options = random_cloud(seed)
    report = planner.moves(document, reclaim=True, time_limit=3, workers=1, **options)
    return document, report.to_dict(), options


@pytest.mark.parametrize("seed", SEEDS)
def test_the_checker_finds_no_fault(seed):
    document, plan, options = planned(seed)
    assert not faults(document, plan, **options)


def test_most_plans_switch_off_a_host_and_many_move_a_server():
    """A plan that does nothing keeps every promise, and so shows nothing."""
    plans = [planned(seed)[1] for seed in SEEDS]
    assert sum(bool(plan["emptied"]) for plan in plans) > len(plans) / 2
    assert sum(bool(plan["moves"]) for plan in plans) > len(plans) / 3
