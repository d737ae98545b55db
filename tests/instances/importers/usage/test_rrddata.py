"""Use from Proxmox's rrddata."""

import json

import pytest

from tests.instances.importers.usage.clouds import GAP, T0, samples

NODE = {"type": "node", "node": "a", "status": "online", "maxcpu": 16, "maxmem": 2**36}
GUEST = {"status": "running", "node": "a", "maxcpu": 4, "maxmem": 2**32}
GUESTS = [("qemu", 100, "web"), ("lxc", 101, "twin"), ("qemu", 102, "twin")]


@pytest.fixture
def imported(run, saved):
    guests = [GUEST | {"type": kind, "vmid": vmid, "name": name} for kind, vmid, name in GUESTS]
    cluster = saved([NODE, *guests], "resources.json")
    return lambda *files: run("import", "proxmox", cluster, *(f"--usage={f}" for f in files))


def rows(shares, step=1800, start=T0, **more):
    figures = ({} if s is None else {"cpu": s, "mem": 2**30} | more for s in shares)
    return [{"time": start + step * n, "maxcpu": 4} | row for n, row in enumerate(figures, 1)]


def test_vms_and_containers(imported, saved):
    vm = saved(rows([0.5, None, 0.25, 0.25], memhost=2**31), "100.json")
    container = saved({"data": rows([1, 1, 1, 1], maxcpu=2)}, "lxc-101-month.json")
    found = json.loads(imported(vm, container).out)
    assert found["usage"] == {"start": T0, "step": 1800, "intervals": 4}
    assert samples(found) == [100, GAP, 50, 50]
    assert samples(found, resource="memory") == [100, GAP, 100, 100]
    assert samples(found, "twin@ct:101") == [100] * 4
    assert samples(found, "twin@ct:101", "memory") == [50] * 4


def test_the_finer_time_frame_counts(imported, saved):
    month = saved(rows([0.5] * 5), "100-month.json")
    day = saved(rows([0.25] * 30, 60, T0 + 4 * 1800), "100-day.json")
    assert samples(json.loads(imported(month, day).out)) == [100] * 24 + [50] * 6


def test_coarse_means_are_noted(imported, saved):
    assert "means over 3 hours" in imported(saved(rows([0.5] * 9, 10_800), "100.json")).out


def test_coarse_means_are_noted_beside_fine_ones(imported, saved):
    week = saved(rows([0.5] * 56, 10_800), "100-week.json")
    day = saved(rows([0.25] * 48, 1800, T0 + 6 * 86_400), "100-day.json")
    done = imported(week, day)
    assert samples(json.loads(done.out)) == [100] * 6 * 48 + [50] * 48
    assert "means over 3 hours" in done.err


def test_a_node_is_refused(imported, saved):
    assert "of a node" in imported(saved(rows([0.5], loadavg=1), "100.json")).err


def test_a_table_names_a_guest_by_vmid_or_name(imported, tmp_path):
    (path := tmp_path / "use.csv").write_text(f"server,time,cpu\n101,{T0},1\nweb,{T0},2\n")
    found = json.loads(imported(path).out)
    assert (samples(found, "twin@ct:101"), samples(found)) == ([50], [100])
    path.write_text(f"server,time,cpu\ntwin,{T0},1\n")
    assert "'twin' is ambiguous" in imported(path).err
