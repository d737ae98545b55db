"""Measured load in `failures`, `tune` and `whatif`. Expected figures are arithmetic.

The series have three days of hours, so the last day is the later one.
"""

import json

import numpy as np
import pytest

import planner
from instances.formats.series import as_samples, encode
from planner.commands.failures.view import page as failures_page
from planner.commands.tune.load import load_under
from planner.commands.tune.view import page as tune_page
from planner.commands.whatif.view import page as whatif_page
from solvers import Budget

PACKING = "nova:ram_weight_multiplier=-1,cpu_weight_multiplier=-1"


def series(earlier, later=None):
    shares = np.concatenate([np.resize(earlier, 48), np.resize(later or earlier, 24)])
    return {"cpu": encode(as_samples(shares.astype(float)))}


def cloud(hosts, servers, ratio=2, **more):
    """Hosts have 8 CPUs, and each server is (host, series) with 4 vCPUs."""
    inventories = {"VCPU": {"total": 8, "allocation_ratio": ratio}, "MEMORY_MB": 65536}
    return {
        "hosts": [{"name": "h", "count": hosts, "inventories": inventories}],
        "flavors": [
            {"name": "four", "vcpus": 4, "ram": 1024},
            {"name": "two", "vcpus": 2, "ram": 1024},
            {"name": "whole", "vcpus": 1, "ram": 65536},
        ],
        "servers": [
            {"name": f"s{n}", "flavor": "four", "host": f"h-{host}", "usage": usage}
            for n, (host, usage) in enumerate(servers)
        ],
        "usage": {"start": 0, "step": 3600, "intervals": 72},
        **more,
    }


def with_history(document):
    """Each server was booted by a request of its own name."""
    booted = [
        {"name": server["name"], "flavor": server["flavor"], "arrive": n}
        for n, server in enumerate(document["servers"])
    ]
    return document | {
        "servers": [server | {"request": server["name"]} for server in document["servers"]],
        "requests": booted,
        "history": {"requests": len(booted), "end": 100},
    }


@pytest.mark.parametrize(
    ("asked", "lost"), [({}, ["h-2", "h-3"]), ({"drain": "h-3"}, ["h-3"]), ({"drain": "h-1"}, [])]
)
def test_losses_that_are_alike_by_allocation_differ_in_load(asked, lost):
    # h-1 is idle. The others use all 8 CPUs for half of the later day, and can take no more.
    busy = series(0, [1, 0])
    servers = [(1, series(0))] * 2 + [(2, busy)] * 2 + [(3, busy)] * 2
    report = planner.failures(cloud(3, servers), **asked)
    load = report.to_dict()["load"]
    assert report.policy_survives
    assert (load["before"]["share"], load["untried"]) == (0, 0)
    assert sorted(loss["name"] for loss in load["overloading"]) == lost
    for loss in load["overloading"]:
        assert (loss["overload"]["share"], loss["overload"]["hottest_peak"]) == (0.25, 1.5)
        assert report.load.replay_after(report.load.losses[0]).overload().share == 0.25
    assert ("Hosts are overloaded" in failures_page(report).finding.text) == bool(lost)


def test_a_large_cloud_does_not_hide_one_overloaded_host():
    servers = [(host, series(1)) for host in range(1, 251) for _ in range(2)]
    document = cloud(250, servers)
    del document["servers"][0]
    report = planner.failures(document, drain="h-1")
    assert report.load.losses[0].overload.share == pytest.approx(1 / 249)
    assert "Hosts are overloaded in 1 case" in failures_page(report).finding.text


@pytest.mark.parametrize("form", [dict, with_history])
def test_servers_are_replayed_where_a_policy_puts_them(form):
    loaded = planner.load(form(cloud(4, [(host, series(0.25, 0.75)) for host in range(1, 5)])))
    spread, packed = (
        load_under(loaded, planner.find_policy(name), Budget()) for name in ("nova", PACKING)
    )
    assert (spread.later.hosts, spread.later.running.hottest_peak) == (4, 3 / 8)
    assert (packed.later.hosts, packed.later.running.hottest_peak) == (1, 12 / 8)
    assert (packed.earlier.share, packed.later.running.share) == (0, 1)
    assert packed.overloads(spread)
    assert not packed.overloads(packed)


