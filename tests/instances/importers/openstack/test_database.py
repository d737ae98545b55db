import csv
import io
import json
import sqlite3
from dataclasses import replace

import pytest

from instances.errors import InputError
from instances.formats.schema import AliasSpec
from instances.importers.openstack.build import build_instance
from instances.importers.openstack.database import read_database
from instances.importers.openstack.overlay import apply_overlay, read_overlay
from instances.importers.openstack.queries import COLUMNS, QUERIES
from instances.resolve import resolve
from tests.instances.importers.openstack.samples import (
    SMALL,
    batch,
    child,
    lines,
    root,
    server,
    snapshot,
)

A100 = AliasSpec(name="a100", vendor_id="10de", product_id="20b5")
GPU_CLASS = "CUSTOM_PCI_10DE_20B5"
PINNED = {"PCPU": 2, "MEMORY_MB": 1024}
CARD = {"name": "gpu0", "model": "A100-80GB", "cell": 1}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "cell.tsv").write_bytes(text.encode())
        return read_database([tmp_path / "cell.tsv"])

    return read


def as_csv(separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(lines())
    return text.getvalue()


@pytest.mark.parametrize("tracked", [False, True])
def test_cells_pools_and_seats(read, tracked):
    devices = [
        child("0000:3B:00.0", GPU_CLASS, 1),
        child("0000:AF:00.0", GPU_CLASS, 1, {"vm": {GPU_CLASS: 1}}),
    ]
    # The flavor says nothing of pinning or pages: the image asked for them.
    guest = server(flavor=replace(SMALL, extra_specs={"pci_passthrough:alias": "a100:1"}))
    given = snapshot(root({"vm": PINNED}), *devices * tracked, servers=[guest])
    cloud = resolve(build_instance(given, read(batch()), [A100]))
    [host], [running] = cloud.hosts, cloud.servers
    assert [
        (c.dedicated_cpus, c.threads_per_core, dict(c.page_memory_mb)) for c in host.hardware.cells
    ] == [(4, 2, {4: 4096, 1048576: 4096}), (4, 2, {4: 4096, 1048576: 3072})]
    assert [(p.name, p.cell, p.count, p.physical_network) for p in host.hardware.pools] == [
        ("0000:18:02.0", 1, 2, "fast"),
        ("0000:3b:00.0", 0, 1, None),
        ("0000:af:00.0", 1, 1, None),
    ]
    assert (host.failed_builds, host.hardware.children, cloud.allocations) == (2, (), ())
    seat = running.placement
    assert (seat.cells, seat.page_sizes_kb) == ((1,), (1048576,))
    assert seat.pci == {"0000:18:02.0": 1, "0000:af:00.0": 1}
    assert running.demand.resources == PINNED


def test_the_device_of_a_migration_is_held_once(read):
    moving = child("0000:AF:00.0", GPU_CLASS, 1, {"migration": {GPU_CLASS: 1}})
    instance = build_instance(snapshot(root({}), moving), read(batch()))
    assert {a.consumer: a.pci for a in instance.allocations} == {
        "migration": {"0000:af:00.0": 1},
        "vm": {"0000:18:02.0": 1},
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffCell one\r\n\r\n" + batch().replace("\n", "\r\n"),
        "".join("\t".join(cells) + "\n" for cells in lines() if cells[0] != "kind"),
        "".join(f"+---+\n| {' | '.join(cells)} |\n" for cells in lines()) + "6 rows in set\n",
        "".join("\t".join(cells[::-1]) + "\n" for cells in lines()),
        batch() + batch(),
        as_csv(","),
        as_csv(";"),
        as_csv("\t"),
    ],
    ids=range(8),
)
def test_output_as_people_save_it(read, text):
    assert read(text) == read(batch())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (batch()[:-9], "line 9, column pci_requests: not valid JSON"),
        (batch()[:200], "line 2: 4 cells"),
        (batch().replace("\tstats", ""), "no column stats"),
        (batch().replace('"memory": 8192', '"mem": 1'), "not what Nova stores"),
        (batch() + "ERROR 2013 (HY000): Lost connection", "line 10: this is not a row"),
        ("ERROR 1045 (28000): Access denied", "not the output"),
    ],
    ids=range(6),
)
def test_damaged_output_is_refused(read, text, words):
    with pytest.raises(InputError, match=words):
        read(text)


def test_the_queries_only_read_named_columns():
    database = sqlite3.connect(":memory:")
    tables = {"compute_nodes": "node", "pci_devices": "device", "instance_extra": "guest"}
    for table, kind in (tables | {"instances": "guest"}).items():
        columns = ", ".join(["hidden", *COLUMNS[kind][1:]])
        database.execute(f"CREATE TABLE {table} (id, uuid, compute_node_id, deleted, {columns})")
    database.execute("PRAGMA query_only = ON")
    selected = [[column[0] for column in database.execute(q).description] for q in QUERIES]
    assert selected == list(COLUMNS.values())


@pytest.fixture
def overlaid(tmp_path):
    def overlaid(card, *children, name="cmp*"):
        path = tmp_path / "overlay.json"
        path.write_text(json.dumps({"hosts": [{"name": name, "cost": 3, "gpus": [CARD | card]}]}))
        instance = build_instance(snapshot(root({}), *children))
        return resolve(apply_overlay(instance, read_overlay(path))).hosts[0]

    return overlaid


@pytest.mark.parametrize("reported", [[], [child("pci_0", "CUSTOM_MIG_3G_40GB", 2)]])
def test_a_card_is_counted_once(overlaid, reported):
    host = overlaid({"attach": "mdev", "partitions": {"3g.40gb": 2}}, *reported)
    assert [p.inventories["CUSTOM_MIG_3G_40GB"].total for p in host.hardware.children] == [2]
    assert (host.cost, host.hardware.cards[0].cell) == (3, 1)


def test_a_card_gives_its_cell_to_a_device_from_placement(overlaid):
    host = overlaid({"attach": "pci"}, child("0000:AF:00.0", GPU_CLASS, 1))
    assert [(pool.count, pool.cell) for pool in host.hardware.pools] == [(1, 1)]


def test_an_overlay_that_contradicts_the_cloud_is_refused(overlaid):
    card = {"attach": "mdev", "partitions": {"3g.40gb": 2}}
    with pytest.raises(InputError, match="cmp1 reports 4 VGPU on pci_0"):
        overlaid(card, child("pci_0", "VGPU", 4))
    with pytest.raises(InputError, match="no host is named 'gpu"):
        overlaid(card, name="gpu*")
