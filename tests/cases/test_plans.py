"""Small clouds on which a plan once did harm, or made a move that the cloud cannot make."""

import json
import shutil
from collections import Counter

import pytest

from tests.cases.conftest import PLANS, read

HISTORY, CELLS = PLANS / "history-report", PLANS / "moves-across-cells"


def steps(plan):
    return [(move["server"], move["from"], move["to"]) for move in plan["moves"]]


def stopped(plan):
    return {name for wave in plan["waves"] for name in wave["stopped"]}


def stranded(failures):
    """The guests that the scheduler leaves without a home, by lost host."""
    return {case["name"]: set(case["policy_homeless"]) for case in failures["failing"]}


def edited_cluster(name, folder, file, edit):
    shutil.copytree(PLANS / name, folder)
    path = folder / "cluster" / file
    path.write_text(edit(path.read_text()))
    return folder


def assert_impossible(answer, *reasons):
    assert (answer.code, answer.json["status"], answer.json["moves"]) == (1, "impossible", [])
    assert all(reason in answer.said for reason in reasons), answer.said


def test_guests_outside_ha_cancel_neither_the_spare_nor_the_quorum(ask, case):
    # Five votes need three, so four nodes stay on for one more loss.
    plan = ask("report", case("pve-mixed-ha")).json["reclaim"]
    assert (plan["hosts"], plan["keeps_spare"]) == (1, True)


def test_the_last_vote_is_kept_and_guests_outside_ha_are_listed_apart(ask, case):
    report = ask("report", case("pve-last-vote"))
    assert report.json["reclaim"]["hosts"] <= 2  # Seven votes need four, and one may be lost.
    managed = (PLANS / "pve-last-vote/cluster/resources.cfg").read_text().count(": ")
    assert sum(len(pool["outside_ha"]) for pool in report.json["pools"]) == 104 - managed
    assert "Guests outside HA stay down" in report.said


def test_waves_keep_the_quorum(ask, case):
    plan = ask("moves", case("pve-plan-loses-quorum"), "--waves", 3)
    assert sorted(len(wave["hosts"]) for wave in plan.json["waves"]) == [1, 2, 2]
    assert "The quorum allows only 2 nodes to be off at once." in plan.said


def test_a_plan_without_a_spare_keeps_the_quorum_and_says_what_it_risks(ask, case):
    plan = ask("moves", case("pve-plan-loses-quorum"), "--reclaim", "--spare", 0)
    assert len(plan.json["emptied"]) == 2
    assert "the loss of a host may strand 10 guests, against 0 today" in plan.said


def test_a_qdevice_votes(ask, case):
    # It has four votes of nine, so one node keeps the quorum. Memory would fit on one as well.
    cloud, options = case("pve-plan-loses-quorum"), ("--qdevice", "--reserve", "none")
    assert len(ask("moves", cloud, "--reclaim", "--spare", 0, *options).json["emptied"]) == 4
    assert ask("report", cloud, *options).json["reclaim"]["hosts"] == 3


def test_a_stored_history_without_hosts_gets_no_advice_to_switch_off(ask):
    report = ask("report", HISTORY / "history.json")
    assert report.json["reclaim"] is None
    assert not any(pool["switch_off"] for pool in report.json["pools"])
    assert "import the cloud again" in report.said


def test_an_import_with_a_history_gives_the_same_report(ask, case):
    plain, with_history = (
        ask("report", case("history-report", "--database", HISTORY / "cell1.tsv", *more)).json
        for more in ((), ("--history", 36500))
    )
    assert plain["pools"][0]["servers"] == len(read(HISTORY / "saved/servers.json"))
    [pool] = with_history["pools"]
    assert pool["growth"]  # A history adds only that, and how long the pool lasts with it.
    states = {key: pool[key] | {"lasts_months": None} for key in ("before", "after")}
    assert [pool | states | {"growth": None, "runs_out": None}] == plain["pools"]
    assert with_history["reclaim"] == plain["reclaim"]


def test_no_loss_strands_more_than_today(ask, case):
    plan = ask("moves", case("spare-dropped"), "--reclaim", "--save", "after.json").json
    assert len(plan["emptied"]) == 2  # 96 vCPUs with 18% free take four hosts of 32.
    before, after = (
        stranded(ask("failures", f).json) for f in (case("spare-dropped"), "after.json")
    )
    assert max(map(len, before.values())) == max(map(len, after.values())) == 1


def test_keeps_spare_is_false_where_a_loss_strands_a_guest(ask, case):
    report = ask("report", case("spare-dropped"))
    assert report.json["reclaim"]["keeps_spare"] is False
    assert "N+1 holds" not in report.said


