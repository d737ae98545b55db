"""Switching off hosts, against brute force over sequences of moves and against arithmetic."""

import json
import os
import random
from itertools import combinations

import numpy as np
import pytest

import planner
from instances.errors import InputError
from planner.questions import reclaim as question
from solvers import Budget, MoveLimits, Standing
from solvers.moves.assignment import Assignment
from solvers.moves.emptying import Emptier, Target
from solvers.moves.ordering import order_moves
from solvers.moves.outcome import as_plan
from solvers.moves.problem import MoveProblem
from solvers.moves.promises import Promises, Safeguards
from solvers.moves.reclaiming import reclaim
from solvers.moves.volumes import Volumes
from tests import fleets
from tests.benchmarks import balcon
from tests.solvers.moves.brute_force import POLICY, reachable, running_cloud
from tests.solvers.moves.test_making_room import cloud_of

MOST_MOVES = 3
SEEDS = range(int(os.environ.get("MOVES_SEEDS", 20)))


def by_allocations(cloud, **options):
    return planner.moves(cloud, reclaim=True, reserve="none", workers=1, **options)


def figures(outcome):
    return outcome.objectives["host_cost"].value, outcome.objectives["moves"].value


def cost_in_use(cloud):
    return sum(host.cost for host in cloud.hosts if cloud.servers_on(host.name))


def fatal_losses(cloud):
    cases = planner.failures(cloud, workers=1).cases
    return {host for case in cases if case.policy_homeless for host in case.hosts}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_plan_equals_brute_force(seed):
    cloud = running_cloud(seed)
    best = min((cost_in_use(end), len(moves)) for end, moves in reachable(cloud, MOST_MOVES))
    nothing = Promises(cloud, Standing(cloud, POLICY), Safeguards(False, None))
    found = reclaim(nothing, MoveLimits(max_moves=MOST_MOVES), Budget(60, 1))
    assert (found.status, figures(found)) == ("optimal", pytest.approx(best))


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_a_plan_with_the_spare_equals_brute_force(seed):
    """With guests of one size, a loss is survived just if the other hosts have as many places."""
    rng = random.Random(seed)
    document = cloud_of([[2] * rng.randint(0, 2) for _ in range(4)], memory=6)
    places = {}
    for host in document["hosts"]:
        places[host["name"]], host["cost"] = rng.randint(2, 4), rng.randint(1, 3)
        host["inventories"]["MEMORY_MB"] = places[host["name"]] << 11
    cloud, guests = planner.load(document), len(document["servers"])
    held = {host for host in places if sum(places.values()) - places[host] >= guests}
    best = min(
        (
            sum(cloud.host_named[host].cost for host in on),
            sum(server.placement.host not in on for server in cloud.servers),
        )
        for size in range(5)
        for on in combinations(places, size)
        if sum(map(places.get, on)) - max(map(places.get, held & {*on}), default=0) >= guests
    )
    report = by_allocations(cloud)
    assert (report.status, figures(report)) == ("optimal", best)


def test_the_spare_keeps_one_more_host_and_failures_confirms_it():
    document = cloud_of([[5], [5], [5], [5], []])
    bare, kept = (by_allocations(document, spare=n) for n in (0, 1))
    assert (figures(bare), figures(kept)) == ((2, 2), (3, 1))
    assert fatal_losses(bare.instance)
    assert not fatal_losses(kept.instance)


def test_an_empty_host_stays_on_as_the_spare_and_is_paid_for(tmp_path):
    """Each 6 needs a host of its own, also after a loss. Volume alone would allow for less."""
    document = cloud_of([[6], [6], [6], [], []])
    report = by_allocations(document)
    assert (report.status, figures(report), len(report.emptied)) == ("optimal", (4, 0), 1)
    (plan := tmp_path / "plan.json").write_text(json.dumps(report.to_dict()))
    assert not planner.verify(document, plan).violations


def test_a_loss_that_is_fatal_today_does_not_cost_the_others_their_spare():
    document = cloud_of([[15], [5], [5], [5], [5]], memory=15)
    for host in document["hosts"][1:]:
        host["inventories"]["MEMORY_MB"] = 10 << 10
    report = by_allocations(document)
    assert (figures(report), fatal_losses(report.instance)) == ((4, 1), {"a"})
    [pool] = report.to_dict()["pools"]
    assert (pool["before"]["worst_host_loss"], pool["after"]["worst_host_loss"]) == (1, 1)


def test_a_server_may_stay_where_it_could_not_be_placed():
    """All 14 GiB may stay on the overfull and disabled a, so the bound must not ask for more."""
    document = cloud_of([[7, 7], [5], [5]])
    document["hosts"][0]["enabled"] = False
    report = by_allocations(document, spare=0)
    assert (figures(report), report.objectives["host_cost"].bound) == ((2, 1), 2)


