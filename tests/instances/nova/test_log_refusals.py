"""Whose reason a line is, on lines that the oracle cannot make Nova write."""

import json

import pytest

import planner
from instances.nova.logs import read_log

ID = "req-11111111-2222-3333-4444-555555555555"
UUID = "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"
STATE = "(h1, h1.example.org) ram: 5MB disk: 9MB io_ops: 8 instances: 2"
NO_FIT = "h1, h1 fails NUMA topology requirements. The instance does not fit on this host."
NO_DEVICES = "Not enough PCI devices left to satisfy request"
MISMATCH = "Dropped 4 device(s) due to mismatched PCI attribute(s)"
FEW_CPUS = "Not enough host cell CPUs to fit instance cell; required: 5, actual: {}"


@pytest.fixture
def log(tmp_path):
    def log(*lines, logger="nova.scheduler.filters.x"):
        text = "".join(f"DEBUG {logger} [None {ID} u p] {x} f /nova/x.py:1\n" for x in lines)
        (tmp_path / "log").write_text(text)
        return tmp_path / "log"

    return log


def trying(cell):
    return (
        "Attempting to fit instance cell InstanceNUMACell(id=0,memory=512,pagesize=None) on "
        f"host_cell NUMACell(cpu_usage=0,cpuset=set([0]),id={cell},memory=900,memory_usage=1)"
    )


def candidate(digit):
    resources = "{'resources': {'DISK_GB': 1, 'MEMORY_MB': 512}}"
    return f"tries allocation candidate: {{'allocations': {{'{digit}{UUID[1:]}': {resources}}}}}"


def test_a_host_that_passed_lends_no_reason_to_the_next(log):
    passed = trying(0), FEW_CPUS.format(1), trying(1)
    [request] = read_log(log(*passed, trying(0), FEW_CPUS.format(3), NO_FIT))
    assert [(r.host, r.cell, r.needed, r.free) for r in request.refusals] == [("h1", 0, 5, 3)]


def test_a_failed_candidate_of_a_host_that_passed_is_forgotten(log):
    passed = candidate(1), trying(0), candidate(1), trying(0), FEW_CPUS.format(1)
    [request] = read_log(log(*passed, candidate(2), trying(1), FEW_CPUS.format(3), NO_FIT))
    assert [(r.cell, r.free) for r in request.refusals] == [(1, 3)]


@pytest.mark.parametrize(("left", "is_sure"), [(0, True), (1, False)])
def test_dropped_devices_may_be_those_of_a_host_that_passed(log, left, is_sure):
    refused = f"{STATE} doesn't have the required PCI devices (x)"
    ended = f"Filter PciPassthroughFilter returned {left} host(s)"
    [request] = read_log(log(MISMATCH, NO_DEVICES, refused, ended))
    assert ["4 free devices" in refusal.reason for refusal in request.refusals] == [is_sure]


@pytest.mark.parametrize(
    ("line", "host", "reason"),
    [
        (f"{STATE} fails I/O ops check: Max IOs per host is set to 7", "h1", "has 8 builds"),
        (f"{STATE} does not have the following metrics: a.b, c", "h1", "metrics a.b, c"),
        (f"{STATE} fails instance_type extra_specs requirements", "h1", "capabilities"),
        (f"Availability Zone 'az 1' requested. {STATE} has AZs: {{'b'}}", "h1", "'az 1'"),
        (
            f"{STATE} does not have 512 MB usable ram, it only has -5.0 MB usable ram.",
            "h1",
            "-5.0 MiB of memory free of the 512",
        ),
        ("Host [u'h1', u'n1'] fails.  Previously tried hosts: []", "h1", "failed on it already"),
        ("No compute service record found for host h1.a.org", "h1.a.org", "no service"),
        ("No host-to-cell mapping found for selected host h1.a.org.", "h1.a.org", "not mapped"),
        (f"Timeout getting computes for cell {UUID}", "", f"{UUID} did not answer"),
        (f"Aggregates not found for the subnet {UUID}", "", "routed subnet"),
        (
            f"Unable to move instance {UUID} to host h1.a.org. There is not enough capacity on "
            "the host for the instance.",
            "h1.a.org",
            "no room",
        ),
        (
            f"Skipping host: h1 because: Migration pre-check error: Unable to migrate {UUID} to "
            "h1: Lack of memory(host:100 <= instance:512)",
            "h1",
            "100 MiB of memory free of the 512",
        ),
    ],
)
def test_a_line_gives_its_host_and_figures(log, line, host, reason):
    [request] = read_log(log(line))
    [refusal] = request.refusals
    assert refusal.host == host and reason in refusal.reason and not request.unknown_lines