@pytest.mark.parametrize("options", [(), ("--reserve", "none")])
def test_the_spare_holds_in_either_order_of_evacuation(ask, case, saved, tmp_path, options):
    assert stranded(ask("failures", PLANS / "evacuation-order/after-reversed.json").json)
    ask("moves", case("evacuation-order"), "--reclaim", *options, "--save", "after.json")
    after = read(tmp_path / "after.json")
    for servers in (after["servers"], after["servers"][::-1]):
        assert not stranded(ask("failures", saved(after | {"servers": servers})).json)


def test_no_new_soft_miss_by_default(ask, case):
    assert ask("report", case("soft-anti-stacked")).json["reclaim"]["hosts"] == 0


def test_soft_misses_that_are_allowed_are_few_and_counted(ask, case):
    plan = ask("moves", case("soft-anti-stacked"), "--reclaim", "--reserve", "none")
    # Two hosts stay, one as the spare. Each has one replica, and gains two.
    assert list(Counter(target for _, _, target in steps(plan.json)).values()) == [2, 2]
    assert "Soft misses rise from 0 to 4." in plan.said


def test_a_guest_stays_on_the_node_to_which_ha_would_move_it_back(ask, case):
    cloud = case("pve-failback", "--stopped-as-requests")
    assert_impossible(ask("moves", cloud, "--fit", "vm-8c-57344m"))


def test_a_guest_without_failback_may_leave_its_preferred_node(ask, case, tmp_path):
    def edit(text):
        return text.replace("vm: 101\n", "vm: 101\n\tfailback 0\n")

    folder = edited_cluster("pve-failback", tmp_path / "off", "resources.cfg", edit)
    plan = ask("moves", case(folder, "--stopped-as-requests"), "--fit", "vm-8c-57344m").json
    assert [step[:2] for step in steps(plan)] == [("app1", "n1")]


def test_stopped_guests_and_templates_must_leave_too(ask, case):
    plan = ask("moves", case("pve-stopped-left-behind"), "--empty", "n3")
    names = {"standby-db", "batch", "base"}
    assert {move["server"] for move in plan.json["stopped_guests"]} == names
    assert all(f"{name} to n" in plan.said for name in names)
    assert "No server needs to move" not in plan.said


def test_a_plan_holds_with_the_cells_that_nova_picks(run, ask, case, saved):
    cloud = read(case("nova-picks-cells"))
    plan = ask("moves", saved(cloud), "--fit", "big", "--count", 2).json
    assert len(plan["moves"]) == 2

    def boot(flavor, count, **changes):
        """Nova is told nothing of cells. Only hosts can be closed to it."""
        requests = [{"name": f"new{n}", "flavor": flavor} for n in range(count)]
        file = saved(cloud | changes | {"requests": requests})
        return json.loads(run("simulate", file, "--json").out)["placements"]

    for name, _, target in steps(plan):
        [server] = (server for server in cloud["servers"] if server["name"] == name)
        hosts = [host | {"enabled": host["name"] == target} for host in cloud["hosts"]]
        [placement] = boot(server["flavor"], 1, hosts=hosts)
        server |= {key: placement[key] for key in ("host", "cells", "pci", "providers")}
    assert len(boot("big", 2)) == 2


@pytest.mark.parametrize(("file", "hosts"), [("disabled.json", 3), ("spare.json", 2)])
def test_every_command_has_one_cost_of_today(ask, file, hosts):
    # A host takes two guests. Three guests and a spare need three hosts, and one guest needs two.
    cloud = PLANS / "cost-of-today" / file
    plan, report = ask("moves", cloud, "--reclaim").json, ask("report", cloud).json
    today = ask("regret", cloud).json["today"]
    assert plan["objectives"]["host_cost"]["value"] == hosts
    assert sum(pool["cost"] for pool in report["pools"]) == hosts
    assert today["host_cost"] == today["least"]["host_cost"]["value"] == hosts
    assert (plan["emptied"], report["reclaim"]["cost_freed"]) == ([], 0)


def test_no_guest_changes_its_architecture(ask, case):
    cloud = case("cpu-arch")
    assert stranded(ask("failures", cloud).json).keys() == {"x1", "arm1"}
    assert_impossible(ask("moves", cloud, "--empty", "x1"), "a cannot leave (it runs on x86_64)")


def test_no_live_move_changes_the_cpu_vendor(ask, case):
    question = "moves", case("cpu-vendor-live"), "--empty", "xeon1"
    reason = "each of a, b: its CPU would change from Intel to AMD"
    assert_impossible(ask(*question, "--live-only"), reason)
    assert [move["downtime"] for move in ask(*question).json["moves"]] == [True, True]