def test_the_curve_and_the_limits():
    document = cloud_of([[1], [1, 1], [1, 1, 1], [1, 1, 1, 1]])
    curve = by_allocations(document, spare=0).to_dict()["curve"]
    assert [(p["moves"], p["cost_freed"]) for p in curve] == [(0, 0), (1, 1), (3, 2), (6, 3)]
    for limit, expected in (
        ({"max_moves": 5}, (2, 3)),
        ({"max_fill": 0.5}, (2, 3)),
        ({"keep": "a0"}, (1, 9)),
    ):
        report = by_allocations(document, spare=0, **limit)
        assert (report.status, figures(report)) == ("optimal", expected)


def test_a_remedy_keeps_only_the_host_on_which_its_flavor_boots():
    """Four guests of 1 GiB fit one host, and one more stays on for a guest of all 10 GiB."""
    document = cloud_of([[1], [1], [1], [1]])
    document["flavors"].append({"name": "whole", "vcpus": 1, "ram": 10 << 10})
    report = planner.moves(document, reclaim=True)
    assert figures(report) == (2, 3)
    assert "whole" in report.pools[0].after.flavors_that_boot


def test_in_a_large_cloud_a_remedy_is_found_on_a_sample_and_not_called_fewest(monkeypatch):
    monkeypatch.setattr(question, "_MOST_HOSTS_FOR_A_REMEDY", 4)
    monkeypatch.setattr(question, "_HOSTS_SAMPLED", 3)
    document = cloud_of([[1, 1, 1]] * 5)
    document["flavors"] = [f for f in document["flavors"] if f["ram"] == 1 << 10]
    document["flavors"].append({"name": "whole", "vcpus": 1, "ram": 10 << 10})
    whole = {f.name: f for f in planner.cloud_report(document).pools[0].blocked}["whole"]
    assert (whole.remedy.status, len(whole.remedy.moves), whole.remedy.bound) == ("feasible", 3, 1)


@pytest.fixture(scope="module")
def roomy():
    """A cloud with too many servers for a search of every sequence, and its plan."""
    document = fleets.running(15, 5)
    cloud = planner.load(document | {"servers": document["servers"][::4]})
    return cloud, planner.moves(cloud, reclaim=True, time_limit=200, workers=1)


def test_the_plan_depends_on_neither_the_time_limit_nor_the_cores(roomy):
    cloud, first = roomy
    second = planner.moves(cloud, reclaim=True, time_limit=20_000, workers=2)
    assert first.plan.emptied
    assert (first.plan, first.curve) == (second.plan, second.curve)


def test_max_moves_gives_what_the_curve_shows(roomy):
    cloud, whole = roomy
    point = whole.curve[-2]
    short = planner.moves(cloud, reclaim=True, max_moves=point.moves, time_limit=600)
    assert 0 < len(short.plan.moves) <= point.moves
    assert short.curve[-1].cost_freed >= point.cost_freed


def test_the_flow_packs_lopsided_hosts_to_their_volume_in_an_order_that_works():
    """Fourteen hosts hold 100 CPUs and 100 GiB, which fit seven of 15 and 15 only if mixed."""
    vms = [{"cpu": 4, "mem": 1024}] * 20 + [{"cpu": 1, "mem": 4096}] * 20
    mapping = [n // 3 for n in range(20)] + [7 + n // 3 for n in range(20)]
    snapshot = {"hosts": [{"cpu": 15, "mem": 15360}] * 14, "vms": vms, "mapping": mapping}
    cloud = planner.load(balcon.as_instance(snapshot))
    today = Assignment(MoveProblem(cloud, POLICY, MoveLimits("memory")))
    none, budget = np.zeros(14, dtype=bool), Budget(60, 1)
    emptier = Emptier(today, Volumes(today), [np.arange(14)], seed=0)
    end, target = emptier.by_flow(Target(np.arange(14) < 7, none, none), budget)
    plan = as_plan(today.problem, order_moves(today, end, budget), np.flatnonzero(target.off))
    # The best keeps the seven hosts of large memory as they are, and moves twenty times 1 GiB.
    assert balcon.scored(snapshot, plan.to_dict()["moves"]) == (7, 20 << 10, 20 << 10, 20)


def test_the_spare_is_refused_where_it_means_nothing():
    for options in {"reclaim": True, "spare": 2}, {"empty": "a", "spare": 1}:
        with pytest.raises(InputError, match="spare"):
            planner.moves(cloud_of([[1], [1]]), **options)
