import json
from dataclasses import replace
from itertools import combinations

import pytest

import planner
from planner.questions import host_loss
from solvers.verify import check
from tests.brute_force import brute_force
from tests.tiny import tiny_instance


def busy(seed):
    """A tiny cloud whose requests run where first-fit puts them."""
    document = tiny_instance(seed)
    document["requests"] = [r | {"arrive": 0, "depart": None} for r in document["requests"]]
    specs = {r["name"]: r for r in document["requests"]}
    for placement in planner.simulate(document, "first-fit").placements:
        seat = placement.to_dict()
        name = seat.pop("request")
        spec = specs[name.split("-")[0]]
        document["servers"].append(spec | seat | {"name": name, "count": None, "value": 1})
    return document | {"requests": []}


def after(document, lost):
    """Written out as a file would be, to share nothing with the code under test."""
    seat = ("host", "cells", "pci", "providers", "page_sizes_kb")
    moving = [s for s in document["servers"] if s["host"] in lost]
    requests = [{k: v for k, v in server.items() if k not in seat} for server in moving]
    whole = planner.load(document | {"requests": requests})
    return replace(
        whole,
        hosts=tuple(replace(h, enabled=False) if h.name in lost else h for h in whole.hosts),
        servers=tuple(s for s in whole.servers if s.placement.host not in lost),
    )


@pytest.mark.parametrize("seed", range(60))
def test_every_loss_equals_brute_force_and_a_fresh_replay(seed):
    document = busy(seed)
    names = [host.name for host in planner.load(document).hosts]
    size = 2 if len(names) > 2 and seed % 2 else 1
    report = planner.failures(document, hosts=size, workers=1)
    expected = []
    for lost in combinations(names, size):
        cloud = after(document, lost)
        # Nova moves a member of a hard affinity group only to a host that has another.
        stays = {server.group.name for server in cloud.servers if server.group}
        free = [
            r
            for r in cloud.requests
            if not r.group or r.group.policy != "affinity" or r.group.name in stays
        ]
        by_nova = planner.simulate(cloud.with_requests(free)).objectives["admitted"].value
        expected.append(
            (len(cloud.requests) - brute_force(cloud)[0], len(cloud.requests) - by_nova)
        )
    found = []
    for case in report.cases:
        assert case.bound == len(case.homeless)
        found += [(case.bound, len(case.policy_homeless))] * case.stands_for
        if case.placements is not None:
            valid = check(after(document, case.hosts), case.placements).valid
            assert len(valid) == case.guests - case.bound
    assert sorted(found) == sorted(expected)
    assert report.survives == (max(expected)[0] == 0)


