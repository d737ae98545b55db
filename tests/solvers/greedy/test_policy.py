"""The scheduler protocol, against fresh replays on edited clouds."""

from dataclasses import replace

import pytest

import planner
from instances.formats.result import Placement
from planner.questions.replay import simulate
from solvers import Budget
from tests.solvers.greedy.clouds import cloud_of, host
from tests.tiny import tiny_cloud


class Minimal(planner.Policy):
    """A user's policy, with nothing but `start`, `place` and `release`."""

    name = "minimal"

    def start(self, cloud, seed=0):
        inner = planner.find_policy("worst-fit").start(cloud, seed)

        class Own(planner.Scheduler):
            def place(self, request):
                return inner.place(request)

            def release(self, request):
                inner.release(request)

        return Own()


NAMES = ["nova", "nova-gpu-pack", "best-fit", "random", "proxmox-basic", "proxmox-static"]
every_policy = pytest.mark.parametrize(
    "policy", [*map(planner.find_policy, NAMES), Minimal()], ids=lambda policy: policy.name
)


def placed(scheduler, requests):
    outcomes = map(scheduler.place, requests)
    return [outcome if isinstance(outcome, Placement) else None for outcome in outcomes]


@every_policy
def test_excluding_a_host_is_as_starting_without_it(policy):
    for cloud in map(tiny_cloud, range(25)):
        start = policy.start_forkable(cloud)
        for name in cloud.host_index:
            fork = start.fork()
            fork.exclude([name])
            staying = tuple(s for s in cloud.servers if s.placement.host != name)
            fresh = policy.start(replace(cloud, servers=staying).disable_hosts([name]))
            assert placed(fork, cloud.requests) == placed(fresh, cloud.requests)


@every_policy
def test_forks_go_on_independently_from_where_they_began(policy):
    for cloud in map(tiny_cloud, range(25)):
        expected = placed(policy.start(cloud), cloud.requests)
        scheduler = policy.start_forkable(cloud)
        for turn, request in enumerate(cloud.requests):
            forks = [scheduler.fork()]
            if policy.nova_config:
                forks.append(scheduler.fork(cloud.with_requests(())))
            for fork in forks:
                assert placed(fork, cloud.requests[turn:]) == expected[turn:]
            assert scheduler.explain(request).outcome == scheduler.place(request)


@every_policy
def test_an_excluded_host_takes_its_guests_and_their_group_with_it(policy):
    member = {"group": "g"}
    groups = [{"name": "g", "policy": "affinity"}]
    hosts = [host("a", 8, 8192), host("b", 8, 8192)]
    cloud = cloud_of(hosts, [(1, 1024, member)] * 2, [("a", 1, 1024, member)], server_groups=groups)
    scheduler, (first, second) = policy.start_forkable(cloud), cloud.requests
    assert scheduler.place(first).host == "a"
    scheduler.exclude(["a"])
    scheduler.release(first)
    assert scheduler.place(second).host == "b"


@pytest.mark.parametrize("name", NAMES)
def test_hosts_are_filled_one_by_one_and_nothing_is_held(name):
    hosts = [host("a", 7, 8192), host("b", 8, 8192), host("c", 8, 2048)]
    cloud = cloud_of(hosts, [(2, 1024)])
    scheduler = planner.find_policy(name).start_forkable(cloud)
    for _ in range(2):
        filled = scheduler.fill_hosts(cloud.requests[0], [0, 2])
        assert sorted(placement.host for placement in filled) == ["a"] * 3 + ["c"] * 2


@pytest.mark.parametrize("policy", [planner.find_policy("proxmox:unchecked=true"), Minimal()])
def test_hosts_that_may_not_fill_independently_say_so(policy):
    cloud = cloud_of([host("a", 8, 8192)], [(2, 1024)])
    assert list(policy.start_forkable(cloud).fill_hosts(cloud.requests[0], [0])) == [None]


def test_a_stopped_replay_is_valid_and_counts_what_it_did_not_reach():
    cloud = cloud_of([host("a", 500, 512_000)], [(1, 1024)] * 450)
    budget = Budget(on_progress=lambda progress: progress.value == 200 and budget.stop())
    result = simulate(cloud, planner.find_policy("nova"), 0, budget)
    assert (len(result.placements), len(result.rejected), result.undecided) == (200, 0, 250)
    assert "stopped after 200 of 450" in result.warnings[0]
    assert not planner.verify(cloud, result).violations
    assert simulate(cloud, planner.find_policy("nova"), 0, Budget()).undecided == 0


@pytest.mark.parametrize("method", ["warnings", "not_modelled"])
def test_remarks_that_nothing_would_read_are_refused(method):
    remarks = {method: lambda self: ["licences are ignored"]}
    with pytest.raises(planner.InputError, match=rf"scheduler Old: {method}\(\) .* caveats\(\)"):
        type("Old", (planner.Scheduler,), remarks)
