"""The short cuts for the loss of a host, against a new scheduler and the whole verifier."""

import pytest

import planner
from instances.formats.result import Placement
from solvers import Budget, Standing
from solvers.sizing.admission import most_placed
from solvers.sizing.evacuation import after_losing
from solvers.sizing.host_loss import ORDERS
from solvers.verify import check
from tests import fleets
from tests.solvers.moves.brute_force import POLICY


def from_scratch(cloud, host, guests):
    left = after_losing(cloud, [host], guests)
    outcomes = map(POLICY.start(left).place, guests)
    valid = check(left, [outcome for outcome in outcomes if isinstance(outcome, Placement)]).valid
    return {guest.name for guest in guests} - {placement.request for placement in valid}


@pytest.mark.parametrize("seed", range(2))
def test_a_loss_strands_the_same_guests_as_a_whole_replay(seed):
    cloud = planner.load(fleets.running(20, seed))
    losses, counts = Standing(cloud, POLICY).losses, set()
    for host in cloud.host_index:
        for order in ORDERS[2:5]:
            expected = from_scratch(cloud, host, list(order(losses.evacuator.guests_of([host]))))
            assert set(losses.stranding(host, order).homeless) == expected
            counts.add(len(expected))
    assert {0, 1} < counts


def test_the_best_evacuation_on_some_hosts_is_as_good_as_on_all():
    cloud = planner.load(fleets.running(20, 3))
    evacuator = Standing(cloud, POLICY).evacuator()
    replays = {host: evacuator.replay([host]) for host in cloud.host_index}
    failing = [host for host, replay in replays.items() if replay.homeless][:4]
    assert failing
    for host in failing:
        best, most = most_placed(after_losing(cloud, [host]), (), Budget(60, 1))
        found, bound = evacuator.best([host], replays[host], Budget(60, 1))
        assert (len(found), bound) == (len(best), most)
