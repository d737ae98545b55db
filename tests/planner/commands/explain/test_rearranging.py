import json

import pytest

import planner
from tests.planner.commands.explain.clouds import ONE_GUEST_ON_EACH_HOST as SPREAD


def of_kind(kind, document, **question):
    report = planner.explain(document, **question)
    return next((fix for fix in report.fixes if fix.kind == kind), None)


def test_one_move_unblocks_and_comes_before_overcommitting_or_buying(run, saved):
    answer = json.loads(run("explain", saved(SPREAD), "--flavor", "big", "--json").out)
    assert [fix["kind"] for fix in answer["fixes"]] == ["moves", "ratio", "hosts"]
    fix = answer["fixes"][0]
    [move] = fix["moves"]
    assert move["from"] == fix["host"] != move["to"]
    assert "no fewer will do" in fix["summary"] and not fix["commands"]


@pytest.mark.parametrize(("count", "moves"), [(2, 2), (3, 3), (4, None)])
def test_each_whole_host_takes_a_move_until_none_is_left(count, moves):
    fix = of_kind("moves", SPREAD, flavor="big", count=count)
    assert (fix and len(fix.moves)) == moves


def test_servers_that_must_stay_apart_cannot_make_room():
    servers = [server | {"group": "apart"} for server in SPREAD["servers"]]
    groups = [{"name": "apart", "policy": "anti-affinity"}]
    document = SPREAD | {"servers": servers, "server_groups": groups}
    assert of_kind("moves", document, flavor="big") is None


def test_room_is_made_for_the_guest_as_it_is_asked_for():
    """The hosts have no disk, so only a volume boot fits, and only h-3 is in its zone."""
    zone = {"name": "z", "hosts": ["h-3"], "metadata": {"availability_zone": "z"}}
    flavors = [*SPREAD["flavors"], {"name": "disk", "vcpus": 32, "ram": 1024, "disk": 10}]
    document = SPREAD | {"aggregates": [zone], "flavors": flavors}
    fix = of_kind("moves", document, flavor="disk", zone="z", boot_from_volume=True)
    assert ([move.server for move in fix.moves], fix.host) == (["c"], "h-3")


def test_a_server_that_is_resized_stays_while_another_makes_room():
    fix = of_kind("moves", SPREAD, server="a", resize="big")
    assert "a" not in [move.server for move in fix.moves]
    assert fix.host != "h-1"


def test_earlier_requests_keep_their_place():
    requests = [{"name": "first", "flavor": "s"}, {"name": "second", "flavor": "big"}]
    fix = of_kind("moves", SPREAD | {"requests": requests}, request="second", policy="nova-pack")
    assert len(fix.moves) == 1 and "fewer may do" in fix.summary


def test_layouts_are_offered_where_a_profile_has_run_out():
    """Each of the two cards has one 3g.40gb, and could have two."""
    fix = of_kind("layouts", "example:edge-site", flavor="infer.large", count=3)
    assert (fix.placed, fix.wanted) == (3, 3)
    assert "1 idle card" in fix.summary and "2 x 3g.40gb" in fix.summary
