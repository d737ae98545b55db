"""The printed queries on a real MariaDB with Nova's schema. `make mariadb-parity` runs this.

The real Nova boots and deletes the servers, and its rows are copied to MariaDB. There,
`nova-manage` migrates and archives them.
"""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from instances.importers.openstack.database import read_database
from tests.openstack import history
from tests.openstack.front import PUBLIC
from tests.openstack.mariadb import DATABASES, running_server
from tests.openstack.record import planner_import, running_cloud

NOVA = os.environ.get("MARIADB_NOVA", "")
pytestmark = pytest.mark.skipif(not NOVA, reason="needs MariaDB and Nova: make mariadb-parity")

ZEROS = "00000000-0000-0000-0000-000000000000"
ASKED = [
    {"name": "stays", "flavor": "s", "arrive": 0, "availability_zone": "west", "group": "apart"},
    {"name": "archived", "flavor": "m", "arrive": 60, "depart": 300},
    {"name": "on-volume", "flavor": "l", "arrive": 120, "boot_from_volume": True},
    {"name": "no-host", "flavor": "huge", "arrive": 180, "depart": 240},
    {"name": "deleted", "flavor": "s", "arrive": 360, "depart": 900, "group": "apart"},
]
ARCHIVED_BEFORE = 600
IMAGE = {"hw_disk_bus": "virtio", "os_distro": 'a"b\\c'}
CELL_TABLES = "compute_nodes", "instances", "instance_extra", "instance_system_metadata"
TABLES = {"api": ["request_specs"], "cell0": CELL_TABLES, "cell1": CELL_TABLES}
FORMS = {"batch": ["--batch"], "raw": ["--batch", "--raw"], "table": ["--table"]}
FORMS["no titles"] = ["--batch", "--skip-column-names"]


def live_through(call, start):
    events = [(r["arrive"], "boot", r | {"image_properties": IMAGE}) for r in ASKED]
    events += [(r["depart"], "delete", r["name"]) for r in ASKED if "depart" in r]
    for seconds, action, subject in sorted(events, key=lambda event: event[0]):
        call("set_clock", (start + timedelta(seconds=seconds)).isoformat())
        call(action, subject)


def outputs(server):
    """By form and database, what the client prints for the documented commands."""
    of_cells = planner_import("--print-query", "--history", "30")
    queries = {"api": planner_import("--print-api-query"), "cell0": of_cells, "cell1": of_cells}
    return {
        form: {name: server.mysql(queries[name], name, options) for name in DATABASES}
        for form, options in FORMS.items()
    }


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The API of the running Nova, and the queries' output in each state of the databases."""
    programs, cloud = Path(NOVA).absolute() / "bin", history.instance()
    cloud["flavors"].append({"name": "huge", "vcpus": 512, "ram": 1024, "disk": 1})
    conf = tmp_path_factory.mktemp("mariadb") / "nova.conf"
    conf.write_text(history.CONF)
    with (
        running_server(programs / "nova-manage") as server,
        running_cloud(programs / "python", cloud, history.CONF) as call,
    ):
        server.create_schema()
        states = {"new": outputs(server)}
        start = datetime.now(UTC).replace(microsecond=0)
        live_through(call, start)
        for name, tables in TABLES.items():
            for table in tables:
                server.insert(name, table, **call("query", f"SELECT * FROM {table}", name))
        server.manage("db", "online_data_migrations")
        states["migrated"] = outputs(server)
        before = f"{start + timedelta(seconds=ARCHIVED_BEFORE):%Y-%m-%d %H:%M:%S}"
        archive = "db", "archive_deleted_rows", "--all-cells", "--until-complete"
        server.manage(*archive, "--before", before, success=(1,))  # 1 says that rows were moved.
        states["archived"] = outputs(server)
        shadows = "SELECT COALESCE(hostname, uuid) FROM shadow_instances"
        archived = {
            cell: set(server.mysql(shadows, cell, FORMS["no titles"]).split())
            for cell in ("cell0", "cell1")
        }
        server.mysql("UPDATE instances SET hidden = 1 WHERE hostname = 'stays'", "cell1")
        states["hidden"] = outputs(server)
        call("archive", before)  # Otherwise the API would make up for rows that the queries miss.
        yield SimpleNamespace(
            get=lambda path, versions: call("get", path, versions, PUBLIC),
            conf=conf,
            states=states,
            archived=archived,
        )


@pytest.fixture
def files(recorded, tmp_path):
    def files(state, form="batch"):
        for name, text in recorded.states[state][form].items():
            (tmp_path / f"{name}.tsv").write_text(text)
        return [tmp_path / f"{name}.tsv" for name in DATABASES]

    return files


def test_nova_manage_left_its_marker_and_archived(recorded):
    assert ZEROS in recorded.states["migrated"]["batch"]["cell1"]
    assert recorded.archived["cell1"] == {"archived", ZEROS}
    assert recorded.archived["cell0"] - {ZEROS} == {"no-host"}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("state", ["migrated", "archived"])
def test_the_history_is_what_was_asked_for(imported, files, state, form):
    path = imported("sdk", "--history", 30, "--database", *files(state, form))
    requests = json.loads(path.read_text())["requests"]
    fields = "name", "flavor", "arrive", "depart", "availability_zone", "group", "boot_from_volume"
    assert [[r.get(f) or None for f in fields] for r in requests] == [
        [r.get(f) or None for f in fields] for r in ASKED
    ]
    assert all(IMAGE.items() <= request["image_properties"].items() for request in requests)


@pytest.mark.parametrize("form", FORMS)
def test_new_databases_print_nothing_and_are_read(recorded, files, form):
    assert set(recorded.states["new"][form].values()) == {""}
    assert not read_database(files("new", form)).history.servers


def test_the_hidden_copy_of_a_server_is_left_out(files):
    found = read_database(files("hidden"))
    assert {s.name for s in found.history.records()} == {r["name"] for r in ASKED} - {"stays"}
    assert len(found.guests) == 1
