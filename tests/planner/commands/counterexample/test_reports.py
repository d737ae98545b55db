"""What is blamed, by arithmetic; the command; and the real Nova on a saved counterexample.

`nova/` is what `planner counterexample` saved for `planner generate --hosts 200`, with the
oracle's recording of it.
"""

import json
from pathlib import Path

import pytest

import planner
from instances.export import as_instance
from instances.formats.json_file import read_json
from planner.commands.counterexample.turning_point import TurningPointSearch
from planner.questions.regret.proof import compare
from solvers.budget import Budget
from tests.nova.clouds import GPU, PINNED, build, cells, flavor, host
from tests.nova.compare import differences
from tests.planner.commands.counterexample.test_minimality import figures, one_fewer

RECORDED = Path(__file__).with_name("nova")
SIZES = [flavor("half", vcpus=8), flavor("whole", vcpus=16), flavor("unused")]


def spread_out():
    """Two halves go to two hosts, so the whole finds none."""
    return build([host("h", count=2)], SIZES, ["half", "half", "whole"])


def test_the_real_nova_loses_in_the_same_way():
    assert differences(RECORDED) == []
    conf, recorded = RECORDED / "nova.conf", read_json(RECORDED / "expected.json")
    report = planner.counterexample(RECORDED / "instance.json", conf, workers=1)
    loss = report.loss
    assert loss.instance.to_dict() == read_json(RECORDED / "instance.json")
    assert [r.request for r in loss.outcome.rejected] == [
        r["request"] for r in recorded["rejected"]
    ]
    assert len(recorded["placements"]) == loss.achieved < len(loss.better)
    assert planner.verify(loss.cloud, loss.to_dict()["better"], policy=conf).violations == ()


def test_two_hundred_hosts_shrink_to_a_minimal_few():
    report = planner.counterexample(planner.generate(200), time_limit=600, workers=1)
    document = report.loss.instance.to_dict()
    assert report.status == "minimal"
    assert len(document["hosts"]) <= 2
    assert len(document["requests"]) <= 8
    assert "auto" not in report.loss.nova_conf
    for smaller in one_fewer(document):
        achieved, best = figures(planner.load(smaller), "nova", "admitted")
        assert achieved == best


def test_the_weigher_with_the_largest_lead_is_blamed():
    turn = planner.counterexample(spread_out()).loss.turning_point
    assert (turn.request, turn.cause, turn.weigher) == ("r1", "weigher", "CPUWeigher")
    assert turn.weights["CPUWeigher"] == {"h-2": 1, "h-1": 8 / 16}
    assert turn.weights["RAMWeigher"] == {"h-2": 1, "h-1": 30720 / 32768}


def test_equal_weights_blame_the_tie_break():
    hosts = [host("a", traits=["CUSTOM_X"]), host("b")]
    picky = flavor("picky", {"trait:CUSTOM_X": "required"}, 16)
    turn = planner.counterexample(
        build(hosts, [*SIZES, picky], ["half", "picky"])
    ).loss.turning_point
    assert (turn.request, turn.cause, turn.weigher) == ("r0", "tie_break", None)


def test_the_wrong_cell_blames_no_weigher():
    flavors = [flavor("half", PINNED, 4), flavor("whole", PINNED, 8)]
    cloud = build([host("a", cells=cells())], flavors, ["half", "half", "whole"])
    turn = planner.counterexample(cloud).loss.turning_point
    assert (turn.request, turn.cause, turn.weigher) == ("r1", "cell_order", None)


def test_the_wrong_pool_is_blamed():
    pools = [{"name": "rare", **GPU}, {"name": "plain", **GPU, "product_id": "20b7"}]
    aliases = [{"name": "any", "vendor_id": "10de"}, {"name": "rare", **GPU}]
    flavors = [flavor(name, {"pci_passthrough:alias": f"{name}:1"}) for name in ("any", "rare")]
    cloud = build([host("a", pci=pools)], flavors, ["any", "rare"], pci_aliases=aliases)
    assert planner.counterexample(cloud).loss.turning_point.cause == "pool_choice"


def test_a_guest_that_leaves_frees_its_room_in_the_proof():
    """The optimum needs the room of the first guest, so it cannot be fixed as staying for good."""
    requests = [
        {"flavor": "half", "depart": 2, "value": 5},
        {"flavor": "half", "arrive": 1},
        {"flavor": "whole", "arrive": 3, "value": 2},
    ]
    cloud = build([host("h")], SIZES, requests)
    budget = Budget(workers=1)
    search = TurningPointSearch(
        compare(cloud, planner.find_policy("nova"), "admitted", budget), "admitted", budget
    )
    assert search.run().name == "r1"
    assert [placed.request for placed in search.better] == ["r0", "r2"]


def test_spreading_with_no_rejection_is_a_loss_of_host_cost():
    loss = planner.counterexample(build([host("h", count=9)], SIZES, ["half"] * 7)).loss
    assert (loss.objective, loss.achieved, loss.best) == ("host_cost", 2, 1)
    assert (len(loss.cloud.hosts), len(loss.cloud.requests)) == (2, 2)


def test_a_running_server_is_placed_as_booting_it_would():
    flavors = [flavor("half", PINNED, 4), flavor("whole", PINNED, 8)]
    servers = [{"name": "old", "flavor": "half", "host": "a", "cells": [1]}]
    cloud = build([host("a", cells=cells())], flavors, ["half", "whole"], servers=servers)
    report = planner.counterexample(cloud)
    assert [server.cells for server in report.loss.instance.servers] == [(0,)]
    assert any("moved" in warning for warning in report.warnings)


def test_running_out_of_time_claims_no_minimum():
    report = planner.counterexample(spread_out(), time_limit=1e-9)
    assert report.status in ("unfinished", "undecided")


def test_a_replay_that_is_cut_short_proves_nothing():
    """All three requests would have to be replayed to show the loss, or that there is none."""
    report = planner.counterexample(spread_out(), "first-fit", time_limit=1e-9)
    assert (report.status, report.loss) == ("undecided", None)
    assert any("stopped after 1 of 3 requests" in warning for warning in report.warnings)


@pytest.mark.parametrize("as_json", [False, True])
def test_the_command_saves_a_tidy_instance_and_its_conf(run, saved, as_json):
    done = run(
        "counterexample",
        saved(as_instance(spread_out()).to_dict()),
        "-o",
        "small.json",
        *["--json"] * as_json,
    )
    assert done.code == 0
    assert [entry["name"] for entry in read_json("small.json")["flavors"]] == ["half", "whole"]
    assert "pci_in_placement = false" in Path("small.nova.conf").read_text()
    assert len(planner.simulate("small.json", "small.nova.conf").rejected) == 1
    if as_json:
        assert json.loads(done.out)["loss"]["turning_point"]["weigher"] == "CPUWeigher"
    else:
        assert "CPUWeigher counts most" in " ".join(done.out.split())


def test_no_regret_saves_nothing(run, saved):
    instance = saved(as_instance(spread_out()).to_dict())
    done = run("counterexample", instance, "--policy", "first-fit", "-o", "small.json")
    assert (done.code, "has no regret" in done.out) == (0, True)
    assert not Path("small.json").exists()
