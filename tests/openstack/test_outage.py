"""Imports of a cloud with short pages and a host down, against what the real Nova did there."""

import json

import pytest

from instances.formats.json_file import read_json
from instances.resolve import read_cloud
from tests.openstack import outage, recording

SOURCES = ["sdk", "json", "yoga"]
STRAY = {"leaked-allocation", "doubled-allocation", "dead-host-allocation"}


@pytest.fixture
def recorded():
    return recording.Recording(recording.FOLDER / "outage")


def codes(planner, path):
    return {found["code"] for found in json.loads(planner("audit", path, "--json").out)["findings"]}


@pytest.mark.parametrize("source", SOURCES)
def test_nothing_is_lost_and_nothing_leaks(planner, recorded, imported, source):
    cloud = read_cloud(path := imported(source))
    assert recording.usages(cloud, in_placement=False) == recorded.usages()
    hosts = [(host.name, host.up, host.zone) for host in cloud.hosts]
    assert hosts == [(name, name != outage.DOWN, f"az-{name[0]}") for name in outage.HOSTS]
    # Yoga's client cannot show a host that is down, at any microversion.
    assert {h.hypervisor_version for h in cloud.hosts if h.up or source != "yoga"} == {8002000}
    assert {flavor.name for flavor in cloud.flavors} == set(outage.FLAVORS)
    assert {name: group.policy for name, group in cloud.groups.items()} == outage.GROUPS
    servers = {s.name: (s.group and s.group.name, s.demand.boot_from_volume) for s in cloud.servers}
    assert servers == {
        s["name"]: (s.get("group"), s.get("boot_from_volume", False)) for s in outage.SERVERS
    }
    assert [move.server for move in cloud.migrations] == [outage.MOVING["name"]]
    assert "incomplete_lists" not in read_json(path)
    assert {c for c in codes(planner, path) if "allocation" in c} == set()


@pytest.mark.parametrize("source", ["sdk", "json"])
def test_evacuations_are_predicted(planner, recorded, imported, source):
    path, policy = imported(source), ("--policy", recorded.conf, "--json")
    zones = {server.name: server.zone for server in read_cloud(path).servers}
    assert zones == {s["name"]: s.get("availability_zone") for s in outage.SERVERS}
    alone = {}
    for name in recorded.truth["alone"]:
        answer = json.loads(planner("explain", path, "--server", name, "--evacuate", *policy).out)
        alone[name] = answer["placements"][0]["host"] if answer["fits"] else None
    assert alone == recorded.truth["alone"]
    for host, ends in recorded.truth["together"].items():
        done = planner("failures", path, "--drain", host, "--workers", 1, *policy)
        case = json.loads(done.out)["worst"]
        moved = {seat["request"]: seat["host"] for seat in case["policy_placements"]}
        assert moved | dict.fromkeys(case["policy_homeless"]) == ends
        assert done.code == (None in ends.values())


def test_the_real_evacuations_turn_on_zones_groups_and_volumes(recorded):
    alone = recorded.truth["alone"]
    assert [name for name, host in alone.items() if not host] == ["big-1", "big-2", "on-disk"]
    assert (alone["roams"][0], alone["stays"], alone["ha-1"]) == ("b", "a1", "b2")


def test_a_client_that_cannot_tell_pinned_zones_keeps_servers_in_theirs(imported):
    cloud = read_cloud(path := imported("yoga"))
    assert all(server.zone == f"az-{server.placement.host[0]}" for server in cloud.servers)
    assert any("pinned to their present zone" in str(note) for note in read_json(path)["notes"])


@pytest.mark.parametrize(
    ("lost", "hint", "lists"),
    [
        ("servers", "limit", ["servers"]),
        ("servers", "mark", ["servers"]),
        ("servers", None, ["servers"]),  # the hypervisors and the groups give it away
        ("migrations", "limit", ["migrations"]),
        ("groups", "limit", ["server_groups"]),
        ("hypervisors", "limit", ["hypervisors"]),
    ],
)
def test_a_list_cut_at_the_limit_shows_no_leak(
    planner, recorded, imported, tmp_path, lost, hint, lists
):
    folder, conf = recorded.saved("yoga", tmp_path), tmp_path / "api.conf"
    for pattern in f"*{lost}_*", f"soft-deleted-{lost}*", f"{lost[:-1]}-*":
        for file in folder.glob(pattern):
            file.unlink()
    conf.write_text(f"[api]\nmax_limit = {outage.MAX_LIMIT if hint == 'limit' else 1000}\n")
    if hint == "mark":
        (folder / f"{lost}.unfinished").touch()
    path = imported(folder, "--nova-conf", conf)
    assert read_json(path)["incomplete_lists"] == lists
    assert [host.name for host in read_cloud(path).hosts if not host.up] == [outage.DOWN]
    found = codes(planner, path)
    assert not found & STRAY
    assert ("unattributed-allocation" in found) == (lost in ("servers", "migrations"))
    if lost in ("servers", "groups"):  # with the whole lists, ha-2 would move to b2
        assert planner("failures", path, "--drain", "b1", "--workers", 1).code == 3
    advice = (
        planner("audit", path).out
        + planner("explain", path, "--flavor", "big", "--zone", "az-a").out
    )
    assert not any(words in advice for words in ("leak", "--delete", "allocation unset"))
