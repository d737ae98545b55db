"""`planner audit`, on situations from operators' bug reports. Figures are worked out by hand."""

import json
import re

import pytest

import planner
from planner.questions.audit.codes import KINDS
from tests.paths import ROOT

SMALL = {"VCPU": 2, "MEMORY_MB": 4096, "DISK_GB": 40}
FILTERS = "ComputeFilter,ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter"


@pytest.fixture
def cloud():
    """Three hosts with room for eight small guests each, and one on each."""
    stock = {"VCPU": 16, "MEMORY_MB": 65536, "DISK_GB": 1000}
    return {
        "name": "region",
        "hosts": [{"name": n, "id": f"rp-{n}", "inventories": dict(stock)} for n in "abc"],
        "flavors": [{"name": "small", "vcpus": 2, "ram": 4096, "disk": 40}],
        "servers": [
            {"name": f"vm-{n}", "id": f"id-{n}", "flavor": "small", "host": n} for n in "abc"
        ],
        "server_groups": [{"name": "db", "policy": "anti-affinity"}],
        "migrations": [],
    }


@pytest.fixture
def conf(tmp_path):
    def conf(filters="", rest=""):
        text = f"[filter_scheduler]\nenabled_filters = {FILTERS},{filters}\n{rest}\n"
        (tmp_path / "nova.conf").write_text(text)
        return tmp_path / "nova.conf"

    return conf


def only(cloud, **options):
    [finding] = planner.audit(cloud, **options).findings
    return finding


def codes(cloud, **options):
    return [finding.code for finding in planner.audit(cloud, **options).findings]


def flavor(cloud, name="odd", specs=None, **sizes):
    cloud["flavors"].append(
        {"name": name, "vcpus": 2, "ram": 1024, "extra_specs": specs or {}} | sizes
    )


def leak(cloud, consumer="ghost", host="a", **held):
    entry = {"consumer": consumer, "host": host} | (held or {"resources": SMALL})
    cloud.setdefault("allocations", []).append(entry)


def test_a_healthy_cloud_has_no_findings(cloud, conf, run, saved):
    ran = run("audit", saved(cloud), "--policy", conf(), "--fail-on", "notice")
    assert (ran.code, ran.err) == (0, "")
    assert ran.out.startswith("region: no findings\nAudited 3 hosts, 3 servers, 1 flavor.")
    assert "Nova 34" in ran.out


def test_an_evacuated_guest_is_still_charged_on_its_dead_source(cloud):
    cloud["hosts"][0]["up"] = False
    cloud["servers"][0]["host"] = "b"
    leak(cloud, "id-a")
    found = only(cloud)
    assert (found.code, found.subject, found.host) == ("dead-host-allocation", "id-a", "a")
    assert found.figures == SMALL
    *looks, change = found.to_dict()["commands"]
    assert change["dangerous"] and change["command"].endswith("unset --provider rp-a id-a")
    assert looks[-1]["command"].endswith("allocation show id-a")
    hidden = planner.audit(cloud).hidden
    assert (hidden.resources, hidden.out_of_service) == ({}, SMALL)


def test_a_leak_hides_capacity(cloud):
    leak(cloud, resources={"VCPU": 6})
    report = planner.audit(cloud)
    assert [(f.code, f.severity) for f in report.findings] == [("leaked-allocation", "error")]
    assert report.hidden.resources == {"VCPU": (8, 14)}
    assert report.hidden.flavors == {"small": (4, 7)}


def test_a_leak_is_suspected_without_the_migrations_and_still_fails(cloud, run, saved):
    leak(cloud)
    cloud["migrations"] = None
    assert (only(cloud).suspected, only(cloud).severity) == (True, "error")
    assert run("audit", saved(cloud)).code == 1


@pytest.mark.parametrize("consumer", ["move", "id-b"])
def test_a_migration_in_flight_is_no_leak(cloud, consumer):
    leak(cloud, consumer)
    assert codes(cloud) == ["leaked-allocation" if consumer == "move" else "doubled-allocation"]
    cloud["migrations"] = [{"id": "move", "server": "vm-b", "source": "a", "destination": "b"}]
    assert codes(cloud) == []


