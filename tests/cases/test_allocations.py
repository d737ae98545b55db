"""No harmful fix, in any state of a server and of its migration. The states are from Nova's source.

The server `vm` is moved from `src` to `dst`, and the migration's uuid is `move`.
"""

import json
import shutil
from pathlib import Path

import pytest

import planner
from planner.questions.audit.allocations import allocation_faults
from planner.sources import load
from tests.cases.conftest import PLANS, words

STUCK = Path(__file__).parent / "diagnosis/stuck-migrating/saved"
SIZE = {"VCPU": 4, "MEMORY_MB": 8192}

AT_REST = "ACTIVE", "PAUSED", "RESCUE", "SHELVED", "SHUTOFF", "SOFT_DELETED", "SUSPENDED"
BUSY = "HARD_REBOOT", "PASSWORD", "REBOOT"
IN_TRANSIT = "BUILD", "MIGRATING", "REBUILD", "RESIZE", "REVERT_RESIZE", "VERIFY_RESIZE"
IN_DOUBT = "ERROR", "UNKNOWN", "SOMETHING_NEW"
STATUSES = *AT_REST, *BUSY, *IN_TRANSIT, *IN_DOUBT

_COLD = {
    "going": "pre-migrating migrating post-migrating finished confirming reverting",
    "arrived": "confirmed",
    "undone": "reverted",
    "failed": "error failed",
}
_OUTCOMES = {
    "live-migration": {
        "going": "accepted queued preparing running something-new",
        "arrived": "completed",
        "undone": "cancelled",
        "failed": "error failed",
    },
    "migration": _COLD,
    "resize": _COLD,
    "evacuation": {
        "going": "accepted pre-migrating",
        "arrived": "done completed",
        "failed": "error failed",
    },
}
MIGRATIONS = [
    (kind, status, outcome)
    for kind, outcomes in _OUTCOMES.items()
    for outcome, statuses in outcomes.items()
    for status in statuses.split()
]


def moved(status, recorded, holders, kind="live-migration", state="error", going=False, **more):
    """Two hosts with room for one guest each. `holders` names the consumer on each."""
    move = {"id": "move", "server": "vm", "source": "src", "destination": "dst"}
    move |= {"type": kind, "status": state}
    server = {"name": "vm", "id": "vm-id", "flavor": "m", "host": recorded, "status": status}
    stock = {"VCPU": 16, "MEMORY_MB": 12288}
    return {
        "hosts": [{"name": n, "id": f"rp-{n}", "inventories": stock} for n in ("src", "dst")],
        "flavors": [{"name": "m", "vcpus": 4, "ram": 8192}],
        "servers": [server | ({} if holders.get(recorded) == "vm-id" else {"resources": {}})],
        "allocations": [
            {"consumer": consumer, "host": host, "resources": SIZE}
            for host, consumer in holders.items()
            if (host, consumer) != (recorded, "vm-id")
        ],
        "migrations": [move] * going,
        "ended_migrations": [move] * (not going),
    } | more


def changes(findings):
    return list(dict.fromkeys(c.text for f in findings for c in f.commands if c.dangerous))


def followed(commands, holders, recorded):
    """The holders after each of these commands, by what Nova and Placement do."""
    for text in commands:
        if "heal_allocations" in text and ("--force" in text or "vm-id" not in holders.values()):
            holders = {h: c for h, c in holders.items() if c != "vm-id"} | {recorded: "vm-id"}
        elif "unset" in text or "--delete" in text:
            host = "src" if "rp-src" in text else "dst"
            spared = "--delete" in text and (host, holders.get(host)) == (recorded, "vm-id")
            holders = {h: c for h, c in holders.items() if h != host or spared}
        elif "allocation delete" in text:
            holders = {h: c for h, c in holders.items() if c != text.split()[-1]}
        yield holders


@pytest.mark.parametrize(("kind", "state", "outcome"), MIGRATIONS)
def test_no_host_that_may_have_the_guest_is_released(kind, state, outcome):
    source = "vm-id" if kind == "evacuation" else "move"
    layouts = [{"src": source, "dst": "vm-id"}, {"dst": "vm-id"}, {"src": "vm-id"}]
    for status, recorded, holders in (
        (s, r, h) for s in STATUSES for r in ("src", "dst") for h in layouts
    ):
        document = moved(status, recorded, holders, kind, state, outcome == "going")
        commands = changes(allocation_faults(load(document)))
        may_run = {"arrived": {"dst"}, "undone": {"src"}}.get(outcome, {"src", "dst"})
        # Only a cold move records the destination before the guest starts there.
        trusted = holders.get(recorded) == "vm-id" or kind in ("migration", "resize")
        if outcome == "failed" and status in (*AT_REST, *BUSY) and trusted:
            may_run = {recorded}
        elif outcome == "undone" and recorded == "dst":
            may_run = {"dst"}  # Nova has since put the server there, as an unshelve does.
        steps = [holders, *followed(commands, holders, recorded)]
        case = status, recorded, holders, commands
        assert may_run & holders.keys() <= steps[-1].keys(), case
        assert all("vm-id" in step.values() for step in steps), case


