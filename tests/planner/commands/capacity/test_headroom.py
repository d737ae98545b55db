import os
from pathlib import Path

import pytest

import planner
from instances.formats.json_file import read_json
from solvers.verify import check
from tests.brute_force import brute_force
from tests.tiny import tiny_cloud

RECORDINGS = Path(os.environ.get("HEADROOM_RECORDINGS", Path(__file__).parent / "nova"))


def asking(cloud, flavors):
    return cloud.with_requests(cloud.guest(f, name=f"g{n}") for n, f in enumerate(flavors))


def assert_verifies(answer):
    cloud, placements = answer.packing()
    assert len(check(cloud, placements).valid) == answer.fits * sum(answer.mix.values())


def plain(**more):
    return {
        "hosts": [{"name": "h", "count": 4, "inventories": {"VCPU": 10, "MEMORY_MB": 8192}}],
        "aggregates": [{"name": "a", "hosts": ["h-1"], "metadata": {"availability_zone": "east"}}],
        "flavors": [
            {"name": "s", "vcpus": 2, "ram": 1024, "disk": 0},
            {"name": "l", "vcpus": 8, "ram": 1024},
        ],
        "servers": [{"name": "old", "flavor": "s", "host": "h-1"}],
        "requests": [{"name": "new", "flavor": "s", "count": 3}],
    } | more


@pytest.mark.parametrize("seed", range(40))
def test_each_flavor_equals_brute_force_and_a_full_replay(seed):
    cloud, policy = tiny_cloud(seed), ("nova", "best-fit", "nova-default")[seed % 3]
    for answer in planner.capacity(cloud, policy=policy, workers=1).answers:
        assert_verifies(answer)
        assert answer.fits == answer.bound
        asked = asking(cloud, [answer.flavor] * (answer.fits + 1))
        if answer.fits <= 4:
            assert brute_force(asked)[0] == answer.fits
        replay = planner.simulate(asked, policy)
        failed = [int(e.request[1:]) for e in (*replay.rejected, *replay.violations)]
        assert answer.policy_fits == min(failed)


@pytest.mark.parametrize("seed", range(20))
def test_a_mix_equals_brute_force(seed):
    cloud = tiny_cloud(seed)
    [answer] = planner.capacity(cloud, mix="f0=1,f1=1", workers=1).answers
    assert_verifies(answer)
    assert answer.policy_fits <= answer.fits == answer.bound
    if (sets := answer.fits + 1) <= 3:
        assert brute_force(asking(cloud, ["f0"] * sets + ["f1"] * sets))[0] < 2 * sets


@pytest.mark.parametrize("case", ["plain", "numa-pci"])
def test_the_real_nova_boots_as_many_before_no_valid_host(case):
    folder = Path(__file__).parent / "nova" / case
    recorded = read_json(RECORDINGS / case / "expected.json")
    report = planner.capacity(folder / "instance.json", "f", policy=folder / "nova.conf")
    booted = len(recorded["placements"])
    assert recorded["rejected"][0]["request"] == f"new-{booted + 1}"
    assert report.to_dict()["flavors"][0]["policy_fits"] == booted


def test_pending_requests_count_only_when_asked_for():
    report = planner.capacity(plain(), "s").to_dict()
    [answer] = report["flavors"]
    assert (answer["fits"], answer["runs_out_first"]) == (19, "VCPU")
    assert answer["left"] == {"VCPU": 0, "MEMORY_MB": 4 * 8192 - 20 * 1024}
    assert "Not counted: 3 pending requests" in report["basis"]
    assert planner.capacity(plain(), "s", with_pending=True).answers[0].fits == 16


def test_zones():
    assert planner.capacity(plain(), "s", zone="east").answers[0].fits == 4
    for asked, expected in (({"flavors": "s"}, [4, 15]), ({"mix": "s=1,l=1"}, [0, 3])):
        [answer] = planner.capacity(plain(), by="zone", **asked).answers
        assert [part.fits for part in answer.parts] == expected


def test_a_huge_count_is_worked_out_once_for_like_hosts():
    hosts = [{"name": "h", "count": 10_000, "inventories": {"VCPU": 1000, "MEMORY_MB": 2**20}}]
    [answer] = planner.capacity(plain(hosts=hosts), "s").answers
    assert answer.policy_fits == answer.fits == answer.bound == 10_000 * 500 - 1


@pytest.mark.parametrize("mix", ["", "s=0", "s=1.5", "s=1,s=2", "s=99999", "nope=1"])
def test_a_bad_mix_is_refused(mix):
    with pytest.raises(planner.InputError):
        planner.capacity(plain(), mix=mix)


def test_a_storage_pool_that_runs_out_caps_the_cloud_and_each_zone():
    pool = {"name": "ceph", "inventories": {"DISK_GB": 125}, "hosts": ["h"]}
    flavors = [{"name": "s", "vcpus": 2, "ram": 1024, "disk": 10}]
    document = plain(shared_providers=[pool], flavors=flavors)
    [answer] = planner.capacity(document, by="zone").answers
    assert_verifies(answer)
    assert (answer.policy_fits, answer.bound, answer.runs_out_first) == (11, 11, "DISK_GB")
    assert [part.fits for part in answer.parts] == [4, 11]