def test_a_leak_on_shared_storage_hides_it_once_from_every_host(cloud):
    for host in cloud["hosts"]:
        del host["inventories"]["DISK_GB"]
    cloud["shared_providers"] = [
        {"name": "nfs", "hosts": list("abc"), "inventories": {"DISK_GB": 600}}
    ]
    leak(cloud, providers={"nfs": {"DISK_GB": 400}})
    hidden = planner.audit(cloud).hidden
    assert (hidden.resources, hidden.flavors) == ({"DISK_GB": (80, 480)}, {"small": (2, 12)})


def test_a_missing_allocation_is_healed_after_a_dry_run(cloud):
    cloud["servers"][1]["resources"] = {}
    found = only(cloud).to_dict()
    assert (found["code"], found["figures"]) == ("missing-allocation", SMALL)
    steps = [("--dry-run" in c["command"], c["dangerous"]) for c in found["commands"]]
    assert steps == [(True, False), (False, True)]


def test_a_lowered_ratio_and_a_broken_group(cloud):
    cloud["hosts"][0]["inventories"] = {"VCPU": 128, "MEMORY_MB": 2**20, "DISK_GB": 9000}
    cloud["servers"].append({"name": "old", "flavor": "small", "host": "a", "count": 97})
    cloud["servers"].append(
        {"name": "db", "flavor": "small", "host": "a", "count": 2, "group": "db"}
    )
    assert [(f.code, f.host, f.figures) for f in planner.audit(cloud).findings] == [
        ("broken-group", "a", {"members": 2, "allowed": 1}),
        ("over-capacity", "a", {"used": 200, "capacity": 128}),
    ]


def test_a_ratio_in_aggregate_metadata_is_dead(cloud):
    cloud["hosts"][0]["inventories"]["VCPU"] = {"total": 4, "allocation_ratio": 4}
    cloud["aggregates"] = [
        {"name": "dense", "hosts": ["a"], "metadata": {"cpu_allocation_ratio": "16"}}
    ]
    assert only(cloud).code == "dead-metadata"
    assert "cpu_allocation_ratio=16" in only(cloud).message and "4 holds" in only(cloud).message


def test_more_hosts_than_placement_returns(cloud, conf):
    found = only(cloud, policy=conf(rest="[scheduler]\nmax_placement_results = 2"))
    assert (found.code, found.figures) == ("placement-limit", {"hosts": 3, "limit": 2})
    assert codes(cloud, policy=conf(rest="[scheduler]\nmax_placement_results = 3")) == []


def test_a_volume_backed_guest_is_charged_no_root_disk(cloud):
    cloud["servers"][0] |= {"boot_from_volume": True, "resources": SMALL | {"DISK_GB": 0}}
    assert codes(cloud) == []
    cloud["servers"][0]["resources"] = SMALL
    assert (only(cloud).code, only(cloud).figures) == ("wrong-allocation", {"DISK_GB": 40})
    assert planner.audit(cloud).hidden.resources == {"DISK_GB": (960, 1000)}


def test_a_newer_hypervisor_gets_everything(cloud):
    for host, version in zip(cloud["hosts"], (8002000, 8002000, 8002001), strict=True):
        host |= {"hypervisor_version": version}
        host["inventories"] = {"VCPU": 256, "MEMORY_MB": 2**20, "DISK_GB": 9000}
    found = only(cloud)
    assert (found.subject, found.figures) == ("HypervisorVersionWeigher", {"c": 12})
    assert codes(cloud, release="2023.1") == []  # that weigher came in 2023.2


def test_a_failed_build_holds_a_host_back(cloud):
    cloud["hosts"][1]["failed_builds"] = 1
    assert (only(cloud).code, only(cloud).host) == ("failed-builds", "b")


def test_packing_on_purpose_is_only_a_notice(cloud):
    cloud["hosts"][0]["inventories"] = {"VCPU": 32, "MEMORY_MB": 60000, "DISK_GB": 900}
    cloud["hosts"][1]["inventories"] = cloud["hosts"][2]["inventories"] = {
        "VCPU": 32,
        "MEMORY_MB": 65536,
        "DISK_GB": 1000,
    }
    assert codes(cloud, policy="nova-pack") == ["packing-weighers"]


