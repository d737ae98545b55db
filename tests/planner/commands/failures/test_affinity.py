"""Hard affinity in an evacuation. Nova counts the server's own host among its group's hosts."""

import pytest

import planner


def cloud(hosts):
    return {
        "hosts": [{"name": name, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}} for name in "abc"],
        "flavors": [{"name": "f", "vcpus": 1, "ram": 512}],
        "server_groups": [{"name": "g", "policy": "affinity"}],
        "servers": [
            {"name": f"s{n}", "flavor": "f", "host": host, "group": "g"}
            for n, host in enumerate(hosts)
        ],
    }


@pytest.mark.parametrize(("hosts", "moves"), [("a", False), ("aa", False), ("ab", True)])
def test_a_member_leaves_only_for_another_host_of_its_group(run, saved, hosts, moves):
    report = planner.failures(cloud(hosts))
    assert (report.policy_survives, report.survives) == (moves, True)
    done = run("explain", saved(cloud(hosts)), "--server", "s0", "--evacuate")
    assert done.out.startswith("No valid host") != moves


def test_other_policies_move_the_group():
    assert planner.failures(cloud("aa"), policy="first-fit").policy_survives
