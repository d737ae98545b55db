"""A history that the real Nova lived through, imported and replayed."""

import gzip
import json
from functools import cache
from types import SimpleNamespace

import pytest

from instances.formats.schema import read_instance
from instances.model.history import at_end
from tests.openstack import history, recording
from tests.openstack.front import reply

ASKED = {request["name"]: request for request in history.requests()}
EVERY_TABLE = "cell0", "cell1", "api"


@cache
def lived():
    return json.loads(gzip.decompress((recording.FOLDER / "history.json.gz").read_bytes()))


@pytest.fixture
def recorded(tmp_path):
    """Its `state` is `whole`, or `archived` once the first deleted servers are in shadow tables."""

    def get(path, versions):
        key = recording.exchange_key(history.undated(path), versions)
        if cloud.state == "no history" and "changes-since" in path:
            return reply(200, {"servers": []})
        exchanges = lived()["whole" if cloud.state == "whole" else "archived"]["exchanges"]
        return exchanges.get(key) or reply(404, {"not recorded": key})

    cloud = SimpleNamespace(get=get, state="whole", conf=tmp_path / "nova.conf")
    cloud.conf.write_text(history.CONF)
    return cloud


@pytest.fixture
def load(imported, recorded, tmp_path):
    def load(state, tables=(), days=history.DAYS):
        recorded.state, files = state, [tmp_path / f"{name}.tsv" for name in tables]
        for file in files:
            file.write_text(
                lived()["whole" if state == "whole" else "archived"]["tables"][file.stem]
            )
        path = imported("sdk", "--history", days, *(["--database", *files] if files else ()))
        return path, json.loads(path.read_text())

    return load


@pytest.mark.parametrize(
    ("state", "tables"),
    [("whole", ()), ("archived", EVERY_TABLE), ("no history", EVERY_TABLE)],
    ids=["api", "both", "database"],
)
def test_every_server_is_replayed_onto_its_real_host(planner, recorded, load, state, tables):
    path, document = load(state, tables)
    fields = "flavor", "arrive", "depart", "availability_zone", "group", "boot_from_volume"
    assert [[r["name"], *(r.get(f) or None for f in fields)] for r in document["requests"]] == [
        [r["name"], *(r.get(f) or None for f in fields)] for r in ASKED.values()
    ]
    assert "allocations" not in document
    staying = {n: host for n, host in lived()["hosts"].items() if host and not ASKED[n]["depart"]}
    assert {server["request"]: server["host"] for server in document["servers"]} == staying
    done = planner("simulate", path, "--policy", recorded.conf, "--json")
    hosts = {p["request"]: p["host"] for p in json.loads(done.out)["placements"]}
    assert done.code == 0
    assert {name: hosts.get(name) for name in ASKED} == lived()["hosts"]
    assert 150 < len(hosts) < len(ASKED) == 200  # some boots failed


def test_a_history_ends_with_the_cloud_of_a_plain_import(imported, load):
    today = at_end(read_instance(load("whole")[0])).to_dict()
    for server in today["servers"]:
        del server["request"], server["arrive"]
    assert today == json.loads(imported("sdk").read_text())


def test_the_api_says_that_archiving_hides_servers(load):
    _, document = load("archived")
    archived = {name for name, r in ASKED.items() if r["depart"] and r["depart"] < 600 * 40}
    assert {r["name"] for r in document["requests"]} == ASKED.keys() - archived != ASKED.keys()
    assert any("archive_deleted_rows" in note for note in document["notes"])


def test_the_cloud_at_a_moment_has_the_servers_that_nova_then_ran(planner, recorded, load):
    path, _ = load("whole")
    done = planner("simulate", path, "--policy", recorded.conf, "--at", 60_000, "--save", "at.json")
    assert done.code == 0
    alive = [n for n, r in ASKED.items() if r["arrive"] <= 60_000 < (r["depart"] or 10**9)]
    saved = json.loads((path.parent / "at.json").read_text())
    assert {server["name"]: server["host"] for server in saved["servers"]} == {
        name: lived()["hosts"][name] for name in alive if lived()["hosts"][name]
    }
    assert "requests" not in saved
