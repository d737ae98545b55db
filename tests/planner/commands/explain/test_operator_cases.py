"""Situations from bug reports and mailing lists, with small numbers."""

import pytest

import planner
from tests.planner.commands.explain.clouds import ask, cloud, conf, fixes, host, two_cells

PINNED = {"hw:cpu_policy": "dedicated"}


def test_a_ratio_does_not_scale_max_unit():
    big = host(vcpus={"total": 48, "allocation_ratio": 4})
    report = ask(cloud([big], vcpus=64, servers=[{"name": "s", "flavor": "tiny", "host": "h"}]))
    [blocker] = report.closest.blockers
    assert (report.stage, blocker.kind) == ("placement", "max_unit")
    assert (blocker.needed, blocker.available) == (64, 48)
    deleting, ratio = report.cannot_help
    assert "Deleting" in deleting and "ratio" in ratio
    assert not report.fixes


def test_huge_pages_are_counted_by_cell():
    specs = PINNED | {"hw:mem_page_size": "1GB"}
    report = ask(cloud([two_cells(hugepages={"1GB": 6})], specs, ram=8192))
    assert report.stage == "NUMATopologyFilter"
    pages = [(b.cell, b.subject, b.needed, b.available) for b in report.closest.blockers]
    assert pages == [(0, "1GB", 8, 6), (1, "1GB", 8, 6)]
    assert "hw:numa_nodes=2" in fixes(report)["cells"].summary


def test_isolate_forbids_hyperthreading():
    specs = PINNED | {"hw:cpu_thread_policy": "isolate"}
    report = ask(cloud([two_cells(threads_per_core=2)], specs))
    assert "forbidden trait HW_CPU_HYPERTHREADING" in report.main_cause
    assert list(fixes(report)) == ["threads"]
    assert "trait list" in report.commands[0].text


@pytest.mark.parametrize("as_batch", [False, True])
def test_twelve_anti_affine_guests_on_ten_hosts(as_batch):
    document = cloud(
        [host(count=10)],
        server_groups=[{"name": "g", "policy": "anti-affinity"}],
        requests=[{"name": "vm", "flavor": "f", "group": "g", "count": 12}],
    )
    report = planner.explain(document) if as_batch else ask(document, count=12, group="g")
    assert (report.placed, report.stage) == (10, "ServerGroupAntiAffinityFilter")
    found = fixes(report)
    assert "Add 2 hosts" in found["hosts"].summary
    assert "max_server_per_host=2" in found["max_server_per_host"].summary
    assert "soft-anti-affinity" in found["soft_policy"].summary
    assert {fix.placed for fix in report.fixes} == {12}
    assert not report.cannot_help
    if as_batch:
        assert report.conflict.minimal and len(report.conflict.requests) == 11


@pytest.mark.parametrize(("limit", "binds"), [(4, True), (5, False)])
def test_max_placement_results(limit, binds):
    report = ask(cloud([host(count=5)]), policy=f"nova:max_placement_results={limit}")
    assert any("max_placement_results" in warning for warning in report.warnings) == binds


def test_one_failed_build_shuts_a_host_out():
    report = ask(cloud([host("a", vcpus=64, failed_builds=1), host("b")]))
    assert (report.placements[0].host, report.choice.decided_by) == ("b", "BuildFailureWeigher")
    assert report.choice.hosts[1].weighers["BuildFailureWeigher"].contribution == -1_000_000


def test_a_host_with_a_failed_build_is_shown_among_many():
    choice = ask(cloud([host("a", failed_builds=1), host("b", count=9)])).choice
    last = choice.hosts[-1]
    assert (last.host, last.rank, last.lost_by) == ("a", 10, "BuildFailureWeigher")
    assert choice.decided_by is None and "9 hosts tie" in choice.summary


def test_a_newer_hypervisor_gets_everything():
    hosts = [host("old", hypervisor_version=8000000), host("new", hypervisor_version=8000001)]
    document = cloud(hosts, servers=[{"name": "s", "flavor": "tiny", "host": "new"}])
    report = ask(document)
    assert report.placements[0].host == "new"
    assert report.choice.decided_by == "HypervisorVersionWeigher"
    assert ask(document, release="yoga").placements[0].host == "old"  # it has no such weigher


def test_an_out_of_tree_filter_qualifies_the_answer(tmp_path):
    policy = conf(tmp_path, "[filter_scheduler]\nenabled_filters = ComputeFilter,LicenceFilter\n")
    report = ask(cloud([host()]), policy=policy)
    assert report.fits is None and report.not_modelled == ("LicenceFilter",)
    assert "not modelled" in report.summary and "LicenceFilter" in report.summary


def test_dead_configuration_is_named(tmp_path):
    text = """[DEFAULT]
ram_weight_multiplier = -1
[filter_scheduler]
enabled_filters = RamFilter,AvailabilityZoneFilter,ComputeFilter
"""
    report = ask(cloud([host()]), policy=conf(tmp_path, text))
    stops = [warning for warning in report.warnings if "stops the scheduler" in warning]
    assert "RamFilter" in stops[0] and "AvailabilityZoneFilter" in stops[1]
    assert any("ram_weight_multiplier" in w and "[DEFAULT]" in w for w in report.warnings)
    assert report.fits
    older = ask(cloud([host()]), policy=conf(tmp_path, text), release="zed")
    assert not any("AvailabilityZoneFilter" in warning for warning in older.warnings)


def test_an_aggregate_key_in_the_wrong_case():
    document = cloud(
        [host("a"), host("b")],
        {"aggregate_instance_extra_specs:ssd": "true"},
        aggregates=[{"name": "fast", "hosts": ["b"], "metadata": {"SSD": "true"}}],
    )
    report = ask(document, policy="nova:enabled_filters=AggregateInstanceExtraSpecsFilter")
    assert report.stage == "AggregateInstanceExtraSpecsFilter"
    assert "'ssd'" in report.main_cause and "did you mean 'SSD'" in report.main_cause
    assert report.closest.hosts == ("b",)
    assert "aggregate_instance_extra_specs:SSD" in report.fixes[0].summary
    assert report.fixes[0].host == "b"


@pytest.mark.parametrize(
    ("asked", "offered", "is_slip"),
    [
        ("A100", "a100", True),
        ("genral", "general", True),
        ("a100", "a10", False),
        ("h100", "a100", False),
        ("trusted", "untrusted", False),
    ],
)
def test_other_hardware_is_not_offered_as_another_spelling(asked, offered, is_slip):
    document = cloud(
        [host("a")],
        {"aggregate_instance_extra_specs:kind": asked},
        aggregates=[{"name": "g", "hosts": ["a"], "metadata": {"kind": offered}}],
    )
    report = ask(document, policy="nova:enabled_filters=AggregateInstanceExtraSpecsFilter")
    assert ("aggregate_value" in fixes(report)) == is_slip
    assert "if that is true there" in fixes(report)["aggregate_key"].summary


@pytest.mark.parametrize(("size", "is_risky"), [({"ram": 4096}, True), ({"vcpus": 4}, False)])
def test_overcommitting_memory_says_what_it_risks(size, is_risky):
    inventories = {"VCPU": {"total": 4}, "MEMORY_MB": {"total": 4096}}
    document = {
        "format": 1,
        "hosts": [{"name": "h", "inventories": inventories}],
        "flavors": [{"name": "f", "vcpus": 1, "ram": 512} | size],
    }
    assert ("can crash" in fixes(ask(document, count=2))["ratio"].summary) == is_risky
