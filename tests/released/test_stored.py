"""Today's program opens each file that commit caf4233 stored, and loses no part of it."""

import json
from pathlib import Path

import pytest

from instances.formats.json_fields import json_value
from instances.formats.result_file import parse_plan

from .probing import among_the_files, breaks, run


@pytest.fixture(autouse=True)
def files():
    with among_the_files():
        yield


def stored(name):
    return json.loads(Path("caf4233", name).read_text())


def answer(line):
    code, out = run(f"{line} --json")
    return code, json.loads(out)


@pytest.mark.parametrize("name", ["openstack.json", "proxmox.json", "history.json"])
def test_an_import_is_written_back_whole(name):
    code, out = run(f"reshape caf4233/{name}")
    assert code == 0
    assert not list(breaks(stored(name), json.loads(out)))


def test_every_request_of_the_history_is_replayed():
    _, replay = answer("simulate caf4233/history.json")
    decided = [entry["request"] for entry in replay["placements"] + replay["rejected"]]
    assert sorted(decided) == ["gone-1", "gone-2", "old-8"]


def test_the_plan_is_read_whole():
    document = stored("plan.json")
    plan, objectives = parse_plan(document)
    read = plan.to_dict()
    parts = {key: document[key] for key in document.keys() & read.keys()}
    assert parts["moves"] and parts["placements"]
    assert not list(breaks(parts, read))
    assert json_value(objectives) == document["objectives"]


def test_the_plan_is_still_valid():
    code, verdict = answer("verify caf4233/openstack.json caf4233/plan.json")
    assert (code, verdict["valid"]) == (0, True)
    assert verdict["objectives"]["moves"]["value"] == len(stored("plan.json")["moves"])


def test_a_report_is_compared_with_the_stored_one():
    cloud = stored("openstack.json")
    removed = cloud["servers"].pop(0)
    [flavor] = (entry for entry in cloud["flavors"] if entry["name"] == removed["flavor"])
    Path("later.json").write_text(json.dumps(cloud))
    code, report = answer("report later.json --since caf4233/report.json")
    changes = {
        (c["figure"], c["subject"]): c["now"] - c["before"] for c in report["since"]["changes"]
    }
    assert (code, report["since"]["date"]) == (0, stored("report.json")["date"])
    assert changes["servers", None] == -1
    assert changes["free", "VCPU"] == flavor["vcpus"]
    assert changes["free", "MEMORY_MB"] == flavor["ram"]
    assert changes["headroom", flavor["name"]] == 1
