"""Migrations, evacuations and resizes. The expected values follow from Nova's source."""

import pytest

import planner
from tests.planner.commands.explain.clouds import cloud, conf, fixes, host

SAME_HOST = "[DEFAULT]\nallow_resize_to_same_host = true\n"
MOVES = [{"migrate": True}, {"evacuate": True}, {"resize": "tiny"}]


def running(hosts, server=None, others=(), **more):
    app = {"name": "app", "id": "id-1", "flavor": "f", "host": "a"} | (server or {})
    return cloud(hosts, servers=[app, *others], **more)


def move(document, **options):
    return planner.explain(document, server="app", **options)


@pytest.mark.parametrize("how", MOVES)
def test_a_server_leaves_its_host_though_that_has_the_most_room(how):
    report = move(running([host("a", 64, 65536), host("b")]), **how)
    assert [p.host for p in report.placements] == ["b"]
    assert [(s.stage, s.left) for s in report.funnel[:2]] == [("placement", 2), ("source host", 1)]
    assert report.source == "a"


@pytest.mark.parametrize("how", MOVES)
def test_the_source_is_the_only_host(how):
    report = move(running([host("a")]), **how)
    assert (report.fits, report.stage) == (False, "source host")
    assert ("same_host" in fixes(report)) == ("resize" in how)


def test_the_setting_lets_only_a_resize_stay(tmp_path):
    document, policy = running([host("a")]), conf(tmp_path, SAME_HOST)
    assert [move(document, policy=policy, **how).fits for how in MOVES] == [False, False, True]


def test_a_cold_migration_stays_on_a_host_with_the_trait():
    document = running([host("a", traits=["COMPUTE_SAME_HOST_COLD_MIGRATE"])])
    assert [move(document, **how).fits for how in MOVES] == [True, False, False]


def test_a_resize_holds_both_flavors(tmp_path):
    policy = conf(tmp_path, SAME_HOST)
    assert move(running([host("a", 5)]), resize="tiny", policy=policy).fits
    report = move(running([host("a", 4)]), resize="tiny", policy=policy)
    assert (report.fits, report.stage) == (False, "placement")


@pytest.mark.parametrize("how", MOVES)
def test_a_server_keeps_its_zone_only_if_it_asked_for_one(how):
    hosts = [host("a"), host("b")]
    zones = [{"name": n, "hosts": [n], "metadata": {"availability_zone": n}} for n in "ab"]
    assert move(running(hosts, aggregates=zones), **how).fits
    report = move(running(hosts, {"availability_zone": "a"}, aggregates=zones), **how)
    assert report.fits is False
    assert "zone" not in fixes(report)


@pytest.mark.parametrize("how", MOVES)
def test_even_the_only_member_of_an_affinity_group_cannot_leave(how):
    groups = [{"name": "g", "policy": "affinity"}]
    report = move(running([host("a"), host("b")], {"group": "g"}, server_groups=groups), **how)
    assert report.stage == "ServerGroupAffinityFilter"
    assert "soft_policy" not in fixes(report)


def test_anti_affinity_bars_other_members_hosts_but_not_its_own(tmp_path):
    peer = {"name": "peer", "flavor": "tiny", "host": "b", "group": "g"}
    groups = [{"name": "g", "policy": "anti-affinity"}]
    document = running([host("a"), host("b")], {"group": "g"}, [peer], server_groups=groups)
    assert move(document, migrate=True).stage == "ServerGroupAntiAffinityFilter"
    report = move(document, resize="tiny", policy=conf(tmp_path, SAME_HOST))
    assert report.summary == "The resize of app to tiny lands on a."


def test_a_server_is_found_by_its_id_and_a_live_source_is_remarked_on():
    report = planner.explain(running([host("a"), host("b")]), server="id-1", evacuate=True)
    assert report.operation == "evacuation"
    assert any("a is up" in warning for warning in report.warnings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"server": "app"}, "give one of"),
        ({"server": "app", "migrate": True, "evacuate": True}, "give one of"),
        ({"migrate": True}, "needs --server"),
        ({"server": "app", "flavor": "f", "migrate": True}, "only one"),
        ({"server": "ap", "migrate": True}, "app"),
        ({"server": "app", "resize": "f"}, "present flavor"),
        ({"server": "app", "migrate": True, "policy": "first-fit"}, "Nova policy"),
    ],
)
def test_a_bad_question_is_refused(options, cause):
    with pytest.raises(planner.InputError, match=cause):
        planner.explain(running([host("a"), host("b")]), **options)


def test_only_an_evacuation_leaves_a_host_that_is_down():
    document = running([host("a", up=False), host("b")])
    assert move(document, evacuate=True).fits
    with pytest.raises(planner.InputError, match="down"):
        move(document, migrate=True)


@pytest.mark.parametrize("how", MOVES)
def test_a_server_asks_again_for_what_its_allocation_holds(how):
    source = host("a")
    source["inventories"]["CUSTOM_LICENCE"] = 1
    held = {"resources": {"VCPU": 4, "MEMORY_MB": 4096, "CUSTOM_LICENCE": 1}}
    assert move(running([source, host("b")], held), **how).fits is False
    assert move(running([source, source | {"name": "b"}], held), **how).fits


@pytest.mark.parametrize("how", [{"migrate": True}, {"evacuate": True}])
def test_the_obstacle_to_a_move_is_its_cause(how):
    tied = {"reason": "its disk is on a", "forbids": ["live", "cold", "restart"]}
    report = move(running([host("a"), host("b")], {"restrictions": [tied]}), **how)
    assert report.summary.endswith("It cannot go to b: its disk is on a.")
    assert report.causes[0].summary == "its disk is on a"
    assert report.main_cause.startswith("its disk is on a")
    assert "its disk" not in str(report.warnings)
