"""A setting makes an answer unknown only if it can affect a guest of that answer.

The plain cloud has three hosts with memory for eight guests each, and three run, so 21 more fit.
"""

import json
from pathlib import Path

import pytest

import planner
from tests.cases.conftest import QUICK, read

CASES = Path(__file__).parent / "diagnosis"
DEPLOYERS = sorted(Path(__file__).with_name("deployers").glob("*.conf"))
PLAIN = read(CASES / "conf-default-architecture" / "cloud.json")
FILTERS = "[filter_scheduler]\nenabled_filters = ComputeFilter,ServerGroupAntiAffinityFilter,"
HINTED = FILTERS + "DifferentHostFilter"
ISOLATED = FILTERS + "IsolatedHostsFilter\nisolated_images = 1f\nisolated_hosts = c-3"
FORMATS = "[scheduler]\nquery_placement_for_image_type_support = true"
ROUTED = "[scheduler]\nquery_placement_for_routed_network_aggregates = true"
METRICS = "[metrics]\nweight_setting = cpu.percent=-1"
ARCHITECTURE = "[filter_scheduler]\nimage_properties_default_architecture = "
RAW, QCOW2 = "COMPUTE_IMAGE_TYPE_RAW", "COMPUTE_IMAGE_TYPE_QCOW2"


def hosts(*own):
    """The plain cloud's hosts, each with more fields."""
    size = {"inventories": PLAIN["hosts"][0]["inventories"]}
    return {"hosts": [size | {"name": f"c-{n}"} | more for n, more in enumerate(own, 1)]}


def traits(*own):
    return hosts(*({"traits": listed} for listed in own))


def aggregate(name, members, **metadata):
    return {"aggregates": [{"name": name, "hosts": members, "metadata": metadata}]}


def asking(**fields):
    return {"requests": [{"name": "new", "flavor": "m", "count": 24, **fields}]}


@pytest.fixture
def conf(tmp_path):
    def conf(text, name="nova.conf"):
        (path := tmp_path / name).write_text(text)
        return path

    return conf


@pytest.mark.parametrize(
    ("case", "policy"),
    [
        ("conf-hint-filters-and-prefilters", CASES / "conf-hint-filters-and-prefilters/etc-nova"),
        ("conf-default-architecture", CASES / "conf-default-architecture/nova.conf"),
        *(("conf-default-architecture", path) for path in DEPLOYERS),
    ],
    ids=lambda value: getattr(value, "stem", None),
)
def test_stock_settings_give_definite_figures(run, case, policy):
    asked = CASES / case / "cloud.json", "--policy", policy, *QUICK, "--json"
    capacity, report = run("capacity", *asked), run("report", *asked)
    assert (capacity.code, report.code) == (0, 0)
    room, whole = json.loads(capacity.out), json.loads(report.out)
    [answer] = room["flavors"]
    assert answer["policy_range"] == answer["range"] == {"low": 21, "high": 21}
    assert room["in_doubt"] == whole["in_doubt"] == room["not_modelled"] == []


ZONED = aggregate("z", ["c-1"], availability_zone="east")
MIXED_FORMATS = traits([RAW], [RAW, QCOW2], [RAW, QCOW2])
NEW_GUESTS = [
    (FORMATS, MIXED_FORMATS, {}, None),
    (FORMATS, traits([RAW], [RAW], [RAW]), {}, 21),
    (FORMATS, MIXED_FORMATS, {"boot_from_volume": True}, 21),
    (FORMATS, MIXED_FORMATS, {"image_properties": {f"trait:{QCOW2}": "required"}}, 14),
    (ROUTED, aggregate("Neutron segment id 1", ["c-1"]), {}, None),
    (ROUTED, aggregate("Neutron segment id 1", ["c"]), {}, 21),
    (ISOLATED, {}, {}, 14),
    (METRICS, {}, {}, None),
    (METRICS + "\nweight_multiplier = 0", {}, {}, 21),
    (f"{FILTERS}MetricsFilter\n{METRICS}\nweight_multiplier = 0", {}, {}, None),
    (FILTERS + "MetricsFilter", {}, {}, 21),
    (FILTERS + "FailureDomainFilter", {}, {}, None),  # It may be another class of that name.
    ("[DEFAULT]\ndefault_schedule_zone = east", ZONED, {}, None),
    ("[DEFAULT]\ndefault_schedule_zone = east", ZONED, {"availability_zone": "east"}, 7),
    ("[DEFAULT]\ndefault_schedule_zone = nova", {}, {}, 21),
    ("[DEFAULT]\ndefault_availability_zone = west", ZONED, {}, 21),
    ("[DEFAULT]\ndefault_availability_zone = west", ZONED, {"availability_zone": "east"}, 7),
    ("[DEFAULT]\ndefault_availability_zone = west", ZONED, {"availability_zone": "west"}, None),
    (ARCHITECTURE + "aarch64", {}, {}, None),
    (ARCHITECTURE + "aarch64", traits(["HW_ARCH_AARCH64"], *[["HW_ARCH_X86_64"]] * 2), {}, 7),
    (ARCHITECTURE + "x86_64", traits(["HW_CPU_AARCH64_AES"], [], []), {}, None),
    *(
        (ARCHITECTURE, hosts({"hypervisor_type": driver}, {}, {}), wish, admitted)
        for wish in [{"image_properties": {"img_hv_type": "kvm"}}]
        for driver, admitted in [("VMware vCenter Server", 14), ("LXC", None)]
    ),
]


