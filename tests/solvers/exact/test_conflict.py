import pytest

import planner
from solvers.budget import Budget
from solvers.exact.conflict import minimal_conflict
from solvers.exact.subproblems import requiring
from tests.brute_force import brute_force
from tests.tiny import tiny_cloud


def all_fit(cloud, requests):
    return brute_force(requiring(cloud, requests))[0] == len(requests)


@pytest.mark.parametrize("seed", range(100))
def test_a_conflict_is_one_by_brute_force_and_nothing_can_be_dropped(seed):
    cloud = tiny_cloud(seed)
    conflict = minimal_conflict(cloud, cloud.requests, Budget(60, 1))
    assert (conflict is None) == all_fit(cloud, cloud.requests)
    if conflict:
        core = [cloud.request_named[name] for name in conflict.requests]
        assert conflict.proven and conflict.minimal and conflict.limits
        assert not all_fit(cloud, core)
        assert all(all_fit(cloud, [r for r in core if r is not dropped]) for dropped in core)


@pytest.mark.parametrize(
    ("wanted", "size", "limit"),
    [
        (
            {"flavor": "small", "count": 12, "group": "ha"},
            11,
            "group ha (anti-affinity, at most 1 a host)",
        ),
        (
            {"flavor": "fat", "count": 30},
            21,
            "MEMORY_MB: 80 GiB free in all, on h-1, h-2, h-3 and 7 more",
        ),
    ],
)
def test_the_limit_that_binds_is_named(wanted, size, limit):
    cloud = planner.load(
        {
            "hosts": [{"name": "h", "count": 10, "inventories": {"VCPU": 16, "MEMORY_MB": 8192}}],
            "flavors": [
                {"name": "small", "vcpus": 1, "ram": 512},
                {"name": "fat", "vcpus": 1, "ram": 4096},
            ],
            "server_groups": [{"name": "ha", "policy": "anti-affinity"}],
            "requests": [{"name": "bystander", "flavor": "small"}, {"name": "r", **wanted}],
        }
    )
    conflict = minimal_conflict(cloud, cloud.requests, Budget())
    assert (len(conflict.requests), conflict.limits) == (size, (limit,))
