"""The score, by arithmetic."""

import random

import numpy as np
import pytest

from room_weigher import score
from room_weigher.score import (
    ANYWHERE,
    FlavorWeights,
    Guest,
    Host,
    HostWeights,
    KindWeights,
    Weights,
)
from room_weigher.settings import HostRoom
from solvers.greedy.nova.room.compiled import as_arrays, blank_fleet, compiled, set_host

HOST = Host(cpus=32.0, memory=1000.0, flavors=0b11, cells=2, kinds=(0, 0), near=(0, 1))
# 8 vCPUs and 600 MiB; a cell with 6 pinned CPUs and 100 MiB of huge pages in 400, and one with 2
# and none in 200; then two devices on the first cell and one on the second.
FREE = 8.0, 600.0, 3.0, 6.0, 100.0, 400.0, 2.0, 0.0, 200.0, 2.0, 1.0
PLAIN = Guest(1.0, 0.0, 50.0, 0, False, 0, 0, 1.0, False, False)
PINNED = PLAIN._replace(vcpus=0.0, pinned=2.0, cells=1)
GPU = PLAIN._replace(kinds=1, devices=1)
PAIR = GPU._replace(devices=2, cells=1, near=True)
ZERO, LEVELS = HostWeights(*[0.0] * 8), (0.0, 0.0, 0.0)
NOTHING = Weights((), (), (KindWeights(1.0, 0.0, 0.0, 0.0),), ZERO, (), LEVELS, LEVELS, True)


def keeping(flavor, each=0.0, first=0.0, usable=0.0):
    return NOTHING._replace(flavors=(flavor,), of_flavors=(FlavorWeights(each, first, usable),))


@pytest.mark.parametrize(
    ("guest", "count"),
    [
        (PLAIN._replace(vcpus=3.0), 2),
        (PLAIN._replace(memory=250.0), 2),
        (PLAIN._replace(memory=601.0), 0),
        (PINNED, 3 + 1),
        (PINNED._replace(pinned=8.0), 0),
        (PINNED._replace(huge_pages=True), 2),
        (PINNED._replace(cells=2), 2),  # The second cell has two CPUs, and each guest needs one.
        (PINNED._replace(cells=3), 0),
        (GPU, 3),
        (GPU._replace(kinds=0b10), 0),
        (GPU._replace(devices=3), 1),
        (PAIR, 1),
        (PAIR._replace(devices=3), 0),
    ],
)
def test_how_many_fit(guest, count):
    assert score.room_for(HOST, list(FREE), guest) == count


def test_overcommitted_vcpus_still_leave_room_for_pinned_guests():
    free = [-4.0, *FREE[1:]]
    assert (score.room_for(HOST, free, PLAIN), score.room_for(HOST, free, PINNED)) == (0, 4)


@pytest.mark.parametrize(
    ("weights", "worth"),
    [
        (keeping(GPU, each=1.0, first=10.0, usable=100.0), 3 + 10 + 300),
        (keeping(PAIR._replace(devices=3), each=1.0, first=10.0, usable=100.0), 0),
        (NOTHING._replace(of_host=ZERO._replace(empty=1.0)), 0),
        # 16 of 32 CPUs are free, and 600 of 1,000 MiB.
        (NOTHING._replace(of_host=ZERO._replace(cpus=2.0, cpus_squared=8.0)), 1 + 2),
        (NOTHING._replace(of_host=ZERO._replace(memory=5.0, cpus_by_memory=10.0)), 3 + 3),
        (NOTHING._replace(of_host=ZERO._replace(whole_device=1.0, devices_squared=2.0)), 3 + 18),
        # Three devices need 24 CPUs, so each lacks nothing of half that, and a third of all.
        (
            NOTHING._replace(
                of_kinds=(KindWeights(1.0, 8.0, 0.0, 0.0),), short_of_cpus=(-7.0, -1.0, 0.0)
            ),
            -1,
        ),
        # With four units in a device, half of one is free and a quarter of another.
        (
            NOTHING._replace(
                of_kinds=(KindWeights(4.0, 0.0, 0.0, 100.0),), part_of_device=(1.0, 2.0, 4.0, 8.0)
            ),
            75 + 4 + 2,
        ),
    ],
)
def test_what_room_is_worth(weights, worth):
    assert score.worth(HOST, list(FREE), weights) == pytest.approx(worth)


def test_a_flavor_counts_only_on_its_own_hosts():
    assert score.worth(HOST._replace(flavors=0b10), list(FREE), keeping(PLAIN, each=1.0)) == 0


def test_a_guest_that_chooses_takes_the_lone_device():
    weights, free = keeping(PAIR, first=1.0), list(FREE)
    assert score.score(HOST, free, GPU._replace(chooses=True), weights, free[:]) == (1, 1)
    assert score.score(HOST, free, GPU, weights, free[:]) == (0, score.NOVAS_CHOICE)
    assert free == list(FREE)


@pytest.mark.parametrize(("packs", "pinned"), [(True, [6, 0]), (False, [4, 2])])
def test_a_guest_takes_the_fullest_cell_or_the_emptiest(packs, pinned):
    free = list(FREE[:9])
    score.take(HOST._replace(kinds=(), near=()), free, PINNED, score.NOVAS_CHOICE, packs)
    assert [free[3], free[6]] == pinned
    assert free[:3] == [8, 550, 4]


def test_compiled_scores_agree_to_the_bit():
    rng = random.Random(1)

    def numbers(count):
        return tuple(rng.uniform(-1, 1) for _ in range(count))

    shapes = PLAIN, PINNED, PINNED._replace(cells=2, huge_pages=True), GPU, PAIR
    guests = (*shapes, GPU._replace(kinds=0b10, units=3.0, chooses=True))
    rates = tuple(FlavorWeights(*numbers(3)) for _ in guests)
    kinds = KindWeights(1.0, 4.3, 170.0, 0.1), KindWeights(10.0, 7.0, 90.0, -0.3)
    own, curves = HostWeights(*numbers(8)), (numbers(10), numbers(3), numbers(3))
    weights = Weights(guests, rates, kinds, own, *curves, True)
    host = HOST._replace(flavors=0b111111, kinds=(0, 0, 1, 1), near=(0, 1, ANYWHERE, ANYWHERE))
    most = *FREE, 10, 10
    states = [[float(rng.randint(0, int(n))) for n in most] for _ in range(100)]
    fleet, scores = blank_fleet(len(states), 2, 4), np.zeros(len(states))
    for index, free in enumerate(states):
        free[score.VCPUS] *= 2.3
        set_host(fleet, index, HostRoom(host, tuple(free), ((0, 0, ""),) * 4, {}))
    for guest in guests:
        hosts, trial = np.arange(len(states)), np.zeros(len(most))
        compiled().score_hosts(fleet, hosts, guest, as_arrays(weights), trial, scores)
        assert scores.tolist() == [
            score.score(host, free, guest, weights, free[:])[0] - score.worth(host, free, weights)
            for free in states
        ]
