"""Ports that ask for a type of device, and hosts with many providers."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from instances.importers.openstack.build import build_instance
from tests.instances.importers.openstack.samples import SMALL, child, root, snapshot

PF_PORT = Path(__file__).with_name("pf-port")


@pytest.mark.parametrize("table", ["cell1.tsv", "raw.tsv"])
@pytest.mark.parametrize(
    ("asked", "free", "home"),
    [
        ("type-PF", "type-PF", ["cmp2"]),
        ("vdpa", "vdpa", ["cmp2"]),
        ("type-PF", "type-VF", []),
    ],
)
def test_a_port_needs_its_own_type_of_device(run, table, asked, free, home):
    """The server on cmp1 has a `direct-physical` port, and cmp2 has one free device."""
    lines = (PF_PORT / table).read_text().splitlines(keepends=True)
    typed = (line.replace("type-PF", free if "\tcmp2\t" in line else asked) for line in lines)
    Path("rows.tsv").write_text("".join(typed))
    sources = "--from", PF_PORT / "saved", "--database", "rows.tsv"
    assert run("import", "openstack", *sources, "-o", "cloud.json").code == 0
    done = run("failures", "cloud.json", "--drain", "cmp1", "--workers", 1, "--json")
    case = json.loads(done.out)["worst"]
    for packing in "policy_placements", "placements":
        assert [seat["host"] for seat in case[packing]] == home


def test_eight_cards_of_32_functions_and_their_network_agents(run):
    functions = [child(f"pci_{card}_{n}", "VGPU", 1) for card in range(8) for n in range(32)]
    nics = [child(f"nic{n}", "NET_BW_EGR_KILOBIT_PER_SEC", 10**7) for n in range(4)]
    flavor = replace(SMALL, vcpus=1, extra_specs={"resources:VGPU": "1"})
    instance = build_instance(snapshot(root({}), *functions, *nics, flavors=[flavor]))
    Path("cloud.json").write_text(instance.to_json())
    assert len(instance.hosts[0].providers) == 260
    done = run("explain", "cloud.json", "--flavor", "small", "--count", 9, "--json")
    assert json.loads(done.out)["placed"] == 8  # one for each vCPU
