"""Failures retold from operators' reports, whose true cause is known."""

from pathlib import Path

import pytest

import planner
from instances.nova.logs import read_log
from tests.planner.commands.explain.clouds import ask, cloud, fixes, host

CASES = Path(__file__).parent / "cases"
OWN, OTHER, GLOBAL = (f"req-{n * 8}-0000-4000-8000-{n * 12}" for n in "12a")
STATE = "(h1, h1.example.org) ram: -5MB disk: 9MB io_ops: 0 instances: 2, allocation_candidates: 1"


def logged(name):
    return planner.explain(log=CASES / name)


def details(report):
    return "\n".join(report.log[-1].details)


def commands(report):
    return "\n".join(command.text for command in report.commands)


def pasted(tmp_path, *lines):
    text = "".join(f"DEBUG nova.x [None {OWN} u p - - -] {line}\n" for line in lines)
    (tmp_path / "pasted.log").write_text(text)
    return tmp_path / "pasted.log"


def test_a_filter_says_why_for_each_host():
    report = logged("log-filter-says-why/scheduler.log")
    assert "cmp-a: none of its aggregates has the key tier" in details(report)
    assert "cmp-b: its aggregates have 'Gold', and the flavor asks for 'gold'" in details(report)
    assert "aggregate list" in commands(report)
    other = logged("log-filter-says-why/info-only.log")
    assert "ComputeCapabilitiesFilter checks" in details(other)
    assert "hypervisor show" in commands(other) and "aggregate list" not in commands(other)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"{STATE} is disabled, reason: password=secret", "disabled"),
        (f"{STATE} has not been heard from in a while", "down"),
        (f"{STATE} fails extra_spec requirements. '>= 8' does not match 'a b'", "has 'a b'"),
        (
            f"{STATE} fails flavor extra_specs requirements. 'set([u'x y'])' do not match 'z'",
            "have 'x y'",
        ),
        (f"{STATE} doesn't have the required PCI devices (secret)", "devices"),
        ("h1, h1.example.org fails NUMA topology requirements. No host NUMA topology", "no NUMA"),
        ("Skipping host: h1 because: The instance requires a newer hypervisor version", "older"),
        ("Skipping host: h1 because: mysql://nova:secret@db", "failed a check"),
    ],
)
def test_a_reason_is_kept_with_its_host_and_nothing_else(tmp_path, line, reason):
    [request] = read_log(pasted(tmp_path, line))
    [refusal] = request.refusals
    assert refusal.host == "h1" and reason in refusal.reason
    assert "secret" not in repr(request)


@pytest.mark.parametrize(
    ("name", "operation", "stage"),
    [
        ("log-cold-migrate-fault/api.log", "migration", "unknown"),
        ("log-cold-migrate-fault/client.txt", "resize", "unknown"),
        ("log-zero-hosts-at-start/scheduler.log", None, "no-hosts"),
        ("log-zero-hosts-at-start/today.log", None, "no-hosts"),
        ("log-unmapped-host/conductor.log", "boot", "unmapped-host"),
        ("log-live-migration-cpu/both.log", "migration", "pre-check"),
        ("log-live-migration-cpu/only-source.log", "migration or resize", "source host"),
        ("resize-same-host/scheduler.log", "migration or resize", "placement"),
    ],
)
def test_a_log_shows_only_the_stage_that_its_lines_support(name, operation, stage):
    report = logged(name)
    assert (report.operation, report.stage) == (operation, stage)
    assert " failed" in report.summary
    assert ("discover_hosts" in commands(report)) == (stage in ("no-hosts", "unmapped-host"))


def test_the_hosts_are_named():
    assert "cmp-new" in logged("log-unmapped-host/conductor.log").summary
    assert "cmp-a" in logged("log-live-migration-cpu/only-source.log").summary
    assert "skipped cmp-b: its CPU" in details(logged("log-live-migration-cpu/both.log"))


@pytest.mark.parametrize(
    ("lines", "stage"),
    [
        (["No valid host was found. Some new reason."], "unknown"),
        (["No valid host was found. \nTraceback (most recent call last):"], "placement"),
        (["No valid host was found.  select /usr/lib/nova/manager.py:283"], "placement"),
        (["{'message': 'No valid host was found. ', 'code': 500}"], "placement"),
        (
            ["Host filter ignoring hosts: ", "There are not enough hosts available."],
            "filters-or-claim",
        ),
        (
            ["Host filter ignoring hosts: a, b", "There are not enough hosts available."],
            "pre-check",
        ),
        (["Selected host: (b, b)", "Skipping host: b because: x"], "unknown"),
        (["Skipping host: b because: x", "Selected host: (c, c)"], "selected"),
        (["Skipping host: b because: x", "Exceeded maximum number of retries."], "pre-check"),
        (
            ["No hosts matched due to not matching requested", "Starting with 0 host(s)"],
            "destination",
        ),
    ],
)
def test_the_stage_of_a_few_lines(tmp_path, lines, stage):
    assert [request.stage for request in read_log(pasted(tmp_path, *lines))] == [stage]


