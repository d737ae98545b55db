import json
import os
import sys
from pathlib import Path
from threading import Thread

import pytest

from tests.instances.importers.openstack.mock_cloud import PASSWORD, TOKEN, MockCloud


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    with MockCloud() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in [name for name in os.environ if name.startswith("OS_")]:
            monkeypatch.delenv(name)
        auth = {"auth_url": f"{server.url}/identity/v3", "user_id": "me", "password": PASSWORD}
        entry = {"auth": auth | {"project_id": "admin"}, "auth_type": "v3password"}
        (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": entry}}))
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
        for searched in ("CONFIG_FILES", "SECURE_FILES", "VENDOR_FILES"):
            monkeypatch.setattr(f"openstack.config.loader.{searched}", [])
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture
def imported(run, cloud, caplog):
    """Every run also shows that nothing is written to the cloud and no secret comes out."""

    def imported(*arguments):
        caplog.set_level("DEBUG")
        ended = run("import", "openstack", *arguments, "-o", "cloud.json")
        text = Path("cloud.json").read_text() if Path("cloud.json").exists() else ""
        for secret in (PASSWORD, TOKEN):
            assert secret not in ended.out + ended.err + text + caplog.text
        writes = {(method, path) for method, path, _ in cloud.seen if method != "GET"}
        assert writes <= {("POST", "/identity/v3/auth/tokens")}
        assert (ended.code, bool(text)) in ((0, True), (2, False))
        return json.loads(text) if text else ended.err

    return imported


def test_every_page_is_read(imported):
    found = imported("--cloud", "lab")
    assert [(h["name"], h.get("up", True)) for h in found["hosts"]] == [
        ("cmp0", True),
        ("cmp1", True),
        ("cmp2", False),
    ]
    assert [s["host"] for s in found["servers"]] == ["cmp0", "cmp1", "cmp2", "cmp0", "cmp1"]
    assert [flavor["name"] for flavor in found["flavors"]] == ["small", "b", "c"]
    assert [group["max_server_per_host"] for group in found["server_groups"]] == [2, 2, 2]
    assert found["migrations"] == [{"id": "running", "server": "web0", "status": "running"}]
    assert "allocations" not in found


@pytest.mark.parametrize(("newest", "servers"), [("2.100", "2.98"), ("2.90", "2.90")])
def test_microversions(imported, cloud, newest, servers):
    cloud.newest = newest
    imported("--cloud", "lab")
    versions = {path: version for _, path, version in cloud.seen}
    assert versions["/compute/os-hypervisors/detail"] == "compute 2.87"
    assert versions["/compute/servers/detail"] == f"compute {servers}"
    assert versions["/placement/resource_providers"] == "placement 1.28"


def test_the_variables_of_an_openrc_file(imported, cloud, monkeypatch):
    given = {"AUTH_URL": f"{cloud.url}/identity/v3", "USER_ID": "me", "PASSWORD": PASSWORD}
    for name, value in (given | {"PROJECT_ID": "admin"}).items():
        monkeypatch.setenv(f"OS_{name}", value)
    assert len(imported()["servers"]) == 5


@pytest.mark.parametrize(
    "where", ["tokens", "compute", "placement", "servers/detail", "rp-1/allocations"]
)
@pytest.mark.parametrize(
    ("fault", "words"),
    [(401, "expired"), (403, "forbidden"), (503, "unavailable"), ("cut", "cut off")],
)
def test_a_fault_is_named_and_leaves_no_instance(imported, cloud, where, fault, words):
    cloud.faults[where] = fault
    assert words in imported("--cloud", "lab")


@pytest.mark.parametrize(
    ("where", "fault", "words"),
    [
        ("tokens", 404, "expired"),
        ("servers/detail", "short", "cut off"),
        ("rp-1/traits", 404, "rp-1/traits: HTTP 404"),
    ],
)
def test_rarer_faults(imported, cloud, where, fault, words):
    cloud.faults[where] = fault
    assert words in imported("--cloud", "lab")


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_service_is_asked_again(imported, cloud, status):
    places = "tokens", "compute", "servers/detail", "rp-1/allocations"
    cloud.faults = {where: [status] * 3 for where in places}
    assert len(imported("--cloud", "lab")["servers"]) == 5
    assert not any(cloud.faults.values())


def test_an_expired_token_is_renewed(imported, cloud):
    cloud.faults = {"servers/detail": [401], "rp-1/allocations": [401, 401]}
    assert len(imported("--cloud", "lab")["servers"]) == 5
    assert sum(method == "POST" for method, _, _ in cloud.seen) >= 3


def test_hypervisors_go_on_after_a_page_that_nova_shortened(imported, cloud):
    cloud.lists["hypervisors"][0]["dropped"] = True  # as a node that has no service is
    service = {"binary": "nova-compute", "host": "cmp2", "status": "enabled", "state": "up"}
    cloud.lists["services"] = [service]
    hosts = imported("--cloud", "lab")["hosts"]
    assert [host["name"] for host in hosts if "hypervisor_version" in host] == ["cmp1", "cmp2"]


def test_a_server_of_a_cell_that_does_not_answer_is_no_leak(imported, cloud, run):
    cloud.lists["servers"][4] = {"id": "vm-4", "status": "UNKNOWN"}
    assert imported("--cloud", "lab")["incomplete_lists"] == ["servers"]
    findings = json.loads(run("audit", "cloud.json", "--json").out)["findings"]
    assert [f["code"] for f in findings if f["subject"] == "vm-4"] == ["unattributed-allocation"]


def test_a_provider_that_changed_is_read_again(imported, cloud):
    def change_once_it_was_read():
        if any(path.endswith("rp-1/allocations") for _, path, _ in cloud.seen):
            cloud.generations[1] = 2
            cloud.allocations[1]["late"] = {"resources": {"VCPU": 1}}

    cloud.on_listing = change_once_it_was_read
    found = imported("--cloud", "lab")
    assert found["allocations"] == [{"consumer": "late", "host": "cmp1", "resources": {"VCPU": 1}}]
    assert "provider cmp1.example.org changed" in found["notes"][0]
    assert sum(path.endswith("rp-0/allocations") for _, path, _ in cloud.seen) == 1


def test_a_provider_that_keeps_changing_is_noted(imported, cloud):
    cloud.on_listing = lambda: cloud.generations.update({0: cloud.generations[0] + 1})
    assert "cmp0.example.org kept changing" in imported("--cloud", "lab")["notes"][0]


def test_faults_of_the_configuration(imported, tmp_path):
    assert "did you mean 'lab'" in imported("--cloud", "labs")
    (tmp_path / "clouds.yaml").write_text(f"clouds:\n  lab:\n    password: {PASSWORD}: [\n")
    assert "clouds.yaml: not valid YAML" in imported("--cloud", "lab")


def test_without_the_sdk(imported, monkeypatch):
    monkeypatch.setitem(sys.modules, "openstack", None)
    assert "planner[openstack]" in imported("--cloud", "lab")
