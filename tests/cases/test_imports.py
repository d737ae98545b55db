"""Ordinary files that an import once refused or misread, and text that --anonymize let through."""

import json
import shutil
from enum import EnumMeta
from itertools import combinations
from typing import get_args, get_origin

import pytest
from pydantic import BaseModel

from instances.errors import InputError
from instances.formats.schema import Instance, parse_instance
from instances.importers.openstack.database import read_database
from instances.importers.openstack.saved.reader import read_saved
from instances.reshape.anonymize import anonymize
from tests.cases.conftest import PLANS, QUICK, read, words
from tests.instances.importers.openstack import test_saved as client
from tests.instances.reshape.test_anonymize import answers, private_cloud

CASES = PLANS.with_name("diagnosis")
SESSION = CASES / "client-few-columns/saved"
MARKED, CLUSTER = CASES / "history-marker-row", CASES / "pve-unlimited-ct/cluster"
ZEROS = "00000000-0000-0000-0000-000000000000"
PRINTERS = {"json": json.dumps, "csv": client.as_csv, "table": client.as_table}


@pytest.fixture
def imported(run, tmp_path):
    def imported(*arguments):
        ended = run("import", *arguments, "-o", "cloud.json")
        assert ended.code == 0, ended.err
        return read(tmp_path / "cloud.json")

    return imported


def with_columns(folder, command, columns, printed=json.dumps, echoed=False):
    """A whole cloud, in which the output of one command has only these columns."""
    [full] = (name for name in client.OUTPUTS if name.startswith(command))
    rows = [{column: row[column] for column in columns} for row in client.OUTPUTS[full]]
    options = "".join(f" -c '{column}'" for column in columns)
    client.save(folder, without=[command, " show"])
    if echoed:
        (folder / "session").write_text(f"$ openstack {full}{options}\n{printed(rows)}")
    else:
        (folder / f"{full.replace(' ', '-')}.txt").write_text(printed(rows))
    return folder


def test_a_provider_list_of_two_columns_is_used(imported):
    cloud = imported("openstack", "--from", SESSION)
    [host] = cloud["hosts"]
    assert host["inventories"]["VCPU"] == {"total": 12, "allocation_ratio": 4.0}
    assert [child["name"] for child in host["providers"]] == ["0000:00:02.0"]
    assert any("goes by name for: lab_0000:00:02.0" in note for note in cloud["notes"])


def test_a_device_without_its_inventory_puts_only_its_own_guests_in_doubt(imported, run, saved):
    cloud = imported("openstack", "--from", SESSION)
    plain = run("capacity", saved(cloud), *QUICK)
    assert plain.code == 0
    assert "small 5 5" in words(plain.out)  # 160 GB hold five disks of 30 GB.
    cloud["flavors"][0]["extra_specs"] = {"resources:VGPU": "1"}
    assert "some devices' inventories" in words(run("capacity", saved(cloud), *QUICK).out)


def test_a_provider_whose_host_is_unknown_puts_the_bounds_in_doubt(imported, tmp_path):
    text = (SESSION / "session.txt").read_text().replace("lab_0000", "gpu_0000")
    (tmp_path / "session").write_text(text)
    scopes = imported("openstack", "--from", "session")["note_scopes"]
    [scope] = (scope for scope in scopes if "no host is known for: gpu_0000" in scope["note"])
    assert scope["bears_on"]


@pytest.mark.parametrize(("form", "echoed"), [("json", False), ("csv", False), ("table", True)])
@pytest.mark.parametrize(
    ("command", "needed", "noted"),
    [
        ("resource provider list", {"uuid", "name"}, ()),
        (
            "resource provider inventory list",
            {"resource_class", "total", "reserved", "allocation_ratio"},
            ("min_unit", "max_unit", "step_size"),
        ),
        ("hypervisor list", {"Hypervisor Hostname"}, ()),
        ("compute service list", {"Binary", "Host"}, ("Status", "State")),
        ("aggregate list", {"Name", "Hosts"}, ("Availability Zone", "Properties")),
        ("flavor list", {"Name", "VCPUs", "RAM", "Disk", "Properties"}, ("Swap", "Ephemeral")),
        ("server list", {"ID", "Status", "Host"}, ("Flavor", "Image Name", "Project ID")),
        ("server group list", {"ID", "Policy", "Members"}, ()),
    ],
)
def test_few_columns_are_used_or_the_missing_are_named(
    tmp_path, command, needed, noted, form, echoed
):
    [every] = (rows[0] for name, rows in client.OUTPUTS.items() if name.startswith(command))
    sizes = 1, 2, len(every) - 1
    for columns in [needed, *(set(some) for n in sizes for some in combinations(every, n))]:
        if not any(every[column] for column in columns):
            continue  # Rows that are all blank look like no rows.
        folder = with_columns(tmp_path, command, sorted(columns), PRINTERS[form], echoed)
        if needed <= columns:
            notes = " ".join(read_saved(folder).notes)
            assert "not read" not in notes
            assert {column for column in noted if column in notes} == set(noted) - columns
        else:
            with pytest.raises(InputError, match="missing") as refusal:
                read_saved(folder)
            assert all(column in refusal.value.cause for column in needed - columns), columns