def test_requests_that_share_a_global_id_stay_apart():
    log = CASES / "log-global-id/nova-scheduler.log"
    report = planner.explain(log=log, request_id="req-11111111-0000-4000-8000-000000000001")
    assert [entry.stage for entry in report.log] == ["NUMATopologyFilter"]
    assert len(read_log(log, "req-aaaaaaaa-0000-4000-8000-000000000000")) == 2


def test_placement_lines_join_the_only_request_with_their_global_id(tmp_path):
    (tmp_path / "log").write_text(
        f'INFO placement.x [{GLOBAL} {OTHER} u] GET /allocation_candidates?resources=VCPU:2 "\n'
        f"INFO nova.filters [{GLOBAL} {OWN} u] Filter ComputeFilter returned 0 hosts\n"
        f"INFO nova.x [None {OWN} u] [{OTHER}] There are not enough hosts available.\n"
    )
    [request] = read_log(tmp_path / "log")
    assert (request.request_id, request.resources) == (OWN, {"VCPU": 2})


def test_a_logged_volume_boot_agrees_with_its_snapshot():
    case = CASES / "log-volume-boot"
    report = planner.explain(
        case / "cloud.json", policy=case / "nova.conf", log=case / "scheduler.log"
    )
    assert report.log[-1].compared and not report.log[-1].disagreements
    assert "tier=Gold" in report.fixes[0].summary


def test_a_logged_resize_holds_both_flavors():
    case = CASES / "resize-same-host"
    report = planner.explain(case / "cloud.json", log=case / "scheduler.log")
    assert (report.operation, report.request, report.flavor) == ("resize", "app", "four")
    assert report.log[-1].compared and not report.log[-1].disagreements
    assert "fits solo by itself" in report.summary and not report.cannot_help


def test_a_logged_evacuation_is_replayed_as_one(tmp_path):
    uuid = "aaaaaaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee"
    app = {"name": "app", "id": uuid, "flavor": "f", "host": "a"}
    log = pasted(
        tmp_path,
        "Failed to compute_task_rebuild_server: No valid host was found. ",
        f"[instance: {uuid}] Setting instance to ERROR state.",
    )
    report = planner.explain(cloud([host("a", 4, up=False), host("b", 2)], servers=[app]), log=log)
    assert (report.operation, report.stage) == ("evacuation", "placement")
    assert report.log[-1].compared and not report.log[-1].disagreements


def test_an_alias_of_the_wrong_type_is_named():
    case = CASES / "alias-type-pf"
    report = planner.explain(case / "cloud.json", policy=case / "nova.conf", flavor="gpu")
    [setting] = report.settings
    assert all(part in setting for part in ("2 free", "device_type", "type-PF", "type-PCI"))
    assert "device_type=type-PF" in fixes(report)["alias"].summary


@pytest.mark.parametrize(("total", "named"), [(4096, True), (4095, False)])
def test_reserved_memory_is_named_only_if_it_covers_the_shortfall(total, named):
    report = ask(cloud([host(memory={"total": total, "reserved": 512})]))
    assert ("reserved_host_memory_mb" in str(report.settings)) == named


def test_a_leak_that_covers_a_running_server_is_never_just_returned(run, tmp_path):
    saved, file = CASES / "stale-migration-target/saved", tmp_path / "cloud.json"
    run("import", "openstack", "--from", saved, "-o", file)
    report = planner.explain(file, flavor="whole")
    assert [(fix.kind, fix.host) for fix in report.fixes] == [
        ("leak", "cmp-b"),
        ("hosts", "new host 1"),
    ]
    audit = planner.audit(file)
    assert audit.hidden.flavors["whole"] == (0, 1)
    for steps in (report.commands, *(finding.commands for finding in audit.findings)):
        changing = [step.text for step in steps if step.dangerous]
        order = ["--disable cmp-a", "--delete", "heal_allocations --verbose --force", "--enable"]
        assert all(part in text for part, text in zip(order, changing, strict=True))


@pytest.mark.parametrize("hosts", [1, 6])
def test_no_fix_fills_a_host_that_only_looks_free(hosts):
    names = [f"h{n}" for n in range(hosts)]
    hidden = [{"name": n, "flavor": "f", "host": n, "resources": {}} for n in names]
    full = cloud([host(n, vcpus=4, enabled=False) for n in names], servers=hidden)
    assert [fix.kind for fix in ask(full).fixes] == ["hosts"]
    roomy = cloud([host(n, vcpus=8, enabled=False) for n in names], servers=hidden)
    assert "heal the allocation" in fixes(ask(roomy))["service"].summary


def test_a_landing_on_such_a_host_is_warned_of():
    hidden = [{"name": "s", "flavor": "f", "host": "h", "resources": {}}]
    assert "overfilled" in str(ask(cloud([host(vcpus=4)], servers=hidden)).warnings)