def test_an_out_of_tree_filter_is_named(cloud, conf):
    report = planner.audit(cloud, policy=conf("LicenceFilter"))
    assert [(f.code, f.subject) for f in report.findings] == [("not-modelled", "LicenceFilter")]
    assert report.not_modelled == ("LicenceFilter",)


@pytest.mark.parametrize(
    ("release", "removed"),
    [("2023.1", ["RamFilter"]), ("2023.2", ["RamFilter", "AvailabilityZoneFilter"])],
)
def test_removed_filters_and_a_misplaced_multiplier(cloud, conf, release, removed):
    rest = "[DEFAULT]\nram_weight_multiplier = -1\ntransport_url = rabbit://u:hunter2@mq"
    policy = conf("RamFilter,AvailabilityZoneFilter", rest)
    report = planner.audit(cloud, policy=policy, release=release)
    assert [(f.code, f.subject) for f in report.findings] == [
        *(("removed-filter", name) for name in removed),
        ("ignored-option", "ram_weight_multiplier in [DEFAULT]"),
    ]
    assert "hunter2" not in json.dumps(report.to_dict())


def test_an_extra_spec_misses_an_aggregate_by_its_case(cloud, conf):
    flavor(cloud, specs={"aggregate_instance_extra_specs:ssd": "true"})
    cloud["aggregates"] = [{"name": "fast", "hosts": ["a"], "metadata": {"SSD": "true"}}]
    found = only(cloud, policy=conf("AggregateInstanceExtraSpecsFilter"))
    assert (found.code, found.severity) == ("unmatched-extra-spec", "error")
    assert all(w in found.message for w in ("AggregateInstanceExtraSpecsFilter", "'ssd'", "'SSD'"))
    assert (only(cloud).suspected, only(cloud).severity) == (True, "warning")
    assert codes(cloud, policy=conf()) == ["dead-metadata"]


def test_no_ratio_lifts_max_unit(cloud):
    cloud["hosts"][2]["inventories"]["VCPU"] = {"total": 48, "allocation_ratio": 4}
    flavor(cloud, vcpus=64)
    assert only(cloud).code == "impossible-flavor"
    assert "max_unit 48" in only(cloud).message


def test_a_flavor_that_only_lacks_free_room_is_possible(cloud):
    flavor(cloud, vcpus=16)
    assert codes(cloud) == []


@pytest.mark.parametrize(
    ("change", "code"),
    [({"disk": 2000}, "volume-only-flavor"), ({"specs": {"hw:cpu_policy": "x"}}, "invalid-flavor")],
)
def test_other_faults_of_a_flavor(cloud, change, code):
    flavor(cloud, **change)
    assert codes(cloud) == [code]


def test_a_flavor_is_not_judged_on_cells_that_the_instance_lacks(cloud, conf):
    flavor(cloud, specs={"hw:numa_nodes": "2"})
    report = planner.audit(cloud, policy=conf())
    assert [(f.code, f.subject) for f in report.findings] == [
        ("missing-filter", "NUMATopologyFilter")
    ]
    assert report.not_checked == ("whether odd can boot: the instance has no NUMA cells",)


def test_six_of_eight_like_gpus(cloud):
    cloud["hosts"][0]["providers"] = [
        {"name": f"g{n}", "inventories": {"VGPU": 1}} for n in range(8)
    ]
    flavor(cloud, specs={f"resources{n}:VGPU": "1" for n in range(1, 7)} | {"group_policy": "none"})
    assert only(cloud).figures == {"candidates": 8 * 7 * 6 * 5 * 4 * 3}


def test_slow_settings_matter_in_a_large_cloud(cloud, conf):
    policy = conf("NUMATopologyFilter,NumInstancesFilter", "track_instance_changes = false")
    assert codes(cloud, policy=policy) == []
    cloud["hosts"].append(cloud["hosts"][0] | {"name": "more", "id": None, "count": 100})
    assert codes(cloud, policy=policy) == ["slow-setting"] * 2


@pytest.mark.parametrize(
    ("level", "code"), [("error", 0), ("WARNING", 1), ("notice", 1), ("never", 0)]
)
def test_the_exit_code_for_cron(cloud, run, saved, level, code):
    cloud["hosts"][0]["up"] = False
    ran = run("audit", saved(cloud), "--json", "--fail-on", level)
    assert ran.code == code
    assert json.loads(ran.out)["counts"] == {"error": 0, "warning": 1, "notice": 0}