def test_no_live_move_goes_to_an_older_hypervisor_unless_the_check_is_off(ask, case, tmp_path):
    question = "moves", case("older-hypervisor-target"), "--empty", "new1", "--live-only"
    assert_impossible(ask(*question), "hypervisor is older")
    conf = tmp_path / "nova.conf"
    conf.write_text("[workarounds]\nskip_hypervisor_version_check_on_lm = true\n")
    assert [m["downtime"] for m in ask(*question, "--policy", conf).json["moves"]] == [False]


def test_moves_and_evacuations_stay_in_a_database_cell(ask, case):
    cloud = case("moves-across-cells", "--database", CELLS / "cell1.tsv", CELLS / "cell2.tsv")
    assert_impossible(ask("moves", cloud, "--empty", "a1"), "database cell")
    assert stranded(ask("failures", cloud).json) == {"a1": {"x"}}


def test_servers_that_nova_will_not_move_are_named_once_with_their_state(ask, case):
    plan = ask("moves", case("unmovable-states"), "--empty", "c1")
    states = {
        "broken": "ERROR",
        "asleep": "SUSPENDED",
        "rescued": "RESCUE",
        "binned": "SOFT_DELETED",
    }
    assert_impossible(plan, *(f"{name}: it is {state}" for name, state in states.items()))
    assert plan.json["staying"].keys() == states.keys()
    assert [plan.said.count(name) for name in states] == [1, 1, 1, 1]


@pytest.mark.parametrize("status", ["ACTIVE", "PAUSED", "SHUTOFF"])
def test_the_states_that_move(ask, case, saved, status):
    cloud = read(case("unmovable-states"))
    cloud["servers"] = [s | {"status": status} for s in cloud["servers"] if s["name"] == "ok"]
    assert steps(ask("moves", saved(cloud), "--empty", "c1").json) == [("ok", "c1", "c2")]


@pytest.mark.parametrize(("status", "moves"), [("ACTIVE", 2), ("SHUTOFF", 2), ("PAUSED", 0)])
def test_the_states_that_move_cold(ask, case, saved, status, moves):
    cloud = read(case("cpu-vendor-live"))
    cloud["servers"] = [server | {"status": status} for server in cloud["servers"]]
    assert len(ask("moves", saved(cloud), "--empty", "xeon1").json["moves"]) == moves


def test_a_vtpm_is_never_evacuated(ask, case):
    assert stranded(ask("failures", case("vtpm-guest")).json) == {"c-1": {"desk"}}


@pytest.mark.parametrize(
    ("release", "security", "live"),
    [("2024.1", None, 0), ("2025.2", "host", 0), ("2026.1", "user", 0), ("2026.1", "host", 1)],
)
def test_when_a_vtpm_moves_live(ask, case, saved, release, security, live):
    cloud = read(case("vtpm-guest")) | {"release": release}
    if security:
        cloud["flavors"][0]["extra_specs"]["hw:tpm_secret_security"] = security
    plan = ask("moves", saved(cloud), "--empty", "c-1", "--live-only").json
    assert (len(plan["moves"]), len(plan["staying"])) == (live, 1 - live)


def test_encrypted_memory_never_moves_live(ask, case, saved):
    cloud = read(case("vtpm-guest")) | {"release": "2026.1"}
    cloud["flavors"][0]["extra_specs"] = {"hw:mem_encryption": "true"}
    cloud["hosts"][0]["traits"] = ["HW_CPU_X86_AMD_SEV"]
    cloud["hosts"][0]["inventories"]["MEM_ENCRYPTION_CONTEXT"] = 15
    assert_impossible(ask("moves", saved(cloud), "--empty", "c-1", "--live-only"), "encrypted")


@pytest.mark.parametrize(
    ("release", "qemu", "model", "obstacle"),
    [
        ("2023.1", 8_001_000, "A100-80GB", "only from 2024.1"),
        ("2024.1", 8_000_000, "A100-80GB", "QEMU is too old"),
        ("2024.1", 8_001_000, "H100-80GB", "would change its type"),
        ("2024.1", 8_001_000, "A100-80GB", None),
    ],
)
def test_when_a_vgpu_moves_live(ask, case, saved, release, qemu, model, obstacle):
    cloud = read(case("vgpu-live")) | {"release": release}
    host = cloud["hosts"][0] | {"count": None, "hypervisor_version": qemu}
    card = host["gpus"][0] | {"model": model}
    cloud["hosts"] = [host | {"name": "h-1"}, host | {"name": "h-2", "gpus": [card]}]
    plan = ask("moves", saved(cloud), "--empty", "h-1", "--live-only")
    if obstacle:
        assert_impossible(plan, obstacle)
    else:
        assert steps(plan.json) == [("train", "h-1", "h-2")]