@pytest.mark.parametrize(
    "extra",
    [
        "resource provider list -f value -c uuid\n" + client.HOST,
        'resource provider list -f json -c name\n[{"name": "a"}]',
        'server list -f json -c Name -c Status\n[{"Name": "a", "Status": "ACTIVE"}]',
        '--os-password secret image list -f json -c Name\n[{"Name": "a"}]',
        'baremetal node list -f json -c UUID -c Name\n[{"UUID": "1", "Name": "a"}]',
    ],
)
def test_a_short_list_beside_the_whole_one_changes_nothing(tmp_path, extra):
    expected = read_saved(client.save(tmp_path))
    (tmp_path / "session").write_text(f"$ openstack {extra}\n")
    found = read_saved(tmp_path)
    assert vars(found) | {"notes": ()} == vars(expected) | {"notes": ()}
    [note] = set(found.notes) - set(expected.notes)
    assert "not read" in note
    assert "secret" not in note


def test_a_short_list_may_have_a_column_of_the_users_and_a_code_fence(tmp_path):
    text = f"```\nuuid,name,remark\n{client.HOST},{client.NODE},new\n```\n"
    (client.save(tmp_path, without=["provider list", "show"]) / "providers.csv").write_text(text)
    assert [provider.name for provider in read_saved(tmp_path).providers] == [client.NODE]


def test_allocations_alone_belong_to_the_provider_that_the_command_names(tmp_path):
    expected = read_saved(client.save(tmp_path))
    [shown] = tmp_path.glob("*allocations*")
    shown.write_text(json.dumps({"allocations": read(shown)["allocations"]}))
    assert read_saved(tmp_path) == expected


def history_of(imported, folder, *tables):
    return imported(
        "openstack", "--from", folder / "saved", "--history", 36_500, "--database", *tables
    )


def test_the_marker_of_online_data_migrations_is_no_server(imported, run):
    cloud = history_of(imported, MARKED, MARKED / "cell1.tsv", MARKED / "api.tsv")
    assert [request["name"] for request in cloud["requests"]] == ["a1-0", "gone"]
    assert ZEROS not in json.dumps(cloud)
    assert "Unknown" not in run("regret", "cloud.json", *QUICK).out


def test_the_marker_among_old_request_specs_holds_no_json(tmp_path):
    marker = f"request\t{ZEROS}\t707acd25-e812-59bc-81a1-bc63e04da61e\n"
    (tmp_path / "api.tsv").write_text((MARKED / "api.tsv").read_text() + marker)
    assert read_database([tmp_path / "api.tsv"]) == read_database([MARKED / "api.tsv"])


def test_a_backslash_in_an_image_property_counts_once():
    images = read_database([MARKED / "cell1.tsv"]).history.images
    assert {image["os_distro"] for image in images.values()} == {'a"b\\c'}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\r\n",
        "Empty set (0.001 sec)\n",
        "kind\tinstance_uuid\tspec\n",
        "mysql: [Warning] Using a password on the command line interface can be insecure.\n",
    ],
)
def test_a_query_with_no_rows_adds_nothing(imported, tmp_path, text):
    folder = CASES / "history-empty-cell0"
    tables = folder / "cell1.tsv", folder / "api.tsv"
    (tmp_path / "cell0.tsv").write_text(text)
    found = history_of(imported, folder, "cell0.tsv", *tables)
    assert found["requests"] == history_of(imported, folder, *tables)["requests"]
    assert len(found["requests"]) == 2


def test_an_empty_file_is_named_if_hosts_lack_their_rows(imported):
    notes = imported("openstack", "--from", SESSION, "--database", MARKED / "cell0.tsv")["notes"]
    assert any("may have failed for: cell0.tsv" in note for note in notes)


def test_only_a_cloud_without_servers_can_have_an_empty_history(imported, run):
    options = "--history", 9, "--database", MARKED / "cell0.tsv"
    assert "requests" not in imported("openstack", "--from", SESSION, *options)
    refused = run("import", "openstack", "--from", MARKED / "saved", *options)
    assert refused.code == 2
    assert "the files of --database have no server" in words(refused.err)


def test_containers_with_no_limit_all_find_a_home(imported, ask):
    imported("proxmox", CLUSTER)
    answer = ask("failures", "cloud.json")
    assert (answer.code, answer.json["failing"]) == (0, [])