@pytest.mark.parametrize(
    "line",
    [
        "No hosts matched due to not matching 'force_hosts' value of 'cmp-7.a.org'",
        "No nodes matched due to not matching 'force_nodes' value of 'cmp-7.a.org'",
        "No hosts matched due to not matching requested destination (cmp-7.a.org, None)",
        "No valid host was found. No such host - host: cmp-7.a.org node: None ",
        "No valid host was found. No such host - host: None node: cmp-7.a.org ",
    ],
)
def test_a_forced_host_is_named(log, line):
    report = planner.explain(log=log(line))
    assert report.stage == "destination" and report.summary.endswith("(cmp-7.a.org).")


def test_a_host_that_was_asked_for_and_then_filtered_is_named(log):
    lines = "Host filter only checking host h1 and node n1", "Filter ComputeFilter returned 0 hosts"
    assert "only h1 was considered" in "".join(planner.explain(log=log(*lines)).log[-1].details)


@pytest.mark.parametrize(
    ("logger", "line"),
    [
        ("acme.rack", f"{STATE} is rejected: the rack has 3 of 2"),
        ("nova.virt.hardware", "Not enough cache ways. Required: 3, actual: 2"),
        ("nova.pci.stats", "Dropped 2 device(s) as they are too warm"),
        ("nova.scheduler.filters.x", f"{STATE} fails flavor extra_specs requirements. It is new"),
        ("nova.conductor.manager", "No valid host was found. Some new reason."),
        ("nova.conductor.tasks.live_migrate", "Skipping host: h1 because: the moon is full"),
    ],
)
def test_an_unknown_refusal_is_quoted(log, run, logger, line):
    assert read_log(log(line, logger=logger))[0].unknown_lines == [line]
    assert line in " ".join(run("explain", "--log", log(line, logger=logger)).out.split())
    entry = {"name": logger, "message": line, "context": {"request_id": ID}}
    (path := log()).write_text(json.dumps(entry))
    assert read_log(path)[0].unknown_lines == [line]


@pytest.mark.parametrize(
    "secret",
    [
        "rabbit://nova:hun@ter2@mq/",
        "password = hunter2",
        "{'admin_pass': 'hunter2'}",
        "X-Auth-Token: hunter2",
        "gAAAAhunter2",
        "ter2" + "0f" * 16,
    ],
)
def test_a_quoted_line_has_no_secret(log, secret):
    [line] = read_log(log(f"Unable to ask the rack with {secret}"))[0].unknown_lines
    assert line.startswith("Unable to ask the rack") and "ter2" not in line


def test_the_image_filter_gives_each_host_what_it_offers(log):
    asks = "ImageMetaProps(hw_architecture='aarch64',hw_vm_mode=<?>,os_command_line='secret')"
    offers = (
        f"Instance contains properties {asks} that are not provided by the compute node "
        "supported_instances [['x86_64', 'kvm', 'hvm']] or hypervisor version 6002000 do not match"
    )
    refused = f"{STATE} does not support requested instance_properties"
    ended = "Filter ImagePropertiesFilter returned 0 hosts"
    [request] = read_log([log(offers, refused, refused.replace("h1", "h2"), ended)], None)
    first, second = request.refusals
    assert (first.host, second.host) == ("h1", "h2")
    assert "asks for hw_architecture=aarch64, and it offers hvm, kvm, x86_64" in first.reason
    assert "aarch64" not in second.reason


def test_blazar_gives_its_reason(log):
    lines = "In a user pool or in the freepool", "Filter BlazarFilter returned 0 hosts"
    assert "has no reservation" in planner.explain(log=log(*lines)).main_cause
