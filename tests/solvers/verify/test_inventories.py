"""Hosts, inventories, traits and providers: a planted violation, and its valid neighbour."""

import pytest

from tests.solvers.verify.clouds import broken, cloud_of, guest, on

FAST = "CUSTOM_FAST"
CARDS = [
    {"name": "fast", "inventories": {"VGPU": 4}, "traits": [FAST]},
    {"name": "slow", "inventories": {"VGPU": {"total": 4, "max_unit": 2}}},
]


def vgpus(**amounts):
    return on(providers={name: {"VGPU": amount} for name, amount in amounts.items()})


@pytest.mark.parametrize(
    ("inventory", "good", "bad", "rule"),
    [
        ({"reserved": 13, "allocation_ratio": 1.5}, 4, 5, "capacity"),
        ({"min_unit": 3}, 3, 2, "min-unit"),
        ({"max_unit": 3}, 3, 4, "max-unit"),
        ({"allocation_ratio": 2}, 16, 17, "max-unit"),
        ({"step_size": 3}, 6, 4, "step-size"),
        ({"step_size": 2, "power_stepping": True}, 8, 6, "step-size"),
        ({"step_size": 3, "power_stepping": True}, 1, 2, "step-size"),
    ],
)
def test_amounts(inventory, good, bad, rule):
    for vcpus, rules in (good, []), (bad, [rule]):
        assert (
            broken(cloud_of([guest(vcpus=vcpus)], {"VCPU": {"total": 16} | inventory}), on())
            == rules
        )


@pytest.mark.parametrize(("enabled", "rules"), [(True, []), (False, ["disabled"])])
def test_a_disabled_host(enabled, rules):
    assert broken(cloud_of([guest()], enabled=enabled), on()) == rules


@pytest.mark.parametrize(
    ("zone", "asked", "rules"),
    [("east", "east", ["zone"]), ("east", "nova", []), ("nova", "nova", ["zone"])],
)
def test_zones(zone, asked, rules):
    top = {"aggregates": [{"name": "a", "hosts": ["h-1"], "metadata": {"availability_zone": zone}}]}
    cloud = cloud_of([guest(availability_zone=asked)], top=top)
    assert broken(cloud, on()) == []
    assert broken(cloud, on(host="h-2")) == rules


@pytest.mark.parametrize("suffix", ["", "1"])
@pytest.mark.parametrize(
    ("wish", "good", "bad"), [("required", "fast", "slow"), ("forbidden", "slow", "fast")]
)
def test_traits_are_those_of_the_providers_that_serve(suffix, wish, good, bad):
    specs = {f"resources{suffix}:VGPU": "1", f"trait{suffix}:{FAST}": wish}
    cloud = cloud_of([guest(specs)], providers=CARDS)
    assert broken(cloud, vgpus(**{good: 1})) == []
    assert broken(cloud, vgpus(**{bad: 1})) == ["trait"]


@pytest.mark.parametrize(("suffix", "rules"), [("", []), ("1", ["trait"])])
def test_a_trait_of_the_host_serves_only_the_unnamed_group(suffix, rules):
    specs = {f"resources{suffix}:VGPU": "1", f"trait{suffix}:{FAST}": "required"}
    assert broken(cloud_of([guest(specs)], providers=CARDS, traits=[FAST]), vgpus(slow=1)) == rules


@pytest.mark.parametrize(
    ("policy", "amounts", "rules"),
    [
        ("none", {"fast": 3}, []),
        ("isolate", {"fast": 3}, ["isolate"]),
        ("isolate", {"fast": 2, "slow": 1}, []),
        ("none", {"slow": 3}, ["max-unit"]),
        ("none", {"fast": 2}, ["resources"]),
        ("none", {"fast": 4}, ["resources"]),
        ("none", {"absent": 3}, ["unknown-provider"]),
    ],
)
def test_named_groups(policy, amounts, rules):
    specs = {"resources1:VGPU": "1", "resources2:VGPU": "2", "group_policy": policy}
    assert broken(cloud_of([guest(specs)], providers=CARDS), vgpus(**amounts)) == rules


def test_a_class_comes_whole_from_one_provider():
    cloud = cloud_of([guest({"resources:VGPU": "2"})], providers=CARDS)
    assert broken(cloud, vgpus(slow=2)) == []
    assert broken(cloud, vgpus(fast=1, slow=1)) == ["resources"]


@pytest.mark.parametrize(("spread", "rules"), [(16, []), (15, ["isolate"])])
def test_sixteen_groups_on_like_cards(spread, rules):
    cards = [{"name": f"c{i}", "inventories": {"VGPU": 2}} for i in range(16)]
    specs = {f"resources{i + 1}:VGPU": "1" for i in range(16)} | {"group_policy": "isolate"}
    amounts = {f"c{i}": 1 for i in range(spread)} | {"c0": 17 - spread}
    assert broken(cloud_of([guest(specs)], providers=cards), vgpus(**amounts)) == rules


def test_a_shared_provider_is_common_to_its_hosts_and_a_volume_takes_no_disk():
    top = {"shared_providers": [{"name": "nfs", "inventories": {"DISK_GB": 10}, "hosts": ["h"]}]}
    guests = [guest(disk=6), guest(disk=4), guest(disk=1), guest(disk=9, boot_from_volume=True)]
    spots = [
        on(host=f"h-{h}", providers={"nfs": {"DISK_GB": n}}) for h, n in [(1, 6), (2, 4), (2, 1)]
    ]
    assert broken(cloud_of(guests, top=top), *spots, on()) == ["capacity"]