def test_like_findings_are_grouped_and_names_stay_text(cloud, run, saved):
    for number in range(7):
        leak(cloud, f"[red]ghost{number}", resources={"VCPU": 1})
    ran = run("audit", saved(cloud))
    assert (ran.code, ran.out.count("[red]ghost")) == (1, 5)
    assert "leaked-allocation (7)" in ran.out and "and 2 more" in ran.out
    assert run("audit", saved(cloud), "--all").out.count("[red]ghost") == 7


@pytest.mark.parametrize("option", [("--release", "xena"), ("--policy", "first-fit")])
def test_a_bad_option_exits_2(cloud, run, saved, option):
    ran = run("audit", saved(cloud), *option)
    assert (ran.code, option[1] in ran.err) == (2, True)


def test_the_manual_lists_every_code_with_its_severity():
    page = (ROOT / "docs/operators/audit.md").read_text()
    listed = dict(re.findall(r"^\| `([a-z-]+)` \| (error|warning|notice) \|", page, re.MULTILINE))
    assert listed == {code: kind.severity for code, kind in KINDS.items()}


def test_what_there_is_no_time_for_is_listed_as_not_checked():
    document = {
        "hosts": [{"name": "h", "inventories": {"VCPU": 4, "MEMORY_MB": 4096}}],
        "flavors": [{"name": "huge", "vcpus": 1, "ram": 65536}],
    }
    whole, hasty = planner.audit(document), planner.audit(document, time_limit=1e-9)
    assert ([f.code for f in whole.findings], whole.cut_short) == (["impossible-flavor"], False)
    assert (hasty.findings, hasty.cut_short) == ((), True)
    assert "whether huge can boot: time ran out" in hasty.not_checked


def test_a_cut_short_audit_is_undecided_unless_a_finding_fails_it(cloud, run, saved):
    assert run("audit", saved(cloud), "--time-limit", "1e-9").code == 3
    leak = {"consumer": "gone", "host": "h", "resources": {"VCPU": 1}}
    leaky = {"hosts": [{"name": "h", "inventories": {"VCPU": 4}}], "allocations": [leak]}
    assert run("audit", saved(leaky), "--time-limit", "1e-9").code == 1


@pytest.mark.parametrize(
    ("held", "said"),
    [(6144, "6 GiB of 4 GiB of memory"), (4097, "4,097 MiB of 4,096 MiB of memory")],
)
def test_memory_over_capacity_reads_in_gib_unless_that_hides_the_excess(held, said):
    leak = {"consumer": "gone", "host": "h", "resources": {"MEMORY_MB": held}}
    hosts = [{"name": "h", "inventories": {"MEMORY_MB": 4096}}]
    over = planner.audit({"hosts": hosts, "allocations": [leak]}).findings[-1]
    assert (over.subject, over.message) == ("MEMORY_MB", f"h uses {said}")
    assert over.figures == {"used": held, "capacity": 4096}


@pytest.mark.parametrize(
    ("needs", "impossible"),
    [
        (None, ["gpu", "huge"]),
        (["device-resources"], ["huge"]),
        (["cells"], ["gpu", "huge"]),
        ([], []),
    ],
)
def test_a_flavor_is_not_impossible_where_an_inventory_was_not_saved(needs, impossible):
    scope = {"note": "n", "fact": "some inventories", "bears_on": ["bound"], "needs": needs}
    cloud = {
        "hosts": [
            {"name": "a", "inventories": {"VCPU": {"total": 8}, "MEMORY_MB": {"total": 8192}}}
        ],
        "flavors": [
            {"name": "gpu", "vcpus": 1, "ram": 512, "extra_specs": {"resources:VGPU": "1"}},
            {"name": "huge", "vcpus": 64, "ram": 512},
        ],
    } | ({} if needs is None else {"notes": ["n"], "note_scopes": [scope]})
    report = planner.audit(cloud)
    assert [f.subject for f in report.findings if f.code == "impossible-flavor"] == impossible
    unchecked = any(
        "gpu" in what and "lacks some inventories" in what for what in report.not_checked
    )
    assert unchecked == ("gpu" not in impossible)