@pytest.mark.parametrize(("release", "stops"), [("2025.1", set()), ("2024.2", {"desk"})])
def test_a_device_marked_live_migratable_moves_live(ask, case, release, stops):
    options = "--policy", PLANS / "vf-live-migratable/nova.conf", "--release", release
    plan = ask("moves", case("vf-live-migratable"), "--waves", 1, "--live-only", *options).json
    assert stopped(plan) == stops


def test_bare_metal_is_neither_moved_nor_evacuated(ask, case):
    cloud = case("ironic")
    plan, report = ask("moves", cloud, "--waves", 1).json, ask("report", cloud).json
    assert (plan["moves"], stopped(plan), report["reclaim"]["moves"]) == ([], {"metal"}, [])
    assert [loss["host"] for p in report["pools"] for loss in p["survival"]["losses"]] == ["a1"]


def test_a_guest_with_a_device_profile_is_not_migrated(ask, case):
    cloud, tied = case("cyborg"), {"b1-0", "b2-0", "b3-0"}
    plan, report = ask("moves", cloud, "--waves", 1).json, ask("report", cloud).json
    assert stopped(plan) == tied
    assert tied.isdisjoint(move["server"] for move in plan["moves"] + report["reclaim"]["moves"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ceph-and-local", ("--overlay", PLANS / "ceph-and-local/overlay.json")),
        ("routed-segments", ()),
    ],
)
def test_a_guest_stays_with_its_disk_and_its_segment(ask, case, name, options):
    # The a hosts are half full and need a spare. The three guests of the b hosts need two hosts.
    report = ask("report", case(name, *options)).json
    assert [(p["hosts"], p["servers"]) for p in report["pools"]] == [(3, 12), (3, 3)]
    assert [(m["source"][0], m["target"][0]) for m in report["reclaim"]["moves"]] == [("b", "b")]


def test_a_segment_has_a_short_name_in_tables_and_its_own_in_its_section(ask, case):
    said = ask("report", case("routed-segments")).said
    assert "segment 4f3f2898 3 12 " in said
    assert said.count("4f3f2898-69e3-5a0d-820a-c4e87987dbce") == 1


def test_a_container_moves_only_by_a_restart(ask, case):
    plan = ask("moves", case("pve-container-not-live"), "--waves", 1, "--live-only").json
    assert stopped(plan) == {"dns", "proxy"}
    assert {move["server"] for move in plan["moves"]} == {"app", "mail"}


def test_no_guest_restarts_away_from_its_local_storage(ask, case):
    failures = ask("failures", case("pve-local-storage"))
    assert sum(lost["stands_for"] for lost in failures.json["failing"]) == 3
    assert all(len(lost["homeless"]) == lost["guests"] for lost in failures.json["failing"])
    assert "local-lvm, which is not shared" in failures.said


def test_both_negative_rules_bind_a_plan(ask, case):
    # dc1 may join neither dc2 nor backup, but those two may share a node.
    plan = ask("moves", case("pve-two-negative-rules"), "--empty", "n1").json
    assert steps(plan) in (
        [("backup", "n3", "n2"), ("dc1", "n1", "n3")],
        [("dc2", "n2", "n3"), ("dc1", "n1", "n2")],
    )


@pytest.mark.parametrize(
    ("moves", "valid"),
    [
        ([("dc1", "n1", "n2")], False),
        ([("dc1", "n1", "n3")], False),
        ([("backup", "n3", "n1")], False),
        ([("backup", "n3", "n2"), ("dc1", "n1", "n3")], True),
    ],
)
def test_both_negative_rules_bind_the_verifier(run, case, saved, moves, valid):
    plan = {"moves": [dict(zip(("server", "from", "to"), move, strict=True)) for move in moves]}
    ended = run("verify", case("pve-two-negative-rules"), saved(plan, "plan.json"))
    assert (ended.code, "anti-affinity" in ended.out) == ((0, False) if valid else (1, True))


def test_three_negative_rules_leave_no_way_out(ask, case, tmp_path):
    def edit(text):
        return f"{text}\nresource-affinity: c\n\taffinity negative\n\tresources vm:101,vm:102\n"

    folder = edited_cluster("pve-two-negative-rules", tmp_path / "three", "rules.cfg", edit)
    assert_impossible(ask("moves", case(folder), "--empty", "n1"))
