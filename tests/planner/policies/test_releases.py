"""The release and the recorded policy, as commands use them. Counts are worked out by hand."""

import pytest

import planner
from instances.errors import InputError
from instances.export import as_instance
from planner.policies.lookup import policy_for

SMALL = {"name": "s", "vcpus": 4, "ram": 8192}
# Only the weigher of hypervisor versions, which came in 2023.2, prefers the smaller host.
VERSIONS = {
    "hosts": [
        {
            "name": name,
            "hypervisor_version": version,
            "inventories": {"VCPU": n, "MEMORY_MB": n * 4096},
        }
        for name, version, n in (("roomy", 6002000, 64), ("patched", 6002001, 48))
    ],
    "flavors": [SMALL],
    "requests": [{"name": "r", "flavor": "s"}],
}


def small_pages(ratio=1.0, **more):
    """A cell of 64 GiB has 16 GiB of small pages, and one pinned guest of 12 GiB runs on it."""
    cell = {"id": 0, "dedicated_cpus": 16, "memory_mb": 65536, "hugepages": {"1GB": 48}}
    memory = {"total": 65536, "allocation_ratio": ratio}
    specs = {"hw:cpu_policy": "dedicated"}
    return {
        "hosts": [{"name": "h", "inventories": {"PCPU": 16, "MEMORY_MB": memory}, "cells": [cell]}],
        "flavors": [{"name": "pinned", "vcpus": 2, "ram": 12288, "extra_specs": specs}],
        "servers": [{"name": "old", "flavor": "pinned", "host": "h"}],
        **more,
    }


def admitted(result):
    return result.objectives["admitted"].value


@pytest.mark.parametrize(
    ("recorded", "given", "host"),
    [
        ({}, {}, "patched"),
        ({}, {"release": "2023.1"}, "roomy"),
        ({"release": 2023.1}, {}, "roomy"),
        ({"release": "2023.1"}, {"release": "2023.2"}, "patched"),
        ({}, {"policy": "nova:release=antelope", "release": "2024.1"}, "roomy"),
        ({"policy": "nova:hypervisor_version_weight_multiplier=0"}, {}, "roomy"),
        ({"policy": "worst-fit"}, {"policy": "nova"}, "patched"),
    ],
)
def test_the_option_comes_before_the_flag_and_the_flag_before_the_instance(recorded, given, host):
    assert planner.simulate(VERSIONS | recorded, **given).placements[0].host == host


def test_an_instance_cannot_name_a_file_as_its_policy(tmp_path):
    (conf := tmp_path / "nova.conf").write_text("[scheduler]\nmax_attempts = 2\n")
    for spec in str(conf), f"{conf}:max_attempts=1":
        with pytest.raises(InputError, match="no built-in policy is named"):
            policy_for(planner.load(VERSIONS | {"policy": spec}))


@pytest.mark.parametrize("ratio", [1.0, 1.5])
@pytest.mark.parametrize(("release", "fits"), [("2024.1", 4), ("2025.1", 0)])
def test_pinned_guests_fill_the_cells_memory_or_its_small_pages(release, fits, ratio):
    [answer] = planner.capacity(small_pages(ratio), release=release, workers=1).answers
    assert (answer.policy_fits, answer.fits, answer.bound) == (fits, fits, fits)


def test_the_release_binds_the_replay_the_optimum_and_the_verifier_alike():
    requests = [{"name": "r", "flavor": "pinned", "count": 6}]
    cloud = small_pages(1.5, requests=requests, release="2024.1")
    replay, best = planner.simulate(cloud), planner.solve(cloud, workers=1)
    assert (admitted(replay), admitted(best), best.status) == (4, 4, "optimal")
    assert planner.verify(cloud, best).valid
    assert not planner.verify(cloud, best, release="2025.1").valid
    assert not any("breaks" in text for text in planner.explain(cloud, flavor="pinned").warnings)
    report = planner.regret(cloud, ["nova", "nova:release=2026.2"], workers=1)
    assert sorted(admitted(entry.optimum) for entry in report.policies) == [0, 4]


def test_the_verifier_refuses_pinned_guests_past_the_cells_memory():
    cloud = small_pages(1.5, requests=[{"name": "r", "flavor": "pinned", "count": 5}])
    placed = [{"request": r.name, "host": "h", "cells": [0]} for r in planner.load(cloud).requests]
    [fault] = planner.verify(cloud, {"placements": placed}, release="2024.1").violations
    assert fault.rule == "pinned-memory"


def test_a_study_compares_releases(tmp_path):
    base = planner.load(small_pages(requests=[{"name": "r", "flavor": "pinned"}], release="2024.1"))
    (tmp_path / "base.json").write_text(as_instance(base).to_json())
    study = {"base": str(tmp_path / "base.json"), "scenarios": [{"name": "new", "release": 2025.1}]}
    report = planner.whatif(study, workers=1, cache=tmp_path / "cache")
    assert [run.result["objectives"]["admitted"] for run in report.runs] == [1, 0]


def edge_only(metadata, **request):
    """Only the host `edge`, whose aggregate has this metadata, is large enough."""
    hosts = [
        {"name": name, "inventories": {"VCPU": n, "MEMORY_MB": n * 4096}}
        for name, n in (("plain", 1), ("edge", 16))
    ]
    return {
        "hosts": hosts,
        "aggregates": [{"name": "e", "hosts": ["edge"], "metadata": metadata}],
        "flavors": [SMALL],
        "requests": [{"name": "r", "flavor": "s", **request}, {"name": "any", "flavor": "s"}],
    }


@pytest.mark.parametrize(
    ("cloud", "counts"),
    [
        (
            edge_only({"availability_zone": "edge"}, availability_zone="nova"),
            {"2023.1": 1, "2023.2": 2},
        ),
        (edge_only({"filter_tenant_id2": "p"}, project="p"), {"2024.1": 2, "2024.2": 1}),
    ],
)
def test_filters_act_as_in_their_release(cloud, counts):
    policy = "nova:enabled_filters=AvailabilityZoneFilter,AggregateMultiTenancyIsolation"
    for release, count in counts.items():
        assert admitted(planner.simulate(cloud, policy, release=release)) == count
        assert admitted(planner.solve(cloud, policy=policy, release=release, workers=1)) == count


def test_tune_searches_no_option_that_the_release_lacks():
    from planner.commands.tune.space import space_of

    cloud = planner.load(VERSIONS)
    old, new = (space_of(cloud, policy_for(cloud, None, r), False) for r in ("2023.1", "2023.2"))
    later = {"hypervisor_version_weight_multiplier", "num_instances_weight_multiplier"}
    assert new.values.keys() - old.values.keys() == later
    assert not any("weight_classes" in line for line in old.lines(old.present))


def test_a_counterexample_records_the_release_in_which_it_was_found():
    cloud = VERSIONS | {"requests": [{"name": "r", "flavor": "s", "count": 12}]}
    report = planner.counterexample(cloud, release="2023.1", workers=1)
    assert report.loss.instance.release == "2023.1"
