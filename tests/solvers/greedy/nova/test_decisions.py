"""The loop that skips blocks of hosts, against Nova's rule written out for every host."""

import random

import numpy as np
import pytest

from instances.formats.result import Placement
from solvers import code_cache
from solvers.greedy.nova import compilation
from solvers.greedy.nova.decisions import drawn
from solvers.greedy.nova.draws import draws
from solvers.greedy.simulate import Simulation
from tests.nova.clouds import PINNED, build, cells, flavor, host, replay, start

SIZES = {"s": (1, 1024), "m": (2, 8192), "l": (8, 4096)}


def timed_requests(rng, names, count):
    return [
        {"flavor": rng.choice(names), "arrive": n, "depart": n + rng.randint(1, count)}
        for n in range(count)
    ]


def by_arithmetic(cloud, free, cpu_multipliers, ram_multiplier, subset, seed):
    """The host of each arrival, or None. `free` has each host's vCPUs and memory."""
    homes = {}
    for arrives, request in cloud.timeline():
        size = request.demand.flavor.vcpus, request.demand.flavor.ram
        if arrives:
            able = np.flatnonzero((free >= size).all(axis=1))
            stream, homes[request] = np.random.default_rng((seed, len(homes))), None
            if len(able):
                cpu, ram = (free[able] / free[able].max(axis=0)).T
                weights = cpu * cpu_multipliers[able] + ram * ram_multiplier
                best = able[np.argsort(-weights, kind="stable")[:subset]]
                homes[request] = best[stream.integers(len(best))]
        if homes[request] is not None:
            free[homes[request]] += np.multiply(size, -1 if arrives else 1)
    return [None if home is None else f"h{home}" for home in homes.values()]


@pytest.mark.parametrize(("cpu", "ram", "subset"), [(1, 1, 1), (-1, -1, 3), (2, -1, 40), (0, 0, 2)])
def test_many_hosts_are_ranked_as_by_arithmetic(either_way, cpu, ram, subset):
    rng = random.Random(subset)
    free = np.array([(rng.choice([4, 8, 12]), rng.choice([8192, 16384])) for _ in range(100)])
    hosts = [
        {"name": f"h{n}", "inventories": {"VCPU": vcpus, "MEMORY_MB": memory}}
        for n, (vcpus, memory) in enumerate(free.tolist())
    ]
    own = [*range(20, 70, 3), *range(96, 100)]
    metadata = {"cpu_weight_multiplier": "-1.5"}
    aggregates = [{"name": "a", "hosts": [f"h{n}" for n in own], "metadata": metadata}]
    flavors = [flavor(name, None, *size) for name, size in SIZES.items()]
    cloud = build(hosts, flavors, timed_requests(rng, [*SIZES], 600), aggregates=aggregates)
    multipliers = np.where(np.isin(range(100), own), -1.5, cpu)
    expected = by_arithmetic(cloud, free, multipliers, ram, subset, seed=7)
    assert None in expected

    options = {"cpu_weight_multiplier": cpu, "ram_weight_multiplier": ram}
    outcomes = replay(cloud, seed=7, host_subset_size=subset, **options)
    assert [getattr(outcome, "host", None) for outcome in outcomes] == expected


@pytest.mark.parametrize("multiplier", [1, -1])
def test_searching_only_some_hosts_finds_the_best_of_all(either_way, multiplier):
    """`explain` searches and weighs every host. Huge pages run out where CPUs do not."""
    rng = random.Random(multiplier)
    hosts = [
        host(f"h{n}", cells=cells(hugepages={"1GB": rng.choice([1, 4, 8])}))
        if n % 5
        else host(f"h{n}")
        for n in range(70)
    ]
    huge = PINNED | {"hw:mem_page_size": "1GB"}
    flavors = [flavor("plain"), flavor("pinned", PINNED, 6), flavor("huge", huge, 2, 4096)]
    cloud = build(hosts, flavors, timed_requests(rng, ["plain", "pinned", "huge", "huge"], 250))
    options = {"ram_weight_multiplier": multiplier}
    scheduler, in_batches = start(cloud, **options), iter(replay(cloud, **options))
    for arrives, request in cloud.timeline():
        if arrives:
            best = next(iter(scheduler.fork().explain(request).ranking), None)
            assert getattr(scheduler.place(request), "host", None) == best
            assert getattr(next(in_batches), "host", None) == best
        else:
            scheduler.release(request)


def test_guests_of_a_batch_can_be_released_singly_and_in_a_fork():
    cloud = build([host("a", {"VCPU": 4})], [flavor("f")], ["f"] * 4)
    first, second, third, fourth = cloud.requests
    scheduler = start(cloud)
    Simulation(scheduler, [(True, first), (True, second)]).advance(2)
    fork = scheduler.fork()
    fork.release(first)
    assert [isinstance(fork.place(r), Placement) for r in (third, fourth)] == [True, False]
    refused, placed = scheduler.play([(True, third), (False, second), (True, fourth)])
    assert (refused.stage, placed.host) == ("placement", "a")


def test_a_fork_onto_an_edited_cloud_gives_back_what_a_guest_held():
    flavors = [flavor("large", vcpus=4), flavor("small", vcpus=1)]
    cloud = build([host("a", {"VCPU": 4})], flavors, ["large", *["small"] * 5])
    large, *small = cloud.requests
    scheduler = start(cloud)
    scheduler.play([(True, large)])
    outcomes = scheduler.fork(cloud).play([(False, large), *((True, guest) for guest in small)])
    assert [isinstance(outcome, Placement) for outcome in outcomes] == [True] * 4 + [False]


def test_a_cloud_without_hosts_refuses_everyone(either_way):
    cloud = build([host("a")], [flavor("f"), flavor("p", PINNED)], ["f", "p"]).remove_hosts(["a"])
    assert [outcome.reason for outcome in replay(cloud)] == ["the cloud has no hosts"] * 2


@pytest.mark.parametrize("seed", [0, 5, 2**32 + 1, -1])
def test_the_draws_are_numpys(seed):
    expected = [np.random.default_rng((seed % 2**64, n)).integers(7) for n in range(1000, 1100)]
    assert [drawn(draw, 7) for draw in draws(seed, 1000, 100)] == expected


def test_a_replay_goes_on_in_python_while_the_cache_is_filled(monkeypatch, tmp_path):
    started = []
    monkeypatch.setenv("PLANNER_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(code_cache, "_start_compiling", lambda *call: started.append(call[1]))
    for name, value in {"compiled": {}, "_spent": 0, "_next_try": 0}.items():
        monkeypatch.setattr(compilation.run, name, value)
    [placed] = replay(build([host("a")], [flavor("f")], ["f"]))
    assert (placed.host, started, compilation.run.compiled) == ("a", [compilation.__name__], {})
