"""One small cloud, printed in each of the client's formats."""

import csv
import io
import json
import os
import subprocess
import textwrap
from dataclasses import replace
from itertools import zip_longest

import pytest

from instances.errors import InputError
from instances.importers.openstack import snapshot
from instances.importers.openstack.build import build_instance
from instances.importers.openstack.saved.reader import collection_script, read_saved

HOST, WEB, DB, GROUP = (f"{digit * 8}-abcd-4bcd-8bcd-{digit * 12}" for digit in "1234")
NODE, TRAIT = "cmp1.region-one.example.org", "COMPUTE_SOCKET_PCI_NUMA_AFFINITY"
SPECS = {"hw:cpu_policy": "dedicated", "pci_passthrough:alias": "a:1,b:2", "tier": "<or> x <or> y"}
PROVIDER = {"uuid": HOST, "name": NODE, "generation": 3, "parent_provider_uuid": None}
UNITS = {"min_unit": 1, "max_unit": 8, "reserved": 0, "step_size": 1, "total": 8, "used": 4}
SERVER = {"Status": "ACTIVE", "Flavor": "m1", "Host": NODE, "Project ID": "p"}
APART = {"ID": GROUP, "Name": "apart", "Policy": "anti-affinity", "Members": [WEB, DB]}
OUTPUTS = {
    "resource provider list": [PROVIDER],
    f"resource provider inventory list {HOST}": [
        {"resource_class": "VCPU", "allocation_ratio": 4.0, **UNITS}
    ],
    f"resource provider trait list {HOST}": [{"name": TRAIT}, {"name": "CUSTOM_A"}],
    f"resource provider aggregate list {HOST}": [],
    f"resource provider show --allocations {HOST}": PROVIDER
    | {"allocations": {id: {"resources": {"VCPU": 2}} for id in (WEB, DB)}},
    "hypervisor list": [{"ID": HOST, "Hypervisor Hostname": NODE, "State": "up"}],
    "hypervisor show": {"hypervisor_hostname": NODE, "service_host": "cmp1"},
    "compute service list": [
        {"Binary": binary, "Host": "cmp1", "Status": "disabled", "State": "up"}
        for binary in ("nova-scheduler", "nova-compute")
    ],
    "aggregate list": [
        {"ID": 1, "Name": "r", "Availability Zone": "z", "Properties": {}, "Hosts": ["cmp1", "b"]}
    ],
    "flavor list": [
        {"ID": 1, "Name": "m1", "RAM": 512, "Disk": 1, "VCPUs": 2, "Swap": "", "Properties": SPECS}
        | {"Ephemeral": 0}
    ],
    "server list": [
        {"ID": WEB, "Name": "web | the front end", "Image Name": "cirros", **SERVER},
        {"ID": DB, "Name": "db", "Image Name": "N/A (booted from volume)", **SERVER},
    ],
    "server group list": [APART],
    "server group show": APART | {"rules": {"max_server_per_host": 2}},
    "server migration list": [],
}


def as_csv(rows):
    if isinstance(rows, dict):  # `show` has no CSV
        return json.dumps(rows)
    out = io.StringIO()
    lines = [*(row.keys() for row in rows[:1]), *(row.values() for row in rows)]
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows(lines)
    return out.getvalue() or "\n"


def cell(title, value):
    if isinstance(value, dict) and title != "allocations":
        return ", ".join(f"{key}='{item}'" for key, item in value.items())
    return ", ".join(value) if isinstance(value, list) else str(value)


def as_table(rows, width=999):
    if not rows:
        return "\n"
    if isinstance(rows, dict):
        grid = [["Field", "Value"], *([key, cell(key, value)] for key, value in rows.items())]
    else:
        grid = [list(rows[0]), *([cell(*item) for item in row.items()] for row in rows)]
    widths = [min(width, max(map(len, column))) for column in zip(*grid, strict=True)]
    border = "+" + "".join("-" * (w + 2) + "+" for w in widths) + "\n"
    blocks = [
        "".join(
            "| " + " | ".join(map(str.ljust, line, widths)) + " |\n"
            for line in zip_longest(*map(textwrap.wrap, row, widths), fillvalue="")
        )
        for row in grid
    ]
    return border + blocks[0] + border + "".join(blocks[1:]) + border


def save(folder, printed=json.dumps, without=()):
    for command, rows in OUTPUTS.items():
        if not any(word in command for word in without):
            (folder / f"{command.replace(' ', '-')}.txt").write_text(printed(rows))
    return folder


def test_json(tmp_path):
    found = read_saved(save(tmp_path))
    held = {WEB: {"VCPU": 2}, DB: {"VCPU": 2}}
    inventories = {"VCPU": snapshot.ProviderInventory(8, 0, 1, 8, 1, 4.0)}
    assert found.providers == [
        snapshot.ResourceProvider(
            HOST, NODE, None, inventories, [TRAIT, "CUSTOM_A"], [], held, {"VCPU": 4}
        )
    ]
    assert found.hypervisors == [snapshot.Hypervisor(NODE, HOST, "cmp1", up=True)]
    assert found.services == [snapshot.Service("cmp1", enabled=False)]
    assert found.aggregates[0].metadata == {"availability_zone": "z"}
    assert found.flavors == [snapshot.Flavor("m1", 2, 512, 1, extra_specs=SPECS)]
    assert [server.boot_from_volume for server in found.servers] == [False, True]
    assert found.groups == [snapshot.ServerGroup(GROUP, "apart", "anti-affinity", [WEB, DB], 2)]
    assert (found.migrations, len(found.notes)) == ([], 1)


