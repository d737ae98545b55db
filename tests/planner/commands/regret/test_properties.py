import pytest

from instances.formats.fields import plain
from instances.formats.result import Interval
from planner.policies.lookup import find_policy
from planner.questions.regret.measure import measure_regret
from planner.questions.replay import arrivals, simulate
from solvers.budget import Budget
from solvers.exact.subproblems import requiring
from solvers.verify import check
from tests.brute_force import brute_force
from tests.tiny import tiny_cloud

POLICIES = ["nova", "nova-default", "nova-pack", "proxmox-static", "best-fit", "random"]


def report_for(seed):
    cloud = tiny_cloud(seed)
    return cloud, measure_regret(cloud, [find_policy(name) for name in POLICIES], Budget(60, 1))


def in_rank_order(admitted, soft_misses, host_cost):
    return -admitted, soft_misses, host_cost


@pytest.mark.parametrize("seed", range(120))
def test_no_valid_outcome_beats_the_bounds_and_no_regret_is_negative(seed):
    cloud, report = report_for(seed)
    for entry in report.policies:
        achieved = [objective.value for objective in entry.outcome.objectives.values()]
        bounds = [objective.bound for objective in entry.optimum.objectives.values()]
        assert in_rank_order(*achieved) >= in_rank_order(*bounds)
        if entry.outcome.doubt or entry.optimum.doubt:
            assert all(0 == regret.low <= regret.high for regret in entry.regret.values())
            assert entry.regret["admitted"].high == bounds[0]
        else:
            assert all(0 <= regret.low == regret.high for regret in entry.regret.values())
            assert entry.regret["admitted"].low == pytest.approx(bounds[0] - achieved[0])
        assert entry.outcome.violations == check(cloud, entry.outcome.placements).violations


@pytest.mark.parametrize("seed", range(40))
def test_the_longest_prefix_and_the_regret_on_misses_equal_brute_force(seed):
    cloud, report = report_for(seed)
    order = arrivals(cloud)
    longest = max(
        n for n in range(len(order) + 1) if brute_force(requiring(cloud, order[:n]))[0] == n
    )
    for entry in report.policies:
        assert entry.placed_prefix <= longest
        assert entry.longest_prefix == Interval(longest, longest)
        names = {placement.request for placement in entry.outcome.valid_placements}
        _, misses, cost = brute_force(requiring(cloud, (r for r in order if r.name in names)))
        achieved = entry.outcome.objectives
        assert entry.regret["soft_misses"].low == achieved["soft_misses"].value - misses
        if achieved["soft_misses"].value == misses:
            saving = achieved["host_cost"].value - plain(cost)
            assert entry.regret["host_cost"].low == pytest.approx(saving)


def test_some_outcomes_break_the_rules_and_those_guests_do_not_count():
    outcomes = [simulate(tiny_cloud(seed), find_policy("nova-default")) for seed in range(120)]
    broken = [(seed, outcome) for seed, outcome in enumerate(outcomes) if outcome.violations]
    assert broken
    for seed, outcome in broken:
        named = tiny_cloud(seed).request_named
        values = [named[placement.request].value for placement in outcome.valid_placements]
        assert len(values) < len(outcome.placements)
        assert outcome.objectives["admitted"].value == plain(sum(values))
