"""A missing fact leaves open only what it concerns. The figures come from arithmetic."""

import pytest

import planner


def cloud(specs=None, disk=0, **more):
    """Three hosts, each with room for four guests by CPU and 1,000 GiB of disk."""
    inventories = {"VCPU": 4, "MEMORY_MB": 8192, "DISK_GB": 1000}
    return {
        "hosts": [{"name": name, "inventories": inventories} for name in "abc"],
        "flavors": [
            {"name": "f", "vcpus": 1, "ram": 512, "disk": disk, "extra_specs": specs or {}}
        ],
        **more,
    }


def noted(**scope):
    return {"notes": ["n"], "note_scopes": [{"note": "n", "fact": "a fact", **scope}]}


def ranges(instance):
    [answer] = planner.capacity(instance, "f").to_dict()["flavors"]
    return [(answer[key]["low"], answer[key]["high"]) for key in ("policy_range", "range")]


@pytest.mark.parametrize(("hosts", "low"), [(["a"], 8), (["a", "c"], 4), ([], 0)])
def test_a_restriction_on_some_hosts_leaves_the_room_of_the_others(hosts, low):
    assert ranges(cloud(**noted(bears_on=["scheduler", "best"], hosts=hosts))) == [(low, 12)] * 2


@pytest.mark.parametrize(
    ("hosts", "expected"),
    [("", (2, 6)), ("a", (1, 5)), ("abc", (3, 3))],  # Three guests are more than one pool holds.
)
def test_a_suspected_pool_counts_once_at_the_low_end(hosts, expected):
    servers = [{"name": f"on-{host}", "flavor": "f", "host": host} for host in hosts]
    hint = noted(needs=["DISK_GB"], hosts=list("abc"))
    assert ranges(cloud(disk=400, servers=servers, **hint)) == [expected] * 2


@pytest.mark.parametrize(
    ("spec", "hosts", "code"),
    [
        ("label", "a", 0),
        ("ssd", "a", 3),
        ("ssd", "abc", 0),
        ("aggregate_instance_extra_specs:ssd", "abc", 0),
        ("aggregate_instance_extra_specs:ssd", "ab", 3),
        ("aggregate_instance_extra_specs:nvme", "abc", 3),
        ("hypervisor_type", "a", 3),
    ],
)
def test_a_spec_whose_filter_is_off_counts_where_it_may_bind(run, saved, spec, hosts, code):
    aggregates = [{"name": "fast", "hosts": list(hosts), "metadata": {"ssd": "true"}}]
    requests = [{"name": "r", "flavor": "f"}]
    done = run("solve", saved(cloud({spec: "true"}, aggregates=aggregates, requests=requests)))
    assert (done.code, f"{spec} is not applied" in " ".join(done.out.split())) == (code, True)
