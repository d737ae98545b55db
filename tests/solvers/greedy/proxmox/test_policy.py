"""Proxmox's scores against the recorded output of its own library, and the replay around them."""

import json
from pathlib import Path

import numpy as np
import pytest

import planner
from planner.policies.lookup import find_policy
from planner.questions.replay import simulate
from solvers.greedy.proxmox.nodes import Nodes, Size
from solvers.greedy.proxmox.scoring import Weights, imbalance, node_loads
from tests.solvers.greedy.clouds import cloud_of, host, hosts_of

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())["cases"]
GIB = 1024


def size(guest):
    return Size(guest["vcpus"], guest["memory_mib"])


def test_every_recorded_step_and_final_imbalance_agrees():
    steps = 0
    for case in CASES:
        listed = sorted(case["nodes"], key=lambda node: node["name"])
        names = [node["name"] for node in listed]
        nodes = Nodes([Size(node["maxcpu"], node["maxmem_mib"]) for node in listed])
        for index, node in enumerate(listed):
            for guest in node["guests"]:
                nodes.add(index, size(guest))
        for step in case["steps"]:
            scores = nodes.scores(size(step["guest"]))
            recorded = [step["scores"][name] for name in names]
            assert scores == pytest.approx(recorded, rel=0, abs=1e-12), case["id"]
            assert names[scores.argmax()] in step["tied_best"]
            nodes.add(names.index(step["chosen"]), size(step["guest"]))
            steps += 1
        loads = node_loads(nodes.cpu_fraction, nodes.memory_fraction)
        assert imbalance(loads) == pytest.approx(case["final_imbalance"], rel=0, abs=1e-12)
    assert steps == 790


def recorded_cloud(case):
    """CPUs are counted in quarters, since containers may have a fraction of one."""

    def guest(name, spec):
        unlimited = {} if spec["vcpus"] else {"resources:VCPU": "0"}
        flavors.append(
            {
                "name": name,
                "vcpus": round(spec["vcpus"] * 4) or 1,
                "ram": spec["memory_mib"],
                "extra_specs": unlimited,
            }
        )
        return {"name": name, "flavor": name}

    flavors, nodes = [], case["nodes"]
    return planner.load(
        {
            "hosts": [host(n["name"], n["maxcpu"] * 4, n["maxmem_mib"]) for n in reversed(nodes)],
            "servers": [
                guest(g["name"], g) | {"host": n["name"]} for n in nodes for g in n["guests"]
            ],
            "requests": [guest(step["guest"]["name"], step["guest"]) for step in case["steps"]],
            "flavors": flavors,
        }
    )


def test_the_unchecked_replay_makes_the_recorded_choices():
    policy = find_policy("proxmox-static:unchecked=true")
    for case in CASES:
        chosen = hosts_of(simulate(recorded_cloud(case), policy))
        for name, step in zip(chosen, case["steps"], strict=True):
            assert name in step["tied_best"], case["id"]
            if name != step["chosen"]:  # a tie that rounding settled; the histories now differ
                break


def overfilling():
    hosts = [host("a", 16, 64 * GIB), host("b", 128, 64 * GIB)]
    return cloud_of(hosts, [(8, 8 * GIB)], [("a", 8, 54 * GIB), ("b", 4, 57 * GIB)])


def test_the_replay_keeps_within_limits_and_counts_the_overfill():
    result = simulate(overfilling(), find_policy("proxmox"))
    assert (hosts_of(result), result.violations) == (["a"], ())
    assert result.counts == {"overfills": 1, "memory_overfills": 1}
    assert any("in 1 of 1 decisions it would have overfilled" in w for w in result.warnings)


def test_unchecked_it_overfills_and_the_guest_is_not_counted():
    result = simulate(overfilling(), find_policy("proxmox:unchecked=true"))
    assert hosts_of(result) == ["b"]
    assert [violation.request for violation in result.violations] == ["r0"]
    assert result.objectives["admitted"].value == 0


def test_basic_counts_guests_and_breaks_ties_in_string_order():
    hosts = [
        host("node2", 64, 65536),
        host("node10", 4, 4096),
        host("node1", 8, 8192, enabled=False),
    ]
    cloud = cloud_of(hosts, [(1, 512, {"count": 3})])
    assert hosts_of(simulate(cloud, find_policy("proxmox-basic"))) == ["node10", "node2", "node10"]


def test_affinity_follows_most_of_the_group():
    member = {"group": "g"}
    servers = [("a", 1, 512, member), ("b", 1, 512, member), ("b", 1, 512, member)]
    groups = [{"name": "g", "policy": "affinity"}]
    hosts = [host(name, 8, 8192) for name in "abc"]
    cloud = cloud_of(hosts, [(1, 512, member)], servers, server_groups=groups)
    assert hosts_of(simulate(cloud, find_policy("proxmox"))) == ["b"]


@pytest.mark.parametrize(("options", "expected"), [("cpu_weight=0", "a"), ("memory_weight=0", "b")])
def test_a_weight_of_zero_leaves_the_choice_to_the_other_resource(options, expected):
    hosts = [host("a", 64, 64 * GIB), host("b", 64, 64 * GIB)]
    cloud = cloud_of(hosts, [(1, GIB)], [("a", 32, GIB), ("b", 1, 32 * GIB)])
    assert hosts_of(simulate(cloud, find_policy(f"proxmox:{options}"))) == [expected]


def test_weighted_load_and_imbalance():
    cpu, memory = np.array([1.0, 0.0]), np.array([0.5, 0.5])
    assert node_loads(cpu, memory, Weights(1, 3)).tolist() == [0.625, 0.375]
    weights = Weights(1, 0), Weights(0, 1), Weights(1, 1), Weights(0, 0)
    assert [imbalance(node_loads(cpu, memory, w)) for w in weights] == [1, 0, 0.5, 0]
