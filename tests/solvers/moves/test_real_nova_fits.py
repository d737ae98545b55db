"""The real Nova made room on random NUMA clouds. `make moves-parity` records that afresh."""

import pytest

import planner
from tests.solvers.moves import real_nova_fits as fits
from tests.solvers.moves.real_nova import recorded

RECORDED = {int(seed): case for seed, case in recorded("real_nova_fits.json").items()}


@pytest.mark.parametrize("seed", fits.SEEDS)
def test_nova_chose_the_cells_of_the_plan_and_then_booted_the_guests(seed, tmp_path):
    case = RECORDED[seed]
    plan, conf = case["plan"] | {"flavor": case["flavor"]}, fits.policy(seed, tmp_path)
    cloud = fits.instance(seed, case["servers"])
    assert [None, None] in case["before"]
    assert case["moved"] == [[move["to"], move["cells"]] for move in plan["moves"]]
    assert case["booted"] == [[new["host"], new["cells"]] for new in plan["placements"]]
    assert not planner.verify(cloud, plan, policy=conf).violations


def test_the_plans_include_two_guests_several_moves_and_guests_of_two_cells():
    cases = RECORDED.values()
    assert {len(case["booted"]) for case in cases} == {1, 2}
    assert any(len(case["moved"]) > 1 for case in cases)
    for kind in ("moved", "booted"):
        assert {len(cells) for case in cases for _, cells in case[kind]} == {1, 2}
