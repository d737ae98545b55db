"""Histories of a few servers, from Nova's tables in SQLite and through the printed queries."""

import json
import sqlite3
from datetime import UTC, datetime

import pytest

from instances.errors import InputError
from instances.importers.openstack import snapshot
from instances.importers.openstack.build import build_instance
from instances.importers.openstack.database import read_database
from instances.importers.openstack.history import window_start
from instances.importers.openstack.queries import EVERY_COLUMN, query_text
from instances.model.history import at_end
from instances.resolve import resolve

SINCE = datetime(2026, 3, 10, tzinfo=UTC)
DAY = 86_400
TABLES = {"server": "instances", "flavor": "instance_extra", "move": "migrations"}
TABLES["image"] = "instance_system_metadata"


def day(number):
    return number and f"2026-03-{number:02} 00:00:00"


@pytest.fixture
def imported(tmp_path):
    """Each server is (name, day of boot, day of deletion), with any other columns after them."""

    def imported(*servers, running=(), moves=(), images=(), listed=None):
        database = sqlite3.connect(":memory:")
        for kind, table in TABLES.items():
            common = "created_at", "updated_at", "deleted_at", "deleted", "hidden"
            columns = ", ".join({*EVERY_COLUMN[kind][1:], *common})
            for prefix in "", "shadow_":
                database.execute(f"CREATE TABLE {prefix}{table} ({columns})")

        def insert(table, **row):
            marks = ", ".join("?" * len(row))
            database.execute(
                f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()]
            )

        for number, (name, created, deleted, *more) in enumerate(servers):
            row = {"uuid": name, "id": number, "hostname": name, "host": "h", "image_ref": "i"}
            row |= {"created_at": day(created), "launched_at": day(created), "vm_state": "active"}
            row |= {"deleted": number + 1 if deleted else 0}
            row |= {"vcpus": 2, "memory_mb": 512} | (more[0] if more else {})
            flavor = row.pop("flavor", {"name": "m", "vcpus": 1, "memory_mb": 256})
            insert("shadow_instances" if deleted else "instances", deleted_at=day(deleted), **row)
            if flavor:
                insert("instance_extra", instance_uuid=name, flavor=json.dumps({"cur": flavor}))
        for name, kind, status, when in moves:
            move = {"migration_type": kind, "status": status, "created_at": day(when)}
            insert("shadow_migrations", instance_uuid=name, **move)
        for name, key, value in images:
            insert("instance_system_metadata", instance_uuid=name, key=key, value=value)
        statements = [s for s in query_text(SINCE).split(";\n") if " t\nWHERE" in s]
        rows = (row for statement in statements for row in database.execute(statement))
        lines = ("\t".join("NULL" if v is None else str(v) for v in row) for row in rows)
        (tmp_path / "cell1.tsv").write_text("\n".join(lines))
        sizes = {name: snapshot.ProviderInventory(4096) for name in ("VCPU", "MEMORY_MB")}
        held = {name: {"VCPU": 1, "MEMORY_MB": 256} for name in running}
        cloud = snapshot.Snapshot(
            [snapshot.ResourceProvider("p", "h", inventories=sizes, allocations=held)],
            [snapshot.Hypervisor("h", "p", "h")],
            flavors=[snapshot.Flavor("m", 1, 256)],
            servers=[snapshot.NovaServer(n, n, "ACTIVE", "h", flavor_name="m") for n in running],
            history=listed,
        )
        return build_instance(cloud, read_database([tmp_path / "cell1.tsv"]), since=SINCE)

    return imported


def noted(instance, words):
    """The subjects of the one note that has these words."""
    [note] = [note for note in instance.notes if words in note]
    return note.rpartition(": ")[2]


def test_the_window_decides_who_runs_and_who_arrives(imported):
    servers = [("old", 1, None), ("over", 2, 9), ("leaves", 3, 12), ("new", 11, None)]
    instance = imported(*servers, ("brief", 13, 13), running=["old", "new"])
    running = [(s.name, s.host, s.request, s.arrive) for s in instance.servers]
    assert running == [("old", "h", None, 0), ("new", "h", "new", DAY)]
    assert [server.name for server in resolve(instance).servers] == ["old"]
    assert not instance.allocations
    assert [(r.name, r.arrive, r.depart) for r in instance.requests] == [
        ("leaves", 0, 2 * DAY),
        ("new", DAY, None),
        ("brief", 3 * DAY, 3 * DAY + 0.5),
    ]
    assert noted(instance, "arrive at time 0") == "leaves"
    assert "2026-03-12" in noted(instance, "purged")


