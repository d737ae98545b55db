"""Groups, time, running servers and scores."""

from fractions import Fraction

import pytest

from instances.formats.result import LoadWeights, Placement
from solvers.verify import check, existing_violations
from solvers.verify.limits import BrokenRule, HostLimit, require_room
from tests.solvers.verify.clouds import broken, cloud_of, guest, judge, on

HERE, THERE = on(), on(host="h-2")


def grouped(policy, guests, **fields):
    top = {"server_groups": [{"name": "team", "policy": policy} | fields]}
    return cloud_of([guest(group="team", **entry) for entry in guests], top=top)


@pytest.mark.parametrize(
    ("policy", "good", "bad"), [("affinity", HERE, THERE), ("anti-affinity", THERE, HERE)]
)
def test_groups_bind_members_that_are_alive_together(policy, good, bad):
    hard, soft = grouped(policy, [{}, {}]), grouped(f"soft-{policy}", [{}, {}])
    assert (broken(hard, HERE, good), broken(hard, HERE, bad)) == ([], [policy])
    assert [judge(soft, HERE, spot).soft_misses for spot in (good, bad)] == [0, 1]
    assert broken(grouped(policy, [{"depart": 5}, {"arrive": 5}]), HERE, bad) == []
    assert broken(grouped(policy, [{"depart": 6}, {"arrive": 5}]), HERE, bad) == [policy]
    assert broken(grouped(policy, [{"host": "h-1"}, {}]), bad) == [policy]


def test_max_server_per_host():
    cloud = grouped("anti-affinity", [{}] * 3, max_server_per_host=2)
    assert broken(cloud, HERE, HERE, THERE) == []
    assert broken(cloud, HERE, HERE, HERE) == ["anti-affinity"]


def test_a_violation_holds_nothing_and_frees_nothing():
    guests = [guest(vcpus=3), guest(vcpus=2, depart=1), guest(), guest(arrive=2)]
    verdict = judge(cloud_of(guests, {"VCPU": 4}), *[HERE] * 4)
    assert [placement.request for placement in verdict.valid] == ["g0", "g2"]
    assert verdict.violations[0].reason == "on h-1: needs 2 VCPU of the host, but 3 of 4 are taken"


def test_names_must_be_known_and_placed_once():
    pairs = [("g0", "h-3"), ("g9", "h-1"), ("g1", "h-1"), ("g1", "h-2")]
    verdict = check(cloud_of([guest()] * 2), [Placement(*pair) for pair in pairs])
    assert [v.rule for v in verdict.violations] == ["unknown-host", "unknown-request", "duplicate"]
    assert (verdict.admitted, verdict.host_cost) == (1, 1)


def test_scores_are_exact_and_count_running_servers_and_past_moments():
    guests = [guest(host="h-2"), guest(vcpus=2, value=0.1, depart=1), guest(value=0.2, arrive=1)]
    cloud = cloud_of(guests, {"VCPU": 2, "PCPU": 1, "MEMORY_MB": 4096}, cost=0.7)
    verdict = judge(cloud, HERE, HERE, weights=LoadWeights(3, 1))
    assert (verdict.admitted, verdict.host_cost) == (Fraction(3, 10), Fraction(7, 5))
    assert verdict.peak_load == (3 * Fraction(2, 3) + Fraction(1, 4)) / 4
    assert judge(cloud, weights=LoadWeights(1, 0)).peak_load == Fraction("0.3334")
    assert judge(cloud).peak_load is None


def test_an_exceeded_limit_binds_only_those_who_add_to_it():
    cloud = cloud_of([guest(disk=11, host="h-1"), guest(), guest(disk=1)], {"DISK_GB": 10})
    assert [v.request for v in judge(cloud, HERE, HERE).violations] == ["g2"]
    [warning] = existing_violations(cloud)
    assert (
        "h-1 (11 GiB of disk of the host, which has 10 GiB, so it is 1 GiB short)" in warning.text
    )
    assert existing_violations(cloud_of([guest(disk=10, host="h-1")], {"DISK_GB": 10})) == []


@pytest.mark.parametrize(("policy", "bad"), [("affinity", "h-2"), ("anti-affinity", "h-1")])
def test_a_group_that_is_already_broken_is_a_warning(policy, bad):
    for second in "h-1", "h-2":
        cloud = grouped(policy, [{"host": "h-1"}, {"host": second}, {}])
        assert len(existing_violations(cloud)) == (second == bad)
        assert broken(cloud, THERE) == ([] if second == bad else [policy])


def test_many_overfull_hosts_make_one_line():
    cloud = cloud_of([guest(vcpus=65, host=f"h-{i + 1}") for i in range(200)], count=200)
    [warning] = existing_violations(cloud)
    assert warning.text.endswith("and 197 more")


def test_rounded_sizes_hide_no_shortfall():
    limit = HostLimit("cell-memory", "MiB", "of cell 0", 8192)
    with pytest.raises(BrokenRule, match="6 GiB of 8 GiB are taken, so it is 1 MiB short"):
        require_room({limit: 6145}, ((limit, 2048),))
