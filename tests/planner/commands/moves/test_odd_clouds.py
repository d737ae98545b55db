"""Clouds that are empty, overfull, in mid-migration, or known only in part."""

import json

import pytest

import planner
from tests.solvers.moves.test_making_room import cloud_of

QUESTIONS = [{"fit": "f10"}, {"empty": "a"}, {"waves": 1}, {"reclaim": True, "spare": 0}]


def lacking(document, bears_on, **scope):
    note = {"note": "Something is missing.", "fact": "something", "bears_on": bears_on} | scope
    return document | {"notes": [note["note"]], "note_scopes": [note]}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_cloud_with_no_servers_needs_no_move(question):
    report = planner.moves(cloud_of([[], []]), **question)
    assert (report.has_plan, report.moves) == (True, ())


def test_an_overfull_host_takes_nobody_and_can_be_left():
    document = cloud_of([[1], [6, 6], [9]])
    assert [move.target for move in planner.moves(document, empty="a").moves] == ["c"]
    assert len(planner.moves(cloud_of([[6, 6], [], []]), empty="a").moves) == 2
    assert planner.moves(cloud_of([[6, 6], []]), waves=1).objectives["stopped"].value == 1


def test_a_new_guest_may_have_a_servers_name():
    document = cloud_of([[4], [4]])
    document["servers"][0]["name"] = "f10-1"
    assert len(planner.moves(document, fit="f10", keep="b0").moves) == 1


@pytest.mark.parametrize(("pool_gb", "stopped"), [(20, 0), (19, 1)])
def test_a_moving_server_holds_a_shared_pool_twice(pool_gb, stopped):
    pool = {"name": "pool", "inventories": {"DISK_GB": pool_gb}, "hosts": ["a", "b"]}
    document = cloud_of([[1], []], shared_providers=[pool])
    document["flavors"][0]["disk"] = 10
    assert planner.moves(document, empty="a").status == ("impossible" if stopped else "optimal")
    report = planner.moves(document, waves=1)
    assert (report.status, report.objectives["stopped"].value) == ("optimal", stopped)


def test_a_migration_in_flight_is_not_overtaken():
    migration = {"id": "m", "server": "a0", "source": "a", "destination": "b"}
    document = cloud_of([[1], [], []], migrations=[migration])
    assert planner.moves(document, empty="b").status == "unknown"
    assert planner.moves(document, empty="c").status == "optimal"
    plan = {"moves": [{"server": "a0", "from": "a", "to": "c"}]}
    assert [v.rule for v in planner.verify(document, plan).violations] == ["migrating"]


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("figure", ["best", "bound"])
def test_no_plan_is_optimal_on_a_missing_fact(question, figure):
    document = cloud_of([[], [2], [3]])
    report = planner.moves(lacking(document, [figure]), **question)
    assert (report.status, report.has_plan) == ("unknown", True)
    assert all(entry.bound is None for entry in report.objectives.values()) == (figure == "bound")
    aside = lacking(document, [figure], needs=["cells"])
    assert planner.moves(aside, **question).status == planner.moves(document, **question).status


@pytest.mark.parametrize(
    ("figure", "status", "code"), [("best", "impossible", 1), ("bound", "unknown", 3)]
)
def test_only_missing_capacity_undoes_a_proof_that_there_is_no_plan(
    figure, status, code, run, saved
):
    done = run("moves", saved(lacking(cloud_of([[6], [6]]), [figure])), "--empty", "a", "--json")
    assert (done.code, json.loads(done.out)["status"]) == (code, status)


def test_an_answer_without_a_plan_is_not_called_valid():
    document = cloud_of([[6], [6]])
    with pytest.raises(planner.InputError, match="holds no plan"):
        planner.verify(document, planner.moves(document, empty="a"))


@pytest.mark.parametrize("question", [("--waves", 2), ("--fit", "f10")])
def test_a_cloud_with_no_hosts_gets_a_clear_answer(run, saved, question):
    ran = run("moves", saved(cloud_of([])), *question)
    assert (ran.code, ran.err) == (1, "")
    assert "It cannot be done: there are no hosts." in ran.out