def test_a_server_departs_when_it_gives_its_resources_back(imported):
    shelved = {"vm_state": "shelved_offloaded", "updated_at": day(14)}
    soft = {"vm_state": "soft-delete"}  # Nova leaves it so too when the host is down.
    instance = imported(
        ("soft", 11, 12, soft | {"deleted": 0}),
        ("shelved", 11, None, shelved),
        ("host-down", 11, 13, soft),
        ("off-the-shelf", 11, 15, {"host": None}),
    )
    assert [request.depart for request in instance.requests] == [None, 3 * DAY, 2 * DAY, 4 * DAY]
    assert noted(instance, "deleted while shelved") == "off-the-shelf"


def test_the_api_knows_what_happened_since_the_rows_were_saved(imported):
    life = snapshot.Lifetime(SINCE.replace(day=11), launched=True, ended=None)
    unshelved = snapshot.NovaServer("a", "a", flavor=snapshot.Flavor("m", 1, 256), lifetime=life)
    shelved = {"vm_state": "shelved_offloaded", "updated_at": day(14), "flavor": None}
    [request] = imported(("a", 11, None, shelved), listed=[unshelved]).requests
    assert (request.flavor, request.depart) == ("m", None)


def test_a_build_in_progress_is_no_failed_boot(imported):
    building = {"vm_state": "building", "launched_at": None}
    instance = imported(("a", 11, None, building), ("b", 11, 12, {"launched_at": None}))
    assert noted(instance, "boots that failed") == "b"


def test_a_resize_of_a_server_that_ran_throughout_is_named(imported):
    moves = [("a", "resize", "confirmed", 12), ("b", "resize", "confirmed", 9)]
    instance = imported(("a", 1, None), ("b", 1, None), running="ab", moves=moves)
    assert noted(instance, "resized") == "a"


def test_resizes_moves_and_purged_flavors_are_named(imported):
    moves = [("a", "resize", "confirmed"), ("b", "resize", "reverted"), ("b", "evacuation", "done")]
    moves = [(*move, 11) for move in moves]
    instance = imported(("a", 11, 12), ("b", 11, 12), ("c", 11, 12, {"flavor": None}), moves=moves)
    assert noted(instance, "resized") == "a"
    assert noted(instance, "no moves") == "b"
    assert noted(instance, "only the sizes") == "c"
    flavor = next(f for f in instance.flavors if f.name == instance.requests[2].flavor)
    assert (flavor.vcpus, flavor.ram) == (2, 512)
    assert [scope.flavors for scope in instance.note_scopes if scope.flavors] == [(flavor.name,)]


def test_todays_cloud_has_no_flavor_or_note_of_the_past(imported):
    changed = {"flavor": {"name": "m", "vcpus": 4, "memory_mb": 256}}
    servers = ("a", 11, 12, changed), ("b", 11, 12, {"flavor": None}), ("c", 1, None)
    today, plain = at_end(imported(*servers, running="c")), imported(servers[2], running="c")
    assert today == at_end(plain)


def test_an_undefined_alias_leaves_the_answers_in_doubt(imported):
    gpu = {"name": "g", "vcpus": 1, "memory_mb": 1, "extra_specs": {"pci_passthrough:alias": "x:1"}}
    instance = imported(("a", 11, 12, {"flavor": gpu}))
    [scope] = [scope for scope in instance.note_scopes if scope.flavors]
    assert scope.flavors == (instance.requests[0].flavor,)
    assert scope.bears_on


def test_names_and_images_are_data(imported):
    images = [("a", "image_hw_cpu_policy", "shared"), ("a", "password_0", "secret")]
    images += [("b", "image_architecture", "aarch64"), ("b", "image_min_disk", "1")]
    named = {"hostname": "kind", "image_ref": ""}
    first, second = imported(("a", 11, 12, named), ("b", 11, 12, named), images=images).requests
    assert (first.name, second.name, first.boot_from_volume) == ("kind", "kind-b", True)
    assert first.image_properties == {"hw_cpu_policy": "shared"}
    assert second.image_properties == {"architecture": "aarch64"}


def test_a_bad_time_names_its_place(imported):
    with pytest.raises(InputError, match=r"cell1\.tsv.*line 1, column created_at"):
        imported(("a", 11, 12, {"created_at": "soon"}))


@pytest.mark.parametrize("days", [0, -1, float("nan"), 1e9])
def test_a_window_is_bounded(days):
    with pytest.raises(InputError, match="--history"):
        window_start(days)