@pytest.mark.parametrize(("kind", "state", "outcome"), MIGRATIONS)
def test_the_source_is_released_once_the_move_has_ended_and_the_guest_is_elsewhere(
    kind, state, outcome
):
    holders = {"src": "vm-id" if kind == "evacuation" else "move", "dst": "vm-id"}
    document = moved("ACTIVE", "dst", holders, kind, state, outcome == "going")
    [found] = allocation_faults(load(document))
    if outcome == "going":
        assert (found.code, changes([found])) == ("stalled-migration", [])
    else:
        assert found.code == ("doubled" if kind == "evacuation" else "leaked") + "-allocation"
        assert list(followed(changes([found]), holders, "dst"))[-1] == {"dst": "vm-id"}


def test_stuck_migrating(run, tmp_path):
    cloud = tmp_path / "cloud.json"
    run("import", "openstack", "--from", STUCK, "-o", cloud)
    ran = run("audit", cloud)
    said = words(ran.out)
    assert "completed, and the guest runs on c2" in said and "its only allocation" in said
    assert (ran.code, "DANGEROUS" in said) == (1, False)
    report = planner.audit(cloud)
    assert ([f.code for f in report.findings], report.hidden) == (["misplaced-allocation"], None)


def edited_import(run, tmp_path, name, edit):
    saved, cloud = shutil.copytree(STUCK, tmp_path / "saved"), tmp_path / "cloud.json"
    (saved / name).write_text(json.dumps(edit(json.loads((saved / name).read_text()))))
    assert run("import", "openstack", "--from", saved, "-o", cloud).code == 0
    return planner.audit(cloud).findings


@pytest.mark.parametrize(
    "change",
    [
        {"Status": "ACTIVE"},  # after a reset of its state
        {"Status": "ERROR"},
        {"Status": "ACTIVE", "Host": "a-deleted-host"},
        {"Status": "SHELVED_OFFLOADED", "Host": "c2"},  # it is being unshelved
    ],
)
def test_an_import_keeps_the_allocation_of_a_guest_that_may_run(run, tmp_path, change):
    findings = edited_import(run, tmp_path, "servers.json", lambda s: [s[0] | change, s[1]])
    assert findings and not changes(findings)


@pytest.mark.parametrize("step", [1, -1])
def test_the_last_migration_counts_in_whatever_order_they_were_saved(run, tmp_path, step):
    def with_an_older(rows):
        return [rows[0] | {"Id": 6, "UUID": "older", "Status": "error"}, *rows][::step]

    [found] = edited_import(run, tmp_path, "migrations.json", with_an_older)
    assert "completed" in found.message


@pytest.mark.parametrize("going", [True, False])
def test_a_leak_beside_such_a_guest_is_deleted_by_its_name(going):
    """`nova-manage placement audit --delete` would take the guest's allocation too."""
    state = "running" if going else "completed"
    document = moved("MIGRATING", "src", {"dst": "vm-id"}, state=state, going=going)
    document["allocations"].append({"consumer": "ghost", "host": "dst", "resources": {"VCPU": 1}})
    assert changes(planner.audit(document).findings) == [
        "openstack resource provider allocation delete ghost"
    ]


def test_nothing_is_released_for_a_server_that_nova_cannot_heal():
    document = moved("ACTIVE", "src", {"src": "move", "dst": "vm-id"}, "migration")
    assert changes(planner.audit(document).findings)
    document["flavors"][0]["extra_specs"] = {"resources:VGPU": "1"}
    assert not changes(planner.audit(document).findings)


BOTH = {"src": "move", "dst": "vm-id"}


@pytest.mark.parametrize(
    ("document", "said", "fix"),
    [
        (
            moved("VERIFY_RESIZE", "dst", BOTH, "resize", "finished", True),
            "the unconfirmed resize of vm holds",
            "confirm",
        ),
        (moved("MIGRATING", "src", BOTH, state="running", going=True), "still in flight", "wait"),
        (moved("ACTIVE", "dst", BOTH), "the failed live migration of vm", "leak"),
        (moved("ACTIVE", "dst", BOTH | {"src": "ghost"}), "ghost holds", "leak"),
        (moved("ACTIVE", "src", BOTH, state="running", going=True), "the stalled live", "hosts"),
        (moved("ERROR", "src", BOTH), "after a failed live migration", "hosts"),
    ],
)
def test_explain_says_first_what_holds_the_room(document, said, fix):
    report = planner.explain(document, flavor="m")
    assert "The room is held" in report.summary and said in report.summary
    kinds = [found.kind for found in report.fixes]
    assert kinds[0] == fix and "ratio" not in kinds
    assert any(c.dangerous for c in report.commands) == (fix in ("confirm", "leak"))


def test_a_leak_that_is_not_enough_still_comes_before_overcommitting():
    document = moved("ACTIVE", "dst", {"dst": "vm-id"})
    del document["hosts"][0]
    document["allocations"] = [{"consumer": "x", "host": "dst", "resources": {"MEMORY_MB": 512}}]
    report = planner.explain(document, flavor="m")
    assert "Part of the room is held: x holds" in report.summary
    assert "ratio" in [fix.kind for fix in report.fixes]


def test_the_audit_of_a_proxmox_cluster_does_not_speak_of_nova(run, tmp_path):
    file = tmp_path / "cluster.json"
    run("import", "proxmox", PLANS / "pve-mixed-ha/cluster", "-o", file)
    document = json.loads(file.read_text())
    document["hosts"] = [host | {"up": False} for host in document["hosts"]]
    file.write_text(json.dumps(document))
    out = run("audit", file).out
    assert "is down" in out and "Nova" not in out and "openstack" not in out
    assert json.loads(run("audit", file, "--json").out)["release"] is None
