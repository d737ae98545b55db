"""NUMA cells: a planted violation of each rule, and its valid neighbour."""

import random
from itertools import product

import pytest

from tests.solvers.verify.clouds import broken, cell, cloud_of, guest, judge, on

FLOATING = {"hw:numa_nodes": "1"}
PINNED = {"hw:cpu_policy": "dedicated"}
MIXED = {"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "0"}
REQUIRE = PINNED | {"hw:cpu_thread_policy": "require"}
EMULATOR = {"hw:emulator_threads_policy": "isolate"}
BOTH_SIZES = [cell(hugepages={"1GB": 2, "2MB": 1024})]


def pages(size):
    return {"hw:mem_page_size": size}


def on_one_cell(guests, ratio=1, **fields):
    ratios = {r: {"total": 2**20, "allocation_ratio": ratio} for r in ("VCPU", "MEMORY_MB")}
    cloud = cloud_of(guests, ratios, cells=[cell(**fields)])
    return broken(cloud, *[on(0)] * len(guests))


@pytest.mark.parametrize(
    ("cells", "rules"),
    [((1, 0), []), ((0,), ["cells"]), ((0, 0), ["cells"]), ((0, 2), ["unknown-cell"])],
)
def test_each_guest_cell_has_a_cell_of_its_own(cells, rules):
    cloud = cloud_of([guest({"hw:numa_nodes": "2"}, 2)], cells=[cell(0), cell(1)])
    assert broken(cloud, on(*cells)) == rules


@pytest.mark.parametrize(
    ("before", "specs", "most", "rule"),
    [
        ([guest(PINNED, 3)], PINNED, 5, "dedicated-cpus"),
        ([], PINNED | EMULATOR, 7, "dedicated-cpus"),
        ([], FLOATING, 8, "shared-cpus"),
        ([], MIXED, 9, "shared-cpus"),
        ([guest(FLOATING, 8)], FLOATING, 4, "shared-cpus"),
        ([guest(REQUIRE, 3), guest(REQUIRE, 1)], REQUIRE, 2, "whole-cores"),
        ([guest(PINNED, 1, host="h-1")] * 2, REQUIRE, 4, "whole-cores"),
        ([guest(PINNED | EMULATOR, 1, host="h-1")], REQUIRE, 6, "dedicated-cpus"),
        ([guest(PINNED | EMULATOR, 2, host="h-1")], REQUIRE, 4, "whole-cores"),
    ],
)
def test_cpus(before, specs, most, rule):
    assert on_one_cell([*before, guest(specs, most)], 1.5, threads_per_core=2) == []
    assert on_one_cell([*before, guest(specs, most + 1)], 1.5, threads_per_core=2) == [rule]


def test_thread_policies():
    guests = [guest(REQUIRE), guest(PINNED | {"hw:cpu_thread_policy": "isolate"})]
    threaded = cloud_of(guests, cells=[cell(0, threads_per_core=2), cell(1)])
    assert broken(threaded, on(0), on(1)) == ["trait"]
    assert broken(threaded, on(1)) == ["thread-policy"]
    assert judge(cloud_of(guests, cells=[cell()]), on(0), on(0)).valid[0].request == "g1"


@pytest.mark.parametrize(
    ("ratio", "before", "specs", "most", "rule"),
    [
        (1, [], pages("2MB"), 2048, "pages"),
        (2, [guest(PINNED)], pages("small"), 5120, "pages"),
        (2, [], FLOATING, 6144, "pages"),
        (2, [guest(FLOATING, ram=6144)], PINNED, 6144, "pages"),
        (2, [guest(FLOATING, host="h-1")], PINNED, 5120, "pages"),
        (1, [guest(FLOATING, ram=6144)], FLOATING, 2048, "cell-memory"),
        (1, [guest(FLOATING, ram=4096)] * 2, PINNED | pages("2MB"), 2048, "pages"),
        (1, [guest(FLOATING, ram=3584)] * 2, pages("2MB"), 1024, "cell-memory"),
        (0.5, [], FLOATING, 4096, "cell-memory"),
        (0.5, [guest(FLOATING, ram=4096)], PINNED, 2048, "pages"),
    ],
)
def test_memory(ratio, before, specs, most, rule):
    for ram, rules in (most, []), (most + 2, [rule]):
        assert (
            on_one_cell([*before, guest(specs, ram=ram)], ratio, hugepages={"2MB": 1024}) == rules
        )


@pytest.mark.parametrize(
    ("size", "ram", "stated", "rules"),
    [
        ("1GB", 1024, (), []),
        ("1GB", 1536, (), ["page-size"]),
        ("1GB", 1024, (2048,), ["page-size"]),
        ("large", 1536, (), []),
        ("large", 1536, (2**20,), ["page-size"]),
        ("large", 1024, (4,), ["page-size"]),
        ("large", 3072, (), ["pages"]),
        ("any", 3072, (), []),
        ("any", 3072, (2048,), ["pages"]),
        ("any", 1024, (4, 4), ["page-size"]),
    ],
)
def test_page_sizes(size, ram, stated, rules):
    cloud = cloud_of([guest(pages(size), ram=ram)], cells=BOTH_SIZES)
    assert broken(cloud, on(0, page_sizes_kb=stated)) == rules


def test_an_open_page_size_holds_for_the_whole_life_of_a_guest():
    def rules(last):
        stays = guest(pages("large"), ram=2048)
        early = guest(pages("1GB"), depart=1)
        cloud = cloud_of([stays, early, guest(pages(last), arrive=1)], cells=BOTH_SIZES)
        return broken(cloud, on(0), on(0), on(0))

    assert rules("1GB") == []
    assert rules("2MB") == ["pages"]


@pytest.mark.parametrize("seed", range(40))
def test_open_page_sizes_are_valid_if_some_stated_ones_are(seed):
    rng = random.Random(seed)
    guests = [
        guest(
            pages("large"),
            ram=rng.choice([512, 1024, 2048]),
            arrive=t,
            depart=t + rng.randint(1, 5),
        )
        for t in range(6)
    ]
    cloud = cloud_of(guests, cells=BOTH_SIZES)
    stated = product([on(0, page_sizes_kb=(kb,)) for kb in (2048, 2**20)], repeat=6)
    assert bool(broken(cloud, *[on(0)] * 6)) == all(broken(cloud, *spots) for spots in stated)


def test_open_page_sizes_on_sixteen_cells():
    cells = [
        cell(i, shared_cpus=64, memory_mb=2**15, hugepages={"1GB": 9, "2MB": 4608})
        for i in range(16)
    ]
    guests = [guest(pages("large") | {"hw:numa_nodes": "16"}, 16, 16 * 2048)] * 9
    cloud = cloud_of(guests, {"VCPU": 999}, cells=cells)
    assert broken(cloud, *[on(*range(16))] * 9) == ["pages"]  # 9 GiB holds four guests of 2