@pytest.mark.parametrize("max_changes", [None, 2])
@pytest.mark.parametrize(("earlier", "later"), [(0.25, 0.25), (1, 0.25), (0.25, 1)])
def test_settings_that_overload_are_not_advised(earlier, later, max_changes):
    # Packing leaves hosts empty for the whole-host guests, and puts 16 vCPUs on 8 CPUs.
    requests = [
        {"name": "a", "flavor": "two", "count": 8},
        {"name": "b", "flavor": "whole", "count": 10},
    ]
    document = cloud(12, [(1, series(earlier, later))] * 4, requests=requests)
    trials = 30 if max_changes else 4
    report = planner.tune(document, trials=trials, orders=8, workers=1, max_changes=max_changes)
    if earlier == later:
        assert report.improved
        assert not report.load.ruled_out
        return
    advised = load_under(planner.load(document), report.tuned, Budget())
    assert (advised.earlier.share, advised.later.running.share) == (0, 0)
    assert bool(report.load.ruled_out) == (earlier == 1)
    assert "overload" in tune_page(report).finding.text
    json.dumps(report.to_dict())


@pytest.fixture
def study(tmp_path):
    def run(document, **changes):
        (tmp_path / "base.json").write_text(json.dumps(document))
        scenarios = [{"name": "s", **changes}]
        given = {"base": str(tmp_path / "base.json"), "scenarios": scenarios}
        return planner.whatif(given, cache=tmp_path / "cache", workers=1)

    return run


def peaks(report, stage):
    return [run.overload(stage).hottest_peak for run in report.runs]


def test_a_higher_ratio_overloads_once_its_room_is_filled(study):
    # A guest of 4 uses 2 CPUs. A host holds four of them at ratio 2, and eight at ratio 4.
    document = cloud(2, [(1, series(0.5)), (2, series(0.5))])
    report = study(document, inventories={"resource": "VCPU", "allocation_ratio": 4})
    assert (peaks(report, "placed"), peaks(report, "filled")) == ([0.25, 0.25], [1, 2])
    loads = [run["load"] for run in report.to_dict()["runs"]]
    assert [(load["guests_added"], load["overloads"]) for load in loads] == [(6, False), (14, True)]
    finding = whatif_page(report).finding.text
    assert "overloaded with s: for 100.00% of their time once filled" in finding
    assert "admits" not in finding


@pytest.mark.parametrize("form", [dict, with_history])
def test_servers_of_a_removed_host_bring_their_load_and_no_stale_run_is_reused(study, form):
    for share, peak in (0.25, 9 / 8), (0.75, 11 / 8):
        servers = [(1, series(1)), (1, series(1)), (2, series(share))]
        report = study(form(cloud(2, servers)), remove_hosts="h-2")
        assert peaks(report, "placed")[1] == peak
        assert not any(run.reused for run in report.runs)
    assert all(run.reused for run in study(form(cloud(2, servers)), remove_hosts="h-2").runs)


@pytest.mark.parametrize(("vcpus", "placed", "filled"), [(8, 2, 4), (2, 2, 16), (1, 1, 16)])
def test_a_changed_flavor_keeps_the_cpus_used_up_to_its_size(study, vcpus, placed, filled):
    report = study(with_history(cloud(1, [(1, series(0.5))])), flavors={"four": {"vcpus": vcpus}})
    assert (peaks(report, "placed")[1], peaks(report, "filled")[1]) == (placed / 8, filled / 8)


def test_a_flavor_that_nobody_measured_borrows_a_share_of_its_own_size(study):
    document = cloud(1, [(1, series(0.5))], requests=[{"name": "r", "flavor": "two"}])
    assert peaks(study(document, demand=3), "placed") == [3 / 8, 5 / 8]


def test_failures_says_when_an_overload_rests_on_unmeasured_servers():
    document = cloud(3, [(1, None)] * 3 + [(2, series(0.1))], ratio=4)
    said = repr(failures_page(planner.failures(document, workers=1)))
    assert "The load counts 3 unmeasured servers at full size." in said
