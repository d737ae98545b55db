"""Losses in imported Proxmox clusters. Each answer follows from the HA manager's rules."""

import json

import pytest

import planner
from instances.errors import InputError
from instances.importers.proxmox.build import read_proxmox
from instances.reshape.anonymize import anonymize
from tests.instances.importers.proxmox.test_import import among, guest, node, on_nodes


@pytest.fixture
def cluster(tmp_path):
    def cluster(nodes, guests, rules=""):
        nodes = [node(n) if isinstance(n, str) else n for n in nodes]
        (tmp_path / "resources.json").write_text(json.dumps([*nodes, *guests]))
        (tmp_path / "rules.cfg").write_text(rules)
        return read_proxmox([tmp_path])

    return cluster


def managed(vmid, on, **more):
    return guest(vmid, on, **{"hastate": "started"} | more)


def cases(instance, **options):
    report = planner.failures(instance.to_dict(), policy="proxmox-basic", workers=1, **options)
    return {case.name: case for case in report.cases}


def moves(case):
    return {placement.request: placement.host for placement in case.policy_placements}


def test_a_strict_rule_wins_over_the_first_name(cluster):
    instance = cluster("abc", [managed(101, "c")], on_nodes("r", "b,c", 101, strict=1))
    case = cases(instance, drain="c")["c"]
    assert (moves(case), case.policy_homeless) == ({"g101": "b"}, {})
    both = cases(instance, drain=["b", "c"])["b, c"]
    assert "no node of the strict rule r is online" in both.policy_homeless["g101"]
    assert both.bound == 1


def test_priorities_are_worked_out_from_the_nodes_that_are_left(cluster):
    rules = on_nodes("first", "a", 101) + on_nodes("tiers", "b:2,c:1", 102, strict=1)
    instance = cluster("abc", [managed(101, "a"), managed(102, "b")], rules)
    found = cases(instance)
    assert [moves(found[lost]) for lost in "ab"] == [{"g101": "c"}, {"g102": "c"}]
    assert not any(case.policy_homeless for case in found.values())
    hidden = anonymize(instance)
    assert "tiers" not in hidden.to_json()
    assert list(moves(cases(hidden)["host-2"]).values()) == ["host-3"]


def test_proxmox_takes_no_lower_priority_to_keep_guests_apart(cluster):
    rules = on_nodes("r", "a,b", 101, 102) + among("apart", "negative", 101, 102)
    case = cases(cluster("abc", [managed(101, "a"), managed(102, "b")], rules))["a"]
    assert (list(case.policy_homeless), case.homeless) == (["g101"], ())


def test_guests_outside_ha_stay_down_and_take_no_room(cluster):
    nodes = [node("a"), node("b", gib=4), node("c", gib=1)]
    instance = cluster(
        nodes, [guest(100, "a"), managed(101, "a"), managed(102, "a", hastate="error")]
    )
    case = cases(instance)["a"]
    assert moves(case) == {"g101": "b"}
    assert case.policy_homeless == {
        "g100": "it stays down: HA does not manage it",
        "g102": "it stays down: its HA state is error",
    }
    assert (case.homeless, case.bound) == (("g100", "g102"), 2)


def test_a_drain_needs_no_quorum_and_leaves_other_guests_to_the_operator(cluster):
    instance = cluster("ab", [guest(100, "a"), managed(101, "a")])
    report = planner.failures(instance.to_dict(), drain="a", policy="proxmox", workers=1)
    assert (list(report.cases[0].policy_homeless), report.survives) == (["g100"], True)
    assert any("must stay on" in warning for warning in report.warnings)


@pytest.mark.parametrize(
    ("nodes", "lost", "qdevice", "survives"),
    [
        ("ab", 1, False, False),
        ("ab", 1, True, True),
        ("abc", 1, False, True),
        ("abc", 2, False, False),
        ("abc", 2, True, True),
        ("abcd", 2, False, False),
        ("abcd", 2, True, True),
        ("abcd", 3, True, False),
        (["a", "b", node("c", status="offline")], 1, False, False),
        (["a", "b", node("c", hastate="maintenance")], 1, False, True),
    ],
)
def test_quorum(cluster, nodes, lost, qdevice, survives):
    document = cluster(nodes, [managed(101, "a")]).to_dict()
    report = planner.failures(document, hosts=lost, qdevice=qdevice, policy="proxmox", workers=1)
    assert (report.policy_survives, report.survives) == (survives, survives)


def test_without_quorum_a_node_with_ha_guests_fences_itself(cluster):
    found = cases(cluster("ab", [managed(101, "a"), guest(102, "a"), guest(103, "b")]))
    assert set(found["a"].policy_homeless) == {"g101", "g102"}
    assert set(found["b"].policy_homeless) == {"g101", "g102", "g103"}


def test_a_guest_in_two_rules_keeps_both(cluster):
    rules = among("pair", "positive", 101, 102) + among("apart", "negative", 102, 103)
    guests = [managed(101, "a"), managed(102, "a"), managed(103, "b")]
    guests += [managed(vmid, "c") for vmid in (104, 105, 106)]
    found = cases(cluster("abc", guests, rules))
    assert [moves(found[lost]) for lost in "ab"] == [{"g101": "c", "g102": "c"}, {"g103": "c"}]
    cornered = cases(cluster("abc", guests, rules), drain=["b", "c"])["b, c"]
    assert (list(cornered.policy_homeless), cornered.homeless) == (["g103"], ("g103",))


def test_a_qdevice_is_only_for_proxmox():
    with pytest.raises(InputError, match="only for an imported Proxmox cluster"):
        planner.failures({"hosts": [{"name": "a"}]}, qdevice=True)


@pytest.mark.parametrize("recorded", ["proxmox", "proxmox:release=9.2"])
def test_the_release_may_be_one_of_proxmox(run, saved, recorded):
    """Before 9.2 the guest outside HA does not count, so the first node looks empty."""
    node = {"VCPU": 8, "MEMORY_MB": 8192}
    path = saved(
        {
            "policy": recorded,
            "hosts": [{"name": name, "inventories": node} for name in ("n1", "n2")],
            "flavors": [{"name": "f", "vcpus": 1, "ram": 512}],
            "servers": [{"name": "plain", "id": "vm:100", "flavor": "f", "host": "n1"}],
            "requests": [{"name": "new", "flavor": "f"}],
        }
    )
    for release, host in (("8.4", "n1"), ("9.2", "n2")):
        done = run("simulate", path, "--release", release)
        assert ["new", host] in [line.split() for line in done.out.splitlines()]
    for command in ("solve", "regret", "audit", "capacity"):
        assert run(command, path, "--release", "8.4").code == 0
    assert run("simulate", path, "--release", "8.4", "--policy", "nova").code == 2