@pytest.mark.parametrize("width", [None, 999, 30, 16, 10])
def test_csv_and_tables_read_as_json_does(tmp_path, width):
    expected = read_saved(save(tmp_path))
    found = read_saved(save(tmp_path, (lambda rows: as_table(rows, width)) if width else as_csv))
    assert replace(found, notes=()) == replace(expected, notes=())


def test_a_terminal_session_names_providers_by_its_commands(tmp_path):
    expected = read_saved(save(tmp_path))
    session = (f"[me@box ~]$ openstack {c}\n{as_table(rows)}" for c, rows in OUTPUTS.items())
    (tmp_path / "session").write_text("".join(session) + "[me@box ~]$ ", newline="\r\n")
    assert read_saved(tmp_path / "session") == expected


@pytest.mark.parametrize(
    ("without", "note"),
    [
        ("group show", "max_server_per_host is taken for 1 in: apart"),
        ("hypervisor show", "service host goes by name"),
        ("allocations", "usage has no consumer"),
        ("trait", "no traits were saved"),
        ("migration", "looks like a leak"),
    ],
)
def test_gaps_are_named(tmp_path, without, note):
    assert note in "\n".join(read_saved(save(tmp_path, without=[without])).notes)


def test_a_provider_that_changed_is_named(tmp_path):
    (save(tmp_path) / "after.json").write_text(json.dumps([PROVIDER | {"generation": 4}]))
    assert "providers changed" in read_saved(tmp_path).notes[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("more.csv", "name\nCUSTOM_B\n", "does not name its provider"),
        ("servers.txt", "Forbidden (HTTP 403)", "may have failed"),
        ("servers.json", "", "it is empty"),
        ("servers.json", '[\n{"ID": ', "not valid JSON"),
        ("x.txt", as_table(OUTPUTS["server list"])[:-200], "cut off"),
        ("x.csv", "ID,Name,RAM,Disk,VCPUs\n2,m2,512,1,1\n", "flavor list --all --long"),
    ],
)
def test_bad_files(tmp_path, name, text, message):
    (save(tmp_path) / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_saved(tmp_path)


@pytest.mark.parametrize("fails_at", ["never", "trait"])
def test_the_script_only_reads_and_finishes_only_if_all_went_well(tmp_path, fails_at):
    client = tmp_path / "openstack"
    client.write_text(
        f'#!/bin/sh\necho "$*" >>calls\necho id\ncase "$*" in *{fails_at}*) exit 1; esac'
    )
    client.chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = ["sh", "-c", collection_script(), "collect.sh", "out"]
    ran = subprocess.run(command, cwd=tmp_path, env=path, capture_output=True, check=False)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert all(" list " in call or " show " in call for call in calls)
    assert (tmp_path / "out").exists() == (ran.returncode == 0) == (fails_at == "never")


@pytest.mark.parametrize(
    ("count", "then_empty", "cut"), [(999, False, False), (1000, False, True), (1000, True, False)]
)
def test_a_list_that_ends_at_the_default_limit_is_distrusted(tmp_path, count, then_empty, cut):
    servers = [{"ID": id, "Name": id, **SERVER} for id in map(str, range(count))]
    (save(tmp_path) / "server-list.txt").write_text(json.dumps(servers))
    if then_empty:
        (tmp_path / "servers_2.json").write_text("[]")
    assert read_saved(tmp_path).incomplete_lists == ({"servers"} if cut else set())


def test_without_the_server_list_any_allocation_may_be_a_servers(tmp_path):
    assert read_saved(save(tmp_path, without=["server list"])).incomplete_lists == {"servers"}


def test_the_script_goes_on_past_a_host_and_a_page_that_fail(tmp_path):
    client = tmp_path / "openstack"
    client.write_text("""#!/bin/sh
case "$*" in
*"hypervisor show"* | *"server list"*--marker*) exit 1 ;;
*--marker* | *--offset* | *--deleted*) echo "[]" ;;
*json) echo '  "ID": "one",' ;;
esac""")
    client.chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = ["sh", "-c", collection_script(), "collect.sh", "out"]
    subprocess.run(command, cwd=tmp_path, env=path, capture_output=True, check=True)
    files = list((tmp_path / "out").iterdir())
    assert [file.name for file in files if not file.stat().st_size] == ["servers.unfinished"]


def test_the_release_comes_from_the_saved_versions(tmp_path):
    versions = [
        {"Service Type": kind, "Version": version, "Max Microversion": newest}
        for kind, version, newest in (
            ("compute", "2.0", None),
            ("compute", "2.1", "2.96"),
            ("sharev2", "2.0", "2.85"),
        )
    ]
    for command, rows in (OUTPUTS | {"versions show": versions}).items():
        (tmp_path / f"{command}.json").write_text(json.dumps(rows))
    instance = build_instance(read_saved(tmp_path))
    assert instance.release == "2024.1"
    assert any("--release 2024.2" in note for note in instance.notes)
