"""The count of allocation candidates, in Python and compiled, against brute force and Nova."""

import random
from collections import Counter
from itertools import product

import pytest

from instances.formats.caveats import texts
from tests.nova.clouds import GPU, build, flavor, host, start
from tests.nova.compare import differences
from tests.paths import TESTS


def listed(cloud, placed_first=0, **options):
    """Whether the last request lands, and a test of whether Placement lists more than a limit."""

    def run(limit):
        scheduler = start(cloud, max_placement_results=limit, **options)
        for request in cloud.requests[:placed_first]:
            scheduler.place(request)
        fork = scheduler.fork()  # Its warnings start afresh.
        landed = hasattr(fork.place(cloud.requests[-1]), "host")
        return landed, any("max_placement_results" in text for text in texts(fork.caveats()))

    return run(1)[0], lambda limit: run(limit)[1]


def assert_lists(cloud, expected, **options):
    landed, exceeds = listed(cloud, **options)
    assert landed == (expected > 0)
    assert not exceeds(max(expected, 1))
    assert expected < 2 or exceeds(expected - 1)


def test_like_groups_are_counted_as_every_assignment_to_providers(either_way):
    rng, counts = random.Random(0), set()
    for _ in range(60):
        sizes = [(rng.randint(1, 6), rng.randint(1, 6)) for _ in range(rng.randint(1, 4))]
        groups, amount, isolate = rng.randint(1, 4), rng.randint(1, 3), rng.random() < 0.4
        providers = [
            {"name": f"gpu{n}", "inventories": {"VGPU": {"total": total, "max_unit": most}}}
            for n, (total, most) in enumerate(sizes)
        ]
        specs = {f"resources{n}:VGPU": str(amount) for n in range(groups)}
        specs["group_policy"] = "isolate" if isolate else "none"
        expected = sum(
            all(
                n * amount <= min(sizes[provider]) and (n == 1 or not isolate)
                for provider, n in Counter(chosen).items()
            )
            for chosen in product(range(len(sizes)), repeat=groups)
        )
        assert_lists(build([host("a", providers=providers)], [flavor("f", specs)], ["f"]), expected)
        counts.add(expected)
    assert {0, 1} < counts
    assert max(counts) > 16


@pytest.mark.parametrize(("taken", "expected"), [(0, 5 * 4), (1, 3 * 2), (2, 0)])
def test_devices_are_told_apart(taken, expected):
    pools = [{"name": "near", "count": 2, **GPU}, {"name": "far", "count": 3, **GPU}]
    pair = flavor("pair", {"pci_passthrough:alias": "gpu:2"})
    aliases = [{"name": "gpu", **GPU}]
    cloud = build([host("a", pci=pools)], [pair], ["pair"] * (taken + 1), pci_aliases=aliases)
    assert_lists(cloud, expected, placed_first=taken, pci_in_placement=True)


def test_unlike_groups_that_compete_for_a_provider_are_searched():
    """Each group fits either provider alone, but only the larger has room for the larger group."""
    providers = [{"name": f"gpu{n}", "inventories": {"VGPU": n}} for n in (1, 2)]
    specs = {"resources1:VGPU": "1", "resources2:VGPU": "2", "group_policy": "none"}
    cloud = build([host("a", count=3, providers=providers)], [flavor("f", specs)], ["f"])
    assert_lists(cloud, 3)


def test_the_replay_agrees_with_nova(either_way):
    assert differences(TESTS / "nova" / "cases" / "gpu-1") == []
