"""What an import keeps for the rule of where a server can go."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

import planner
from instances.errors import InputError
from instances.importers.openstack import snapshot as api
from instances.importers.openstack.build import build_instance
from instances.importers.openstack.database import read_database
from instances.importers.openstack.overlay import Overlay, apply_overlay
from instances.mobility.rule import Mobility
from instances.resolve import resolve
from tests.instances.importers.openstack.samples import HELD, root, server, snapshot

SEGMENT = "Neutron segment id s1"


def cloud(*more, types=("QEMU",) * 3, **changes):
    """The server `web` runs on a. Placement has a and b in the aggregate `x`."""
    roots = [
        replace(root({"vm": HELD} if name == "a" else {}), uuid=name, name=name, aggregates=joined)
        for name, joined in zip("abc", (["x"], ["x"], []), strict=True)
    ]
    hypervisors = [api.Hypervisor(n, n, n, type=t) for n, t in zip("abc", types, strict=True)]
    fields = {"services": list(map(api.Service, "abc")), "hypervisors": hypervisors}
    return snapshot(*roots, *more, servers=[server(hypervisor_hostname="a")], **fields | changes)


def verdicts(instance):
    resolved = resolve(instance)
    return [Mobility(resolved).route(resolved.servers[0], host).verdict for host in "bc"]


def test_the_type_of_hypervisor():
    assert verdicts(build_instance(cloud(types=("QEMU", "kvm", "ironic")))) == ["live", "never"]


@pytest.mark.parametrize(
    ("files", "cells", "expected"),
    [
        ({"one": "abc", "again": "cab"}, [None] * 3, ["live", "live"]),
        ({"one": "ab", "two": "c", "zero": ""}, ["one", "one", "two"], ["live", "never"]),
        ({"one": "ab"}, ["one", "one", None], ["live", "unknown"]),
    ],
)
def test_each_database_file_is_a_cell(tmp_path, files, cells, expected):
    header = "kind\thypervisor_hostname\thost\tnuma_topology\tpci_stats\tstats\n"
    for name, nodes in files.items():
        rows = "".join(f"node\t{node}\t{node}\tNULL\tNULL\t{{}}\n" for node in nodes)
        (tmp_path / f"{name}.tsv").write_text(header + rows)
    instance = build_instance(cloud(), read_database(tmp_path.glob("*.tsv")))
    assert [host.database_cell for host in instance.hosts] == cells
    assert verdicts(instance) == expected


@pytest.mark.parametrize(("listed", "joined"), [(False, ["x"]), (True, ["x"]), (True, [])])
def test_a_segment_is_known_from_nova_or_from_placement(listed, joined):
    stock = {"IPV4_ADDRESS": api.ProviderInventory(250)}
    segment = api.ResourceProvider("s1", SEGMENT, inventories=stock, aggregates=joined)
    aggregates = [api.Aggregate(name=SEGMENT, hosts=["a", "b"], uuid="x")] * listed
    instance = build_instance(cloud(segment, aggregates=aggregates))
    assert [(a.name, a.hosts) for a in instance.aggregates] == [(SEGMENT, ("a", "b"))]
    assert verdicts(instance) == ["live", "never"]


def test_a_history_gives_the_same_report_and_plan():
    life = api.Lifetime(datetime(2026, 3, 11, tzinfo=UTC), launched=True, ended=None)
    servers = [server(n, name=n, hypervisor_hostname=n, lifetime=life) for n in "abcd"]
    roots = [replace(root({n: HELD}), uuid=n, name=n) for n in "abcd"]
    hosts = [api.Hypervisor(n, n, n) for n in "abcd"]
    source = snapshot(*roots, hypervisors=hosts, services=[], servers=servers, history=servers)
    plain, with_history = (
        planner.cloud_report(build_instance(source, since=since), workers=1).to_dict()
        for since in (None, life.created)
    )
    assert plain["reclaim"]["hosts"] == len(plain["reclaim"]["moves"]) == 2  # A spare stays on.
    assert with_history["reclaim"] == plain["reclaim"]
    [added] = set(with_history["warnings"]) - set(plain["warnings"])
    assert added.startswith("no growth is estimated")
    pools = [pool | {"growth": None} for pool in with_history["pools"]]
    assert with_history | {"pools": pools} | {k: plain[k] for k in ("warnings", "caveats")} == plain


def restricted(except_to="[ab]", **selection):
    restriction = {"reason": "it has a share", "forbids": ["live"], "except_to": [except_to]}
    return {"servers": [selection | {"restrictions": [restriction]}]}


def overlaid(overlay):
    return apply_overlay(build_instance(cloud()), Overlay.model_validate(overlay))


@pytest.mark.parametrize(
    ("overlay", "on_c"),
    [
        (restricted(name="W*"), "downtime"),
        (restricted(name="vm", host="a", project="default"), "downtime"),
        ({"hosts": [{"name": "[ab]", "traits": ["HW_CPU_X86_AVX2"]}]}, "downtime"),
        ({"hosts": [{"name": n, "database_cell": n} for n in "*c"]}, "never"),
    ],
)
def test_the_overlay_states_what_no_api_shows(overlay, on_c):
    assert verdicts(overlaid(overlay)) == ["live", on_c]


@pytest.mark.parametrize(
    ("overlay", "message"),
    [(restricted(host="b"), "no server matches"), (restricted("d*"), r"restrictions.*'d\*'")],
)
def test_a_pattern_that_matches_nothing_is_refused(overlay, message):
    with pytest.raises(InputError, match=message):
        overlaid(overlay)
