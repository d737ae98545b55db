"""Imports that lack a fact, or that hide one. The figures come from arithmetic or the real Nova."""

import json
from pathlib import Path

import pytest

import planner

CASES = Path(__file__).with_name("cases")


@pytest.fixture
def imported(run, saved):
    def imported(case, *options, overlay=None):
        more = ("--overlay", saved(overlay, "overlay.json")) if overlay else ()
        folder = CASES / case / "saved"
        done = run("import", "openstack", "--from", folder, "-o", "c.json", *more, *options)
        assert done.code == 0, done.err
        return done.err

    return imported


@pytest.fixture
def ask(run):
    def ask(command, *options):
        done = run(command, "c.json", *options, "--json")
        return done.code, json.loads(done.out)

    return ask


def headroom(ask, flavor, *options):
    code, report = ask("capacity", "--flavor", flavor, *options)
    [answer] = report["flavors"]
    return code, answer["status"], answer["range"]["low"], answer["range"]["high"]


@pytest.mark.parametrize("options", [(), ("--anonymize",)])
def test_without_cells_pinned_guests_are_bounded_by_the_free_pcpus(imported, ask, options):
    imported("pcpu-totals", *options)
    code, answer = ask("capacity")
    found = {(entry["status"], entry["bound"]) for entry in answer["flavors"]}
    assert (code, found) == (3, {("optimal", 0), ("unknown", (40 - 30) // 4)})


def test_the_headline_says_that_the_figure_is_unknown(imported, run):
    imported("pcpu-totals")
    text = run("capacity", "c.json").out
    assert text.splitlines()[1].startswith("Unknown:")
    assert "0 to 2" in text


def test_a_loss_that_leaves_no_host_fails_whatever_the_cells(imported, ask):
    imported("pcpu-totals")
    code, answer = ask("failures")
    assert (code, answer["survives"]) == (1, False)


def test_ironic_capabilities_are_unknown_until_the_database_gives_them(imported, ask, tmp_path):
    policy = "--policy", CASES / "ironic/nova.conf"
    for held in (CASES / "ironic/saved").glob("allocations-*"):
        assert not json.loads(held.read_text())["allocations"]
    imported("ironic")
    assert headroom(ask, "bm", *policy) == (0, "optimal", 3, 3)
    assert headroom(ask, "bm-uefi", *policy) == (3, "unknown", 0, 3)
    nodes = json.loads((CASES / "ironic/saved/hypervisors.json").read_text())
    rows = ["kind\thypervisor_hostname\thost\tnuma_topology\tpci_stats\tstats"]
    for node, mode in zip(nodes, ("bios", "uefi", "uefi"), strict=True):
        stats = json.dumps({"boot_mode": mode, "num_instances": "0"})
        rows.append(f"node\t{node['Hypervisor Hostname']}\tctl1-ironic\tNULL\tNULL\t{stats}")
    (tmp_path / "cell.tsv").write_text("\n".join(rows) + "\n")
    imported("ironic", "--database", "cell.tsv")
    assert headroom(ask, "bm-uefi", *policy) == (0, "optimal", 2, 2)


def test_a_device_profile_asks_for_what_its_server_holds(imported, ask):
    imported("cyborg-device-profile")
    assert headroom(ask, "accel") == (0, "optimal", 1, 1)
    code, answer = ask("failures")
    assert (code, answer["survives"], answer["worst"]["homeless"]) == (1, False, ["ml"])


def test_a_guest_that_holds_bandwidth_has_no_home_without_it(imported, ask):
    imported("bandwidth")
    code, answer = ask("failures")
    assert (code, answer["survives"], answer["worst"]["homeless"]) == (1, False, ["vnf"])


def test_the_overlay_declares_a_disk_pool(imported, ask):
    assert "shared_disks" in imported("shared-disk-per-host")
    assert headroom(ask, "fat") == (3, "unknown", 2003 // 500, 3 * (2003 // 500))
    imported("shared-disk-per-host", overlay={"hosts": [{"name": "cmp-*", "local_disk": True}]})
    assert headroom(ask, "fat") == (0, "optimal", 12, 12)
    pool = {"shared_disks": [{"name": "ceph", "hosts": ["cmp-*"]}]}
    assert "shared_disks" not in imported("shared-disk-per-host", overlay=pool)
    assert headroom(ask, "fat") == (0, "optimal", 2003 // 500, 2003 // 500)


def test_a_pool_takes_over_what_servers_hold(imported):
    imported("cyborg-device-profile", overlay={"shared_disks": [{"name": "nfs", "hosts": ["*"]}]})
    [server] = planner.load("c.json").servers
    assert server.placement.providers["nfs"] == {"DISK_GB": 20}
    assert "DISK_GB" not in server.resources


def test_the_overlay_says_how_many_vgpus_a_card_makes(imported, ask):
    case = "vgpu-more-vfs-than-slices"
    assert "vgpus_per_card" in imported(case)
    assert headroom(ask, "vgpu") == (3, "unknown", 0, 6)
    imported(case, overlay={"hosts": [{"name": "gpu-a", "vgpus_per_card": 2}]})
    assert headroom(ask, "vgpu") == (0, "optimal", 2, 2)


def test_labels_and_notes_that_bear_on_nothing_stay_out_of_the_way(imported, ask, run):
    imported("flavor-catalogue-labels")
    question = "--flavor", "SCS-2V-4", "--policy", CASES / "flavor-catalogue-labels/nova.conf"
    code, answer = ask("explain", *question)
    assert (code, answer["fits"], answer["not_modelled"]) == (0, True, [])
    assert any("NUMA cells" in text for text in answer["warnings"])
    text = run("explain", "c.json", *question).out
    assert "Warnings" not in text
    assert "scs:" not in text + json.dumps(answer["caveats"])


def test_a_capability_names_the_node_and_not_its_service():
    [answer] = planner.capacity(CASES / "zones/cloud.json", "tied").answers
    assert {placement.host for placement in answer.packing()[1]} == {"b2"}
    assert (answer.policy_fits, answer.fits) == (8, 8)


def test_with_no_cpu_sets_pinned_guests_take_vcpu():
    cloud, conf = CASES / "default-cpu-sets/cloud.json", CASES / "default-cpu-sets/nova.conf"
    [entry] = planner.regret(cloud, [str(conf)]).policies
    assert (len(entry.outcome.valid_placements), entry.outcome.violations) == (3, ())
    assert (entry.optimum.status, len(entry.optimum.placements)) == ("optimal", 3)
    [answer] = planner.capacity(cloud, policy=str(conf)).answers
    assert (answer.policy_fits, answer.fits, answer.bound) == (3, 3, 3)  # 16 CPUs, 4 of them pinned
    after = planner.load(cloud).commit(entry.optimum.placements)
    assert sum(server.resources["VCPU"] for server in after.servers) == 16