@pytest.mark.parametrize(
    ("config", "flavor"),
    [
        ("memory: 2048", "ct-unlimited-2048m"),
        ("cpulimit: 0\n[pending]\ncores: 2\n[before]\ncores: 4", "ct-unlimited-2048m"),
        ("cores: 32", "ct-32c-2048m"),
        ("cores: 32\ncpulimit: 1.5", "ct-2c-2048m"),
    ],
)
def test_a_containers_configuration_tells_its_limit(imported, tmp_path, config, flavor):
    (shutil.copytree(CLUSTER, tmp_path / "cluster") / "100.conf").write_text(config)
    assert imported("proxmox", "cluster")["servers"][0]["flavor"] == flavor


def test_a_vm_as_large_as_its_node_keeps_its_cpus(imported, tmp_path):
    text = (CLUSTER / "resources.json").read_text().replace("lxc", "qemu")
    (tmp_path / "resources.json").write_text(text)
    assert [f["vcpus"] for f in imported("proxmox", "resources.json")["flavors"]] == [32]


def test_a_guest_of_an_unknown_type_is_not_dropped(run, tmp_path):
    text = (CLUSTER / "resources.json").read_text().replace('"lxc"', '"LXC"', 1)
    (tmp_path / "resources.json").write_text(text)
    assert "should be qemu or lxc" in words(run("import", "proxmox", "resources.json").err)


def test_the_unit_of_cost_is_hidden(run, tmp_path):
    cloud, report = CASES / "anonymize-unit/cloud.json", ("--anonymize", *QUICK)
    page = run("report", cloud, *report, "--prometheus", "gauges")
    saved = run("report", cloud, *report, "--json").out
    texts = page.out, page.err, saved, (tmp_path / "gauges").read_text()
    assert "27 cost units" in words(page.out)
    assert not any("ACME" in text for text in (*texts, run("reshape", cloud, "--anonymize").out))
    (tmp_path / "old.json").write_text(saved)
    later = run("report", cloud, "--since", "old.json", *QUICK, "--json").out
    assert "costs are not compared" not in later


def filled(kind, field=""):
    """A value of this type of the schema, in which every free text has `zz` in it."""
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = kind.model_fields.items()
        return {f.alias or name: filled(f.annotation, name) for name, f in fields}
    if isinstance(kind, EnumMeta):
        return next(iter(kind)).value
    if origin is dict:
        return {filled(parts[0], field): filled(parts[1])}
    if origin is tuple:
        return [filled(parts[0], field)]
    if parts:
        return filled(parts[0], field) if not isinstance(parts[0], str | int) else parts[0]
    # Loading an instance refuses other texts in these fields.
    checked = dict.fromkeys(("traits", "inventories", "resources", "needs"), "CUSTOM_ZZ")
    checked |= {"hugepages": "2MB", "release": "2024.1", "policy": "nova:isolated_hosts=zz"}
    checked |= dict.fromkeys(("cpu", "memory"), "eJxjAAAAAQAB")  # a series of one sample
    return checked.get(field, "zz") if kind is str else kind(1)


def test_every_text_of_the_schema_is_hidden():
    document = filled(Instance)
    document["hosts"][0]["count"] = None
    for held in *document["servers"], *document["allocations"]:
        held["providers"] = {"zz": {"CUSTOM_ZZ": 1}}
    hidden = anonymize(parse_instance(document)).to_json().lower()
    assert [line for line in hidden.splitlines() if "zz" in line] == []


def test_a_report_names_nothing(run, saved):
    cloud = saved(private_cloud() | {"cost_unit": "zz", "policy": "nova:isolated_hosts=zzbig"})
    for options in (), ("--json",):
        ended = run("report", cloud, "--anonymize", *options, *QUICK)
        assert "host" in ended.out
        assert "zz" not in (ended.out + ended.err).lower()


def test_the_recorded_policy_follows_the_new_names():
    policy = (
        "nova:enabled_filters=ComputeFilter,IsolatedHostsFilter,zzFilter,max_attempts=2,"
        "isolated_hosts=zznode-1,zzbig,resource_class_weight_multipliers=VCPU=1,CUSTOM_ZZ_NIC=2"
    )
    instance = parse_instance(private_cloud() | {"policy": policy})
    hidden = anonymize(instance)
    assert "zz" not in hidden.policy.lower()
    assert answers(hidden, None) == answers(instance, None) != answers(instance, "nova")


def test_a_number_is_hidden_unless_a_flavor_compares_it():
    cloud = private_cloud()
    cloud["aggregates"][0]["metadata"] |= {"contract": "4711", "cpu_weight_multiplier": "2.5"}
    values = set(anonymize(parse_instance(cloud)).aggregates[0].metadata.values())
    assert values & {"4711", "8", "2.5"} == {"8", "2.5"}
