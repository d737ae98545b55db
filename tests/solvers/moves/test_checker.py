"""The checker finds each kind of broken promise, and passes a plan that just keeps it."""

import pytest

from tests.solvers.moves.checker import faults


def cloud(sizes, others=(), **more):
    """Hosts a, b, c and so on have 10 GiB, and servers of these sizes. `others` are flavors."""
    held = dict(zip("abcdefg", sizes, strict=False))
    return {
        "hosts": [{"name": n, "inventories": {"VCPU": 99, "MEMORY_MB": 10 << 10}} for n in held],
        "flavors": [
            {"name": f"f{n}", "vcpus": 1, "ram": n << 10} for n in sorted({*others}.union(*sizes))
        ],
        "servers": [
            {"name": f"{host}{index}", "flavor": f"f{size}", "host": host}
            for host in held
            for index, size in enumerate(held[host])
        ],
    } | more


def broken(document, off, moves=None, **options):
    steps = [{"server": name, "from": name[0], "to": to} for name, to in (moves or {}).items()]
    plan = {"emptied": list(off), "moves": steps}
    return {promise for promise, _ in faults(document, plan, **options)}


def test_three_of_five_nodes_have_no_vote_to_lose():
    document = cloud([[1], [], [], [], []], policy="proxmox-basic")
    assert broken(document, "de") == {"quorum"}
    assert not broken(document, "e")


def test_a_loss_strands_a_guest_once_two_hosts_hold_more_than_one_can():
    assert broken(cloud([[2, 2, 2], [2, 2, 2], []]), "c") == {"loss"}
    assert not broken(cloud([[2, 2, 2], [2, 2], []]), "c")


def test_a_loss_may_be_worse_in_only_some_orders():
    """b and c have 4 and 3 GiB free. If a's 2 goes first, it takes b, and its 4 has no home."""
    document = cloud([[4, 2], [1] * 6, [1] * 7, []])
    found = faults(document, {"emptied": ["d"], "moves": []})
    assert ("loss", "a strands 1 in order 1") in found
    assert ("loss", "a strands 1 in order 0") not in found


def test_a_flavor_needs_the_one_empty_host():
    assert broken(cloud([[1], [1], []], others=[10]), "c") == {"flavors"}
    assert not broken(cloud([[1], [1], []], others=[9]), "c")


def test_a_move_stacks_a_group_that_prefers_to_be_apart():
    groups = [{"name": "web", "policy": "soft-anti-affinity"}]
    document = cloud([[1], [1], [1]], server_groups=groups)
    for server in document["servers"][:2]:
        server["group"] = "web"
    assert broken(document, "a", {"a0": "b"}) == {"soft"}
    assert not broken(document, "a", {"a0": "c"})


def test_six_hosts_of_10_gib_keep_the_reserve_with_49_gib_and_not_with_50():
    assert broken(cloud([*[[1] * 9] * 2, *[[1] * 8] * 4, []]), "g") == {"room"}
    assert not broken(cloud([[1] * 9, *[[1] * 8] * 5, []]), "g")


def test_two_hosts_let_6_gib_double_once_and_not_twice():
    document = cloud([[1] * 3, [1] * 3, []])
    assert broken(document, "c", growth=100, months=2) == {"room"}
    assert not broken(document, "c", growth=100, months=1)


@pytest.mark.parametrize(("day", "expected"), [(90, {"history"}), (40, set())])
def test_a_burst_that_took_three_hosts_counts_for_30_days(day, expected):
    burst = [{"name": f"r{n}", "flavor": "f9", "arrive": day, "depart": day + 1} for n in range(3)]
    history = {"requests": 3, "end": 100, "day": 1}
    assert broken(cloud([[1], [1], []], [9], requests=burst, history=history), "c") == expected


def test_a_host_of_two_cpus_may_end_with_two_vcpus_and_not_with_three():
    document = cloud([[1], [1, 1], [1]])
    for host in document["hosts"]:
        host["inventories"]["VCPU"] = {"total": 2, "allocation_ratio": 8}
    assert broken(document, "a", {"a0": "b"}) == {"density"}
    assert not broken(document, "a", {"a0": "c"})


@pytest.mark.parametrize(
    ("server", "source", "target"),
    [
        ({"status": "SUSPENDED"}, {}, {}),
        ({"restrictions": [{"reason": "it is tied", "forbids": ["live"]}]}, {}, {}),
        ({}, {"database_cell": "one"}, {"database_cell": "two"}),
        ({}, {"hypervisor_version": 9_000_000}, {"hypervisor_version": 8_000_000}),
        ({}, {"traits": ["HW_CPU_X86_VMX"]}, {"traits": ["HW_CPU_X86_SVM"]}),
        ({}, {}, {"traits": ["HW_ARCH_AARCH64"]}),
        ({}, {}, {"enabled": False}),
        ({}, {}, {"inventories": {"VCPU": 99, "MEMORY_MB": 1 << 10}}),
    ],
)
def test_a_move_that_cannot_be_made_live(server, source, target):
    document = cloud([[1], [1], [1]])
    assert not broken(document, "a", {"a0": "b"})
    document["servers"][0] |= server
    document["hosts"][0] |= source
    document["hosts"][1] |= target
    assert broken(document, "a", {"a0": "b"}) == {"move"}


def test_no_guest_is_left_behind():
    assert broken(cloud([[1], [1], [1]]), "a") == {"move"}
    stopped = [{"name": "idle", "host": "e"}]
    document = cloud([[1], [], [], [], []], policy="proxmox-basic", stopped_guests=stopped)
    assert broken(document, "e") == {"move"}
