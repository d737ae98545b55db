"""The online scheduler against the verifier and brute force."""

from dataclasses import dataclass, replace

import pytest

import planner
from instances.formats.caveats import PACKINGS, Caveat
from instances.formats.result import Placement
from instances.model.rules import Rules
from planner.policies.lookup import find_policy
from planner.questions.replay import simulate
from solvers import Simulation
from solvers.greedy.classic import best_way
from solvers.greedy.classic.heuristics import first_fit
from solvers.greedy.classic.policy import ScoringPolicy
from solvers.model import fits
from solvers.verify import check
from tests.brute_force import candidates
from tests.solvers.greedy.clouds import cloud_of, host, hosts_of
from tests.tiny import tiny_cloud

NAMES = [
    "first-fit",
    "best-fit",
    "worst-fit",
    "dot-product",
    "random",
    "fgd",
    "proxmox-basic",
    "proxmox-static",
]


def valid_next(cloud, placed, request, on):
    """The soft misses with each valid placement of one more request."""
    verdicts = (check(cloud, [*placed, option]) for option in candidates(request, on))
    return [verdict.soft_misses for verdict in verdicts if not verdict.violations]


def assert_exact(cloud, policy):
    placed = []
    for outcome in Simulation(policy.start(cloud), cloud.timeline()):
        request = cloud.request_named[outcome.request]
        if isinstance(outcome, Placement):
            chosen = cloud.hosts[cloud.host_index[outcome.host]]
            fewest = min(valid_next(cloud, placed, request, chosen))
            placed.append(outcome)
            verdict = check(cloud, placed)
            assert not verdict.violations
            assert verdict.soft_misses <= fewest or outcome.page_sizes_kb
        elif not any(placement.page_sizes_kb for placement in placed):
            assert not any(valid_next(cloud, placed, request, on) for on in cloud.hosts)


@pytest.mark.parametrize("search", ["listed", "depth-first", "cp-sat"])
def test_a_guest_is_rejected_only_if_it_fits_nowhere_and_misses_least(search, monkeypatch):
    if search != "listed":
        monkeypatch.setattr(fits, "_MOST_WAYS", 0)
        monkeypatch.setattr(fits, "_SAMPLES", 1)
    if search == "cp-sat":
        monkeypatch.setattr(best_way, "_MOST_STEPS", 0)
    for seed in range(70):
        assert_exact(tiny_cloud(seed), find_policy(NAMES[seed % len(NAMES)]))


def test_the_one_free_combination_of_sixteen_cells_is_found():
    cells = [{"id": n, "dedicated_cpus": 2, "memory_mb": 1024} for n in range(16)]
    inventories = {"PCPU": {"total": 32}, "MEMORY_MB": {"total": 16384, "reserved": 0}}
    specs = {"hw:cpu_policy": "dedicated", "hw:numa_nodes": "8"}
    busy = [0, 3, 5, 6, 9, 10, 12, 15]
    cloud = planner.load(
        {
            "hosts": [{"name": "h", "inventories": inventories, "cells": cells}],
            "flavors": [{"name": "wide", "vcpus": 16, "ram": 4096, "extra_specs": specs}],
            "servers": [{"name": "old", "flavor": "wide", "host": "h", "cells": busy}],
            "requests": [{"name": "new", "flavor": "wide", "count": 2}],
        }
    )
    result = simulate(cloud, find_policy("first-fit"))
    assert [set(p.cells) for p in result.placements] == [set(range(16)) - set(busy)]
    assert [rejection.request for rejection in result.rejected] == ["new-2"]


@pytest.mark.parametrize(
    ("name", "expected"),
    # Free shares before the guest, CPU and memory: a .5 .5, b .25 .25, c 1 1, d .75 .75.
    [("first-fit", "a"), ("best-fit", "b"), ("worst-fit", "c"), ("dot-product", "d")],
)
def test_each_classic_takes_its_own_host(name, expected):
    hosts = [host("a", 8, 8192), host("b", 8, 8192), host("c", 32, 32768), host("d", 4, 4096)]
    servers = [("a", 4, 4096), ("b", 6, 6144), ("d", 1, 1024)]
    cloud = cloud_of(hosts, [(2, 2048)], servers)
    assert hosts_of(simulate(cloud, find_policy(name))) == [expected]


def test_random_follows_the_seed():
    cloud = cloud_of([host("h", 64, 65536, count=8)], [(1, 512, {"count": 30})])
    one, again, other = (simulate(cloud, find_policy("random"), seed) for seed in (1, 1, 2))
    assert hosts_of(one) == hosts_of(again) != hosts_of(other)


def test_outcomes_are_in_order_of_scheduling_and_departures_make_room():
    times = [{"arrive": 5}, {"arrive": 0, "depart": 5}, {"arrive": 1, "depart": 2}]
    cloud = cloud_of([host("h", 2, 2048)], [(2, 1024, when) for when in times])
    result = simulate(cloud, find_policy("best-fit"))
    assert [placement.request for placement in result.placements] == ["r1", "r0"]
    assert [(r.request, r.stage) for r in result.rejected] == [("r2", "placement")]
    assert (result.status, result.policy) == ("heuristic", "best-fit")
    assert [(o.value, o.bound) for o in result.objectives.values()] == [
        (2, None),
        (0, None),
        (1, None),
    ]


@pytest.mark.parametrize("name", NAMES)
def test_requests_from_outside_the_cloud_are_accepted(name):
    scheduler = find_policy(name).start(cloud_of([host("h", 4, 4096)], []))
    [stranger] = cloud_of([host("other", 4, 4096)], [(2, 1024)]).requests
    copies = [replace(stranger, name=f"copy{n}") for n in range(3)]
    assert [isinstance(scheduler.place(r), Placement) for r in copies] == [True, True, False]
    scheduler.release(copies[0])
    assert scheduler.place(copies[2]).host == "h"


@pytest.mark.parametrize("name", NAMES)
def test_a_cloud_without_hosts_rejects(name):
    result = simulate(cloud_of([], [(1, 512)]), find_policy(name))
    assert [rejection.reason for rejection in result.rejected] == ["the cloud has no hosts"]


@dataclass(frozen=True)
class Fussy(Rules):
    def on(self, cloud):
        return self

    def host_key(self, host):
        return host.name

    def guest_key(self, request):
        return request.project

    def refusal(self, request, host):
        barred = host.name == "a" or request.project == "banned"
        return ("Bouncer", "not on the list") if barred else None

    def guest_limit(self, host):
        return "Counter", 2

    def unapplied(self, cloud):
        yield Caveat("the dress code is not applied", PACKINGS, "dress code")


class FussyFirstFit(ScoringPolicy):
    rules = Fussy()


def test_the_rules_of_filters_are_kept():
    requests = [(1, 512, {"project": "banned"}), (1, 512), (1, 512)]
    cloud = cloud_of([host("a", 8, 8192), host("b", 8, 8192)], requests, [("b", 1, 512)])
    result = simulate(cloud, FussyFirstFit("fussy", first_fit))
    assert hosts_of(result) == ["b"]
    assert [rejection.stage for rejection in result.rejected] == ["Bouncer", "Counter"]
    assert "dress code" in result.not_modelled
    assert "the dress code is not applied" in result.warnings