def racks():
    return {
        "hosts": [{"name": "h", "count": 6, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
        "aggregates": [
            {"name": "left", "hosts": ["h-1", "h-2", "h-3", "h-4"], "metadata": {"rack": "1"}},
            {"name": "right", "hosts": ["h-5", "h-6"], "metadata": {"rack": "2"}},
        ],
        "flavors": [{"name": "half", "vcpus": 4, "ram": 1024}],
        "servers": [{"name": f"s{n}", "flavor": "half", "host": f"h-{n}"} for n in range(1, 7)],
    }


def test_like_hosts_are_tried_once():
    report = planner.failures(racks(), hosts=3)
    assert (report.survives, report.total, len(report.cases)) == (True, 20, 3)


def test_untried_cases_leave_the_question_open(monkeypatch, run, saved):
    monkeypatch.setattr(host_loss, "MOST_CASES", 1)
    done = run("failures", saved(racks()), "--hosts", 3)
    assert done.code == 3
    assert "Not tried: 16" in done.out
    assert "finds a home" not in done.out


def test_racks_and_drains(run, saved):
    done = run("failures", saved(racks()), "--each", "rack", "--json")
    worst = json.loads(done.out)["worst"]
    assert (done.code, worst["name"], worst["bound"]) == (1, "rack=1", 2)
    assert run("failures", saved(racks()), "--aggregate", "right").code == 0
    assert run("failures", saved(racks()), "--drain", "h-1", "h-2", "h-3").code == 0
    assert run("failures", saved(racks()), "--drain", "h-1", "h-2", "h-3", "h-4").code == 1
    assert run("failures", saved(racks()), "--drain", "h-9").code == 2


def test_proxmox_drains_a_node_onto_a_busy_one_and_overfills_it(run, saved):
    """The busy node has the fewest guests, which is all that the basic mode looks at."""
    sizes = {"huge": 56, "db": 16, "tiny": 1}
    document = {
        "hosts": [{"name": "pve", "count": 3, "inventories": {"VCPU": 32, "MEMORY_MB": 65536}}],
        "flavors": [{"name": name, "vcpus": 2, "ram": gb * 1024} for name, gb in sizes.items()],
        "servers": [
            {"name": "db", "flavor": "db", "host": "pve-1", "count": 2},
            {"name": "huge", "flavor": "huge", "host": "pve-2"},
            {"name": "tiny", "flavor": "tiny", "host": "pve-3", "count": 4},
        ],
    }
    policy = "proxmox-basic:unchecked=true"
    command = "failures", saved(document), "--drain", "pve-1", "--policy", policy
    report = json.loads(run(*command, "--json").out)
    assert (report["policy_survives"], report["survives"]) == (False, True)
    assert report["peak_memory"] == [{"host": "pve-2", "used_mb": 88 * 1024, "physical_mb": 65536}]
    done = run(*command)
    assert done.code == 1
    assert "138%" in done.out
    # By default both guests go to pve-3, and the report says what the real one would do.
    checked = planner.failures(document, drain="pve-1", policy="proxmox-basic")
    assert checked.policy_survives
    assert checked.peak_memory == (("pve-3", 36 * 1024, 65536),)
    assert any("would have overfilled" in text for text in checked.warnings)


def test_like_hosts_apart_are_both_replayed_but_solved_once():
    """First-fit gives the only room for 4 CPUs to the guest of 2."""
    sizes = {"a": 6, "wide": 4, "b": 6, "narrow": 2}
    document = {
        "hosts": [
            {"name": name, "inventories": {"VCPU": cpus, "MEMORY_MB": 8192}}
            for name, cpus in sizes.items()
        ],
        "flavors": [{"name": f"c{n}", "vcpus": n, "ram": 1024} for n in (2, 4)],
        "servers": [
            {"name": f"{h}{n}", "flavor": f"c{n}", "host": h} for h in "ab" for n in (2, 4)
        ],
    }
    report = planner.failures(document, policy="first-fit")
    assert (report.policy_survives, report.survives) == (False, True)
    assert [list(case.policy_homeless) for case in report.failing] == [["a4"], ["b4"]]
    assert [case.placements is None for case in report.failing] == [False, True]


ZONED = {
    "hosts": [{"name": n, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}} for n in "ab"],
    "aggregates": [{"name": "rack", "hosts": ["a"], "metadata": {"availability_zone": "z"}}],
    "flavors": [{"name": "s", "vcpus": 2, "ram": 512}],
    "servers": [{"name": "x", "flavor": "s", "host": "a", "availability_zone": "z"}],
}


@pytest.mark.parametrize(("drain", "reason"), [(["a"], "(b: "), (["a", "b"], "no host is left")])
def test_a_refusal_does_not_blame_a_lost_host(drain, reason):
    [case] = planner.failures(ZONED, drain=drain).cases
    assert reason in case.policy_homeless["x"]


def test_pending_requests_are_said_to_be_left_out(run):
    assert "pending requests are left out (26)" in run("failures", "example:edge-site").out


def test_a_cloud_without_hosts_has_none_to_lose():
    with pytest.raises(planner.InputError, match="no hosts to lose"):
        planner.failures({"hosts": []})


def test_within_loses_only_the_hosts_of_a_pool(run, saved):
    assert planner.failures(racks(), hosts=2, within="right").total == 1
    report = planner.failures(racks(), hosts=2, within=["right", "h-2"])
    assert (report.total, report.untried) == (3, 0)
    assert {host for case in report.cases for host in case.hosts} == {"h-2", "h-5", "h-6"}
    [case] = planner.failures(racks(), each="rack", within=["h-1", "h-2"]).cases
    assert (case.hosts, case.survives) == (("h-1", "h-2"), True)
    done = run("failures", saved(racks()), "--within", "right", "h-1")
    assert "Cases: 3." in done.out and "No bystander" in done.out
    for bad in (["--hosts", 3], ["--drain", "h-5"], ["--aggregate", "left"], ["nowhere"]):
        assert run("failures", saved(racks()), "--within", "right", *bad).code == 2


@pytest.mark.parametrize(("vcpus_in_b", "held"), [(8, {"s": "a"}), (2, {})])
def test_a_zone_is_the_cause_only_if_another_zone_has_room(run, saved, vcpus_in_b, held):
    sizes = {"a": 8, "b": vcpus_in_b}
    document = racks() | {
        "hosts": [
            {"name": name, "inventories": {"VCPU": size, "MEMORY_MB": 8192}}
            for name, size in sizes.items()
        ],
        "aggregates": [
            {"name": name, "hosts": [name], "metadata": {"availability_zone": name}}
            for name in sizes
        ],
        "servers": [{"name": "s", "flavor": "half", "host": "a", "availability_zone": "a"}],
    }
    assert planner.failures(document).to_dict()["worst"]["held_by_zone"] == held
    out = run("failures", saved(document)).out
    assert ("A zone is the cause in 1" in out) == ("must stay in zone a" in out) == bool(held)