@pytest.mark.parametrize(("text", "cloud", "guest", "admitted"), NEW_GUESTS)
def test_which_new_guests_a_setting_bears_on(conf, text, cloud, guest, admitted):
    [entry] = planner.regret(PLAIN | cloud | asking(**guest), conf(text), workers=1).policies
    assert (None if entry.doubt else len(entry.outcome.placements)) == admitted


def hinted(*flavors):
    scope = {"note": "hints", "needs": ["hints", "evacuation"], "flavors": flavors}
    spare = {"name": "other", "vcpus": 1, "ram": 512}
    return {"notes": ["hints"], "note_scopes": [scope], "flavors": [*PLAIN["flavors"], spare]}


@pytest.mark.parametrize(
    ("text", "cloud", "unknown"),
    [
        (HINTED, hinted("m"), True),
        (HINTED, hinted("other"), False),
        (FILTERS, hinted("m"), False),
        (ISOLATED, {}, True),
        (ISOLATED.replace("c-3", "elsewhere"), {}, False),
    ],
)
def test_which_running_servers_a_setting_bears_on(conf, text, cloud, unknown):
    assert bool(planner.failures(PLAIN | cloud, policy=conf(text), workers=1).doubt) == unknown
    assert not planner.capacity(PLAIN | cloud, policy=conf(text), workers=1).doubt


def test_hints_that_an_import_finds_bear_on_the_history_and_on_evacuations(run, conf, tmp_path):
    case, cloud = CASES / "history-marker-row", tmp_path / "cloud.json"
    none, one = '"scheduler_hints": {}', '"scheduler_hints": {"different_host": ["x"]}'
    api = conf((case / "api.tsv").read_text().replace(none, one), "api.tsv")
    source = "--from", case / "saved", "--history", 3650, "--database", case / "cell1.tsv", api
    assert run("import", "openstack", *source, "-o", cloud).code == 0
    policy = conf(HINTED)
    assert planner.regret(cloud, policy, workers=1).doubt.facts == ("DifferentHostFilter",)
    assert "DifferentHostFilter" in planner.failures(cloud, policy=policy, workers=1).doubt.facts
    assert not planner.capacity(cloud, policy=policy, workers=1).doubt
    assert not planner.regret(cloud, conf(FILTERS), workers=1).doubt


def with_specs(specs):
    return {
        "flavors": [PLAIN["flavors"][0], PLAIN["flavors"][0] | {"name": "x", "extra_specs": specs}]
    }


def test_a_capability_reads_the_type_of_hypervisor():
    cloud = PLAIN | hosts({"hypervisor_type": "LXC"}, {}, {}) | asking(flavor="x")
    cloud |= with_specs({"capabilities:hypervisor_type": "LXC"})
    [entry] = planner.regret(cloud, "nova", workers=1).policies
    assert (len(entry.outcome.placements), len(entry.optimum.placements)) == (7, 7)
    assert not entry.doubt


@pytest.mark.parametrize(
    ("capabilities", "size", "impossible"),
    [({}, "GOLD", False), ({"boot_mode": "bios"}, "GOLD", True), ({}, "SILVER", True)],
)
def test_a_bare_metal_flavor_is_impossible_only_on_known_facts(capabilities, size, impossible):
    node = {"name": "n", "hypervisor_type": "ironic", "inventories": {"CUSTOM_GOLD": 1}}
    specs = {f"resources:{name}": "0" for name in ("VCPU", "MEMORY_MB", "DISK_GB")}
    specs |= {f"resources:CUSTOM_{size}": "1", "capabilities:boot_mode": "uefi"}
    flavor = {"name": "metal", "vcpus": 8, "ram": 8192, "extra_specs": specs}
    found = planner.audit({"hosts": [node | {"capabilities": capabilities}], "flavors": [flavor]})
    assert [f.code for f in found.findings] == ["impossible-flavor"] * impossible
    assert any("capabilities" in line for line in found.not_checked) != impossible


TPM, CRB, TIS = (f"COMPUTE_SECURITY_TPM_{name}" for name in ("2_0", "CRB", "TIS"))
VTPM, NODE = {"hw:tpm_version": "2.0"}, "COMPUTE_NODE"


