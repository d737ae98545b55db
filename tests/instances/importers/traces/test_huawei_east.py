"""The Huawei-East-1 importer, on a made-up file."""

import json

import pytest

import planner
from instances.errors import InputError
from instances.importers.traces.kinds import import_trace

TRACE = "vmid,cpu,mem,at,lt\n7,6,8,50.0,25.0\n8,2,4,0.0,50.0\n9,1,1,3.0,0.0\n10,2,12,60.0,5.0\n"
HOSTS = {"hosts": 1, "cpus": 8, "memory_gb": 16}


def imported(folder, text=TRACE, **options):
    (folder / "trace.csv").write_text(text)
    return import_trace("huawei-east-1", [folder / "trace.csv"], **options)


def test_vms_come_and_go_and_those_without_a_lifetime_are_named(tmp_path):
    instance = imported(tmp_path, **HOSTS)
    stays = [(r.name, r.flavor, r.arrive, r.depart) for r in instance.requests]
    assert stays == [
        ("vm-8", "c2.m4", 0, 50),
        ("vm-7", "c6.m8", 50, 75),
        ("vm-10", "c2.m12", 60, 65),
    ]
    assert "vm-9" in instance.notes[0]
    assert [r.request for r in planner.simulate(instance.to_dict()).rejected] == ["vm-10"]


def test_first_counts_by_arrival(tmp_path):
    assert [r.name for r in imported(tmp_path, first=1, **HOSTS).requests] == ["vm-8"]


def test_a_vm_spans_the_fewest_cells_that_hold_it(tmp_path):
    instance = imported(tmp_path, TRACE + "11,5,1,90,1\n", cells=2, **HOSTS)
    spans = {flavor.name: flavor.extra_specs["hw:numa_nodes"] for flavor in instance.flavors}
    assert spans == {"c2.m4": "1", "c2.m12": "2", "c6.m8": "2", "c5.m1": "1"}
    assert instance.notes[-1].endswith("always rejected: c5.m1")


def test_a_fleet_gives_its_hosts_and_not_its_guests(tmp_path):
    fleet = {
        "hosts": [{"name": "own", "count": 2, "inventories": {"VCPU": 8, "MEMORY_MB": 16384}}],
        "flavors": [{"name": "old", "vcpus": 8, "ram": 1}],
        "servers": [{"name": "old", "flavor": "old", "host": "own-1"}],
    }
    (tmp_path / "fleet.json").write_text(json.dumps(fleet))
    cloud = planner.load(imported(tmp_path, fleet=tmp_path / "fleet.json").to_dict())
    assert [host.name for host in cloud.hosts] == ["own-1", "own-2"]
    assert not cloud.servers and "starts empty" in cloud.warnings[0]


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("", {"hosts": 1}, "give --hosts, --cpus and --memory-gb"),
        ("", HOSTS | {"fleet": "fleet.json"}, "cannot go with --fleet"),
        ("", HOSTS | {"cells": 3}, "do not split evenly"),
        ("", HOSTS | {"first": 0}, "--first"),
        ("1,1,1,5,-2\n", HOSTS, "line 6, column lt"),
        ("7,1,1,5,2\n", HOSTS, "duplicate name"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, row, options, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, TRACE + row, **options)
