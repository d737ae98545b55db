"""Dated plans that cannot cover every need, and the rules that they must not overlook."""

import json

import pytest
from typer.testing import CliRunner

import planner
from planner.cli import app
from tests.planner.commands.buy.test_schedule import dated, kind, running, zoned

ON_SALE = [kind("t", 8, 5)]


def lacks(quote):
    return [(lack.month, lack.cause, lack.flavor) for lack in quote.shortfalls]


def words(report):
    return " ".join(planner.render(report).split())


def cluster(**more):
    document = running({name: (8, [1]) for name in "abc"}, **more)
    document["servers"][0]["id"] = "vm:100"
    return document


def test_a_flavor_that_nothing_on_sale_takes_is_left_out_and_the_rest_is_planned():
    """The host has 4 CPUs free. Six more guests of 2 need those and two new hosts of 4."""
    document, options = running({"a": (16, [8, 2, 2])}), {"months": 2, "reserve": "none"}
    report = planner.buy(document, [kind("t", 4, 5)], growth=100, **options)
    for quote in report.scheduler, report.best:
        assert (quote.status, dated(quote)) == ("partial", [(2, 2, "t", 2, None)])
        assert (lacks(quote), quote.shortfalls[0].left_out) == ([(1, "boot", "c8")], 3)
    assert "no room for a new c8: no type on sale suits it: 8 VCPU exceeds" in words(report)


def test_guests_wait_for_hosts_that_cannot_arrive_in_time():
    """A full host's one guest becomes 2, 4 and 8, and each needs a host."""
    types, options = [kind("t", 8, 5, lead_months=2)], {"months": 3, "reserve": "none"}
    quote = planner.buy(running({"a": (8, [8])}), types, growth=100, **options).scheduler
    assert (quote.status, dated(quote)) == ("partial", [(2, 0, "t", 3, None), (3, 1, "t", 4, None)])
    assert (lacks(quote), quote.shortfalls[0].delayed) == ([(1, "boot", "c8")], 1)


def test_zones_that_share_a_limit_get_a_plan_that_names_the_reserve():
    """Each zone goes from 8 to 12 of 10 CPUs and wants a host, but one holds all the guests."""
    report = planner.buy(zoned(), [kind("t", 10, 5, limit=1)], growth=50, months=1)
    quote = report.scheduler
    assert (quote.status, quote.price, lacks(quote)) == ("partial", 5, [(1, "reserve", None)])
    assert "has less than its reserve" in words(report).split("In all")[0]


def test_growth_that_asks_for_no_zone_is_shared_among_the_zones():
    quote = planner.buy(zoned(), [kind("t", 10, 5)], growth=50, months=1).scheduler
    assert dated(quote) == [(1, 1, "t", 1, "a"), (1, 1, "t", 1, "b")]


@pytest.mark.parametrize(("qdevice", "price"), [(False, 5), (True, 0)])
def test_a_cluster_keeps_a_quorum_after_a_loss(qdevice, price):
    report = planner.buy(cluster(qdevice=qdevice), ON_SALE, retire="c@2", survive_failure=True)
    assert (report.best.status, report.best.price) == ("optimal", price)


def test_a_quorum_that_no_node_arrives_in_time_for_is_a_shortfall():
    types = [kind("t", 8, 5, lead_months=4)]
    quote = planner.buy(cluster(), types, retire="c@2", survive_failure=True).scheduler
    assert (dated(quote), lacks(quote)) == ([(4, 0, "t", 1, None)], [(2, "quorum", None)])


def test_a_stopped_guest_that_cannot_leave_is_named():
    stopped = {"name": "template", "host": "c", "restrictions": [{"reason": "its disk is local"}]}
    report = planner.buy(cluster(stopped_guests=[stopped]), ON_SALE, retire="c@2")
    assert report.scheduler.status == "partial"
    assert "no other host for template: its disk is local" in words(report)


@pytest.mark.parametrize(
    ("request_", "placed"),
    [({"name": "a0"}, 3), ({"name": "r", "only_hosts": ["a"]}, 2)],
    ids=["named as a server", "tied to the retiring host"],
)
def test_the_last_packing_is_valid_for_a_request_that_is(request_, placed):
    document = running({"a": (8, [4, 2]), "b": (8, [4])}, requests=[request_ | {"flavor": "c2"}])
    quote = planner.buy(document, ON_SALE, retire="a@2").scheduler
    packing = {"placements": [placement.to_dict() for placement in quote.placements]}
    assert not planner.verify(quote.cloud, packing).violations
    assert len(quote.placements) == len(quote.cloud.requests) == placed


def test_an_affinity_group_holds_across_pools():
    document = running({"a": (4, [2])}, server_groups=[{"name": "g", "policy": "affinity"}])
    document["servers"][0]["group"] = "g"
    document["hosts"].append({"name": "fast", "inventories": {"VGPU": 2, "MEMORY_MB": 64}})
    specs = {"resources:VGPU": "1", "resources:VCPU": "0"}
    document["flavors"].append({"name": "own", "vcpus": 4, "ram": 1, "extra_specs": specs})
    document["requests"] = [{"name": "r", "flavor": "own", "group": "g"}]
    quote = planner.buy(document, ON_SALE, every=1).scheduler
    assert (quote.placements, lacks(quote)) == ((), [(0, "boot", "own")])


def test_a_plan_for_a_chosen_pool_says_so():
    report = planner.buy(running({"a": (8, [4])}), ON_SALE, pool="a")
    assert "This covers only" in words(report)


@pytest.mark.parametrize(("cpus", "seconds", "code"), [(1, 60, 0), (8, 1e-6, 3)])
def test_only_an_undecided_plan_has_an_exit_code(tmp_path, cpus, seconds, code):
    (cloud := tmp_path / "cloud.json").write_text(json.dumps(running({"a": (8, [4])})))
    (hosts := tmp_path / "hosts.json").write_text(json.dumps([kind("t", cpus, 5)]))
    options = f"--catalogue={hosts}", "--retire=a@1", f"--time-limit={seconds}"
    assert CliRunner().invoke(app, ["buy", str(cloud), *options]).exit_code == code


def test_full_shared_storage_is_named():
    """Two guests hold 20 of 50 GB, and eight would need 80."""
    storage = {"name": "ceph", "hosts": ["a"], "inventories": {"DISK_GB": 50}}
    document = running({"a": (8, [4, 4])}, shared_providers=[storage])
    document["flavors"][3]["disk"] = 10
    types = [kind("t", 8, 5, shared_providers=["ceph"])]
    report = planner.buy(document, types, growth=100, months=2)
    assert (report.best.status, lacks(report.best)) == ("impossible", [(2, "boot", "c4")])
    assert "new hosts add no room to ceph" in words(report)
