"""`failures` and `whatif` lose the same hosts, and must both agree with arithmetic."""

from itertools import combinations

import pytest

import planner


def cloud(hosts, servers, **more):
    """Sizes are in GiB, each with a CPU. A server is (name, size, host)."""
    return {
        "hosts": [
            {"name": name, "inventories": {"VCPU": size, "MEMORY_MB": 1024 * size}}
            for name, size in hosts.items()
        ],
        "flavors": [{"name": f"g{n}", "vcpus": n, "ram": 1024 * n} for n in range(1, 9)],
        "servers": [{"name": name, "flavor": f"g{n}", "host": host} for name, n, host in servers],
    } | more


@pytest.fixture
def both(saved):
    def compare(document, lost, policy):
        """The one case of `failures` and its warnings, once `whatif` is found to agree."""
        report = planner.failures(document, drain=lost, policy=policy, workers=1)
        scenario = {"name": "lost", "remove_hosts": lost}
        study = {"base": str(saved(document)), "policy": policy, "scenarios": [scenario]}
        runs = planner.whatif(study, workers=1).to_dict()["runs"]
        [run], [case] = [run for run in runs if run["scenario"] == "lost"], report.cases
        assert run["displaced"] == case.guests
        assert run["objectives"]["admitted"] == case.guests - len(case.policy_homeless)
        assert run["optimum"]["admitted"]["value"] == case.guests - len(case.homeless)
        return case, report.warnings, run["warnings"]

    return compare


@pytest.mark.parametrize(("order", "homeless"), [(1, ["large"]), (-1, [])])
def test_guests_are_taken_in_file_order(both, order, homeless):
    # Nova spreads, so `small` takes half of the only host that holds `large` if it comes first.
    servers = [("small", 4, "b"), ("large", 8, "a")][::order]
    document = cloud({"a": 8, "b": 8, "big": 8, "little": 4}, servers)
    case, *_ = both(document, ["a", "b"], "nova")
    assert (list(case.policy_homeless), case.homeless) == (homeless, ())


@pytest.mark.parametrize(
    ("policy", "placed", "words"),
    [("proxmox", 0, "it would have overfilled"), ("proxmox:unchecked=true", 1, "it overfilled")],
)
def test_proxmox_overfills_only_if_the_user_says_so(both, policy, placed, words):
    # Two guests of 6 GiB do not fit a node of 8.
    document = cloud({"a": 8, "b": 8}, [("x", 6, "a"), ("y", 6, "b")])
    case, *warnings = both(document, ["a"], policy)
    assert (list(case.policy_homeless), case.bound) == (["x"], 1)
    assert len(case.policy_placements) == placed
    assert all(any(words in text for text in texts) for texts in warnings)


def test_a_guest_gives_back_what_it_holds_on_a_surviving_host(both):
    held = {"consumer": "x", "host": "b", "resources": {"VCPU": 6, "MEMORY_MB": 6144}}
    case, *_ = both(cloud({"a": 8, "b": 8}, [("x", 6, "a")], allocations=[held]), ["a"], "nova")
    assert (case.policy_homeless, case.bound) == ({}, 0)


def test_like_hosts_differ_if_their_guests_are_evicted_in_another_order():
    # First fit on free room of 4 and 2: the guest of 2 must come after that of 4.
    hosts = {"wide": 4, "narrow": 2, "a": 2, "b": 2, "c": 4}
    document = cloud(hosts, [("early", 2, "a"), ("four", 4, "c"), ("late", 2, "b")])

    def homeless(**question):
        cases = planner.failures(document, policy="first-fit", workers=1, **question).cases
        return [len(case.policy_homeless) for case in cases for _ in range(case.stands_for)]

    assert (homeless(drain=["a", "c"]), homeless(drain=["b", "c"])) == ([1], [0])
    each = [count for pair in combinations(hosts, 2) for count in homeless(drain=pair)]
    assert sorted(homeless(hosts=2)) == sorted(each)


def test_the_verifier_sees_what_far_hosts_hold_of_a_shared_pool():
    # Two guests of 10 GB overfill a pool of 15, so neither may claim its disk again.
    pool = {"name": "ceph", "inventories": {"DISK_GB": 15}, "hosts": ["a", "b", "far"]}
    document = cloud({"a": 8, "b": 8, "far": 1}, [("x", 1, "a"), ("y", 1, "far")])
    document["flavors"][0]["disk"] = 10
    document["shared_providers"] = [pool]
    [case] = planner.failures(document, drain="a", policy="proxmox:unchecked=true").cases
    assert [placement.host for placement in case.policy_placements] == ["b"]
    assert list(case.policy_homeless) == ["x"]
