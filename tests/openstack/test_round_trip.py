"""Imports of a cloud that the real Nova and Placement ran, against what those said and did."""

import json

import pytest

from instances.resolve import read_cloud
from tests.openstack import clouds, recording
from tests.openstack.front import PASSWORD, TOKEN, reply

SOURCES = ["sdk", *recording.FORMS]


@pytest.fixture(params=clouds.CLOUDS)
def recorded(request):
    return recording.Recording(recording.FOLDER / request.param)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("with_database", [True, False])
def test_usage_equals_placements(recorded, imported, source, with_database):
    cloud = read_cloud(imported(source, *["--database", recorded.database] * with_database))
    assert recording.usages(cloud, clouds.CLOUDS[recorded.folder.name]) == recorded.usages()
    assert len(cloud.servers) == len(clouds.RUNNING)
    leaks = [(a.consumer, a.host, a.resources) for a in cloud.allocations]
    assert leaks == [(recorded.truth["leak"], "cmp3", clouds.LEAK[1])]
    assert all(bool(host.hardware.cells) == with_database for host in cloud.hosts)


@pytest.mark.parametrize("source", SOURCES)
def test_the_next_boots_are_predicted(planner, recorded, imported, source):
    path = recording.with_next_requests(imported(source, "--database", recorded.database))
    result = json.loads(planner("simulate", path, "--policy", recorded.conf, "--json").out)
    assert len(result["placements"]) == 10
    assert recording.boots(read_cloud(path), result) == recorded.boots()


def test_only_the_sign_in_is_not_a_get(imported, front):
    text = imported("sdk").read_text()
    assert {s for s in front.seen if s[0] != "GET"} == {("POST", "/identity/v3/auth/tokens")}
    assert any("marker=" in path for _, path in front.seen)
    assert PASSWORD not in text
    assert TOKEN not in text


@pytest.mark.parametrize("recorded", ["pci-in-nova"], indirect=True)
@pytest.mark.parametrize("where", ["/allocations", "/servers/detail?all_tenants=True&marker="])
@pytest.mark.parametrize(
    ("status", "cause"), [(401, "expired"), (403, "admin"), (503, "unavailable"), (200, "cut off")]
)
def test_a_failure_midway_leaves_no_instance(
    planner, recorded, front, tmp_path, where, status, cause
):
    def get(path, versions):
        answer = recorded.get(path, versions)
        if where not in path:
            return answer
        return (
            answer | {"cut": True}
            if status == 200
            else reply(status, {"error": PASSWORD}, {"Retry-After": "0"})
        )

    front.get = get
    done = planner("import", "openstack", "--cloud", "lab", "-o", "cloud.json")
    assert done.code == 2
    assert cause in " ".join(done.err.split())
    assert PASSWORD not in done.out + done.err
    assert [file.name for file in tmp_path.iterdir()] == ["clouds.yaml"]
