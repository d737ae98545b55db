import planner
from solvers.sizing.host_pools import host_pools
from tests.planner.commands.report.clouds import two_pools


def pools(document, policy="nova"):
    found = host_pools(planner.load(document), planner.find_policy(policy))
    return [(pool.name, len(pool.hosts), pool.flavors) for pool in found]


def test_the_example_has_its_three_pools():
    found = pools("example:running-cloud")
    assert [entry[:2] for entry in found] == [("general", 16), ("pinned", 6), ("gpu", 4)]


def test_one_flavor_that_runs_on_both_joins_two_pools():
    cloud = two_pools()
    cloud["flavors"].append({"name": "any", "vcpus": 1, "ram": 1024})
    assert [entry[:2] for entry in pools(cloud)] == [("all hosts", 6)]


def test_pools_need_no_aggregate_and_keep_hosts_that_are_down():
    cloud = two_pools() | {"aggregates": []}
    cloud["hosts"][1]["up"] = False
    cloud["hosts"].append({"name": "toy", "count": 2, "inventories": {"VCPU": 1, "MEMORY_MB": 1}})
    assert pools(cloud) == [
        ("hosts for half", 4, ("half", "whole")),
        ("hosts for small-gpu", 2, ("small-gpu", "large-gpu")),
        ("hosts like toy-1", 2, ()),
    ]


def test_aggregates_part_pools_only_under_their_filter():
    cloud, key = two_pools() | {"servers": []}, "aggregate_instance_extra_specs:c"
    cloud["flavors"] = [
        {"name": name, "vcpus": 1, "ram": 1024, "extra_specs": {key: name}}
        for name in ("general", "gpu")
    ]
    cloud["aggregates"] = [a | {"metadata": {"c": a["name"]}} for a in cloud["aggregates"]]
    assert len(pools(cloud)) == 1
    assert pools(cloud, "nova:enabled_filters=AggregateInstanceExtraSpecsFilter") == [
        ("general", 4, ("general",)),
        ("gpu", 2, ("gpu",)),
    ]