def stocked(**more):
    return hosts({"inventories": PLAIN["hosts"][0]["inventories"] | more}, {}, {})


@pytest.mark.parametrize(
    ("specs", "cloud", "admitted"),
    [
        (VTPM, traits([TPM], [TPM], []), 14),
        (VTPM, {}, None),
        (VTPM, traits([NODE], [NODE], [NODE]), 0),
        (VTPM, traits([NODE, TPM], [NODE], []), None),
        (VTPM | {"hw:tpm_model": "tpm-crb"}, traits([TPM], [TPM], [TPM]), 21),
        (VTPM | {"hw:tpm_model": "tpm-crb"}, traits([TPM, CRB], [TPM, TIS], []), 7),
        ({"hw:tpm_model": "tpm-crb"}, {}, 21),
        ({"hw:mem_encryption": "true"}, stocked(MEM_ENCRYPTION_CONTEXT=5), 5),
        ({"hw:mem_encryption": "true"}, {}, None),
        ({"hw:pmem": "4GB, 4GB"}, stocked(CUSTOM_PMEM_NAMESPACE_4GB=7), 3),
        ({"hw:pmem": "4GB"}, {}, None),
        ({"os:secure_boot": "required"}, traits(["COMPUTE_SECURITY_UEFI_SECURE_BOOT"], [], []), 7),
        ({"hw:virtio_packed_ring": "true"}, traits([NODE], [NODE], [NODE]), None),
    ],
)
def test_a_feature_is_asked_of_hosts_that_list_it(specs, cloud, admitted):
    cloud = PLAIN | cloud | with_specs(specs) | asking(flavor="x")
    [entry] = planner.regret(cloud, "nova", workers=1).policies
    counts = {len(entry.outcome.placements), len(entry.optimum.placements)}
    assert (None if entry.doubt else counts) == (None if admitted is None else {admitted})


def test_a_server_on_a_host_without_its_trait_shows_that_the_file_omits_it():
    cloud = PLAIN | traits([TPM], [], []) | with_specs(VTPM)
    cloud["servers"] = [{"name": "desk", "flavor": "x", "host": "c-2"}]
    assert planner.solve(cloud | asking(flavor="x"), workers=1).doubt


@pytest.mark.parametrize("listed", [[TPM], []])
def test_a_vtpm_that_cannot_be_evacuated_leaves_no_doubt(listed):
    cloud = PLAIN | traits(listed, listed, listed) | with_specs(VTPM)
    cloud["servers"] = [{"name": "desk", "flavor": "x", "host": "c-2"}]
    assert not planner.buy(cloud, survive_failure=True, workers=1).doubt
    assert not planner.failures(cloud, workers=1).doubt


def test_one_policy_leaves_the_regret_of_another_known(run, conf, tmp_path):
    (cloud := tmp_path / "cloud.json").write_text(json.dumps(PLAIN | asking()))
    odd = conf(FILTERS + "RackFilter")
    ended = run("regret", cloud, "--policy", "nova", "--policy", odd, *QUICK, "--json")
    known, unknown = json.loads(ended.out)["policies"]
    assert (ended.code, known["in_doubt"], known["regret"]["admitted"]["high"]) == (0, [], 0)
    assert unknown["in_doubt"] == ["scheduler", "best"]
    assert run("regret", cloud, "--policy", odd, "--policy", "nova", *QUICK).code == 3
    both = "--policy", "nova", "--policy", odd, "--max-regret", 1
    assert run("regret", cloud, *both, *QUICK).code == 3


def test_policies_with_equal_rules_keep_their_own_doubt(conf):
    """Only the cloud's own nova.conf shows that the filter for this spec is off."""
    cloud = PLAIN | with_specs({"aggregate_instance_extra_specs:ssd": "true"}) | asking(flavor="x")
    guess, known = planner.regret(cloud, ["first-fit", conf(FILTERS)], workers=1).policies
    assert guess.doubt and not known.doubt


def test_one_scenario_leaves_another_known(run, conf, tmp_path):
    (tmp_path / "cloud.json").write_text(json.dumps(PLAIN | asking()))
    scenarios = [
        {"name": "weighed", "policy": conf(METRICS).name},
        {"name": "packed", "policy": "best-fit"},
    ]
    (study := tmp_path / "s.yaml").write_text(
        json.dumps({"base": "cloud.json", "scenarios": scenarios})
    )
    ended = run("whatif", study, "--cache", tmp_path / "cache", "--workers", 1, "--json")
    report = json.loads(ended.out)
    verdicts = [
        [found["difference"][side]["admitted"]["verdict"] for side in ("policy", "optimum")]
        for found in report["runs"][1:]
    ]
    assert verdicts == [["unclear", "same"], ["same", "same"]]
    assert (ended.code, report["in_doubt"]) == (3, [])
