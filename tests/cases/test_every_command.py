"""The rule for where a server can go, and Proxmox's own words, in every command."""

import csv
import json

import pytest

from tests.cases.conftest import PLANS, QUICK, read, words

SIZE = {"VCPU": 8, "MEMORY_MB": 16384}
FIXED = [{"reason": "it uses hostpci0"}]
FLAVOR, LIMIT = "vm-4c-24576m", ("--time-limit", 2)


def two_hosts(other_architecture):
    """The guest x runs on a, and b has room for it."""
    traits = ["HW_ARCH_AARCH64"] * other_architecture
    return {
        "hosts": [
            {"name": "a", "inventories": SIZE},
            {"name": "b", "inventories": SIZE, "traits": traits},
        ],
        "flavors": [{"name": "m", "vcpus": 2, "ram": 4096}],
        "servers": [{"name": "x", "flavor": "m", "host": "a"}],
    }


both_ways = pytest.mark.parametrize("tied", [False, True])


@both_ways
@pytest.mark.parametrize("operation", ["--migrate", "--evacuate"])
def test_the_rule_binds_explain(run, saved, tied, operation):
    ended = run("explain", saved(two_hosts(tied)), "--server", "x", operation)
    said = words(ended.out + ended.err)
    assert ("lands on b" in said, "it runs on x86_64" in said) == (not tied, tied)


@both_ways
def test_the_rule_binds_whatif(run, saved, tied):
    saved(two_hosts(tied))
    study = {"base": "cloud.json", "scenarios": [{"name": "lose a", "remove_hosts": ["a"]}]}
    ended = run("whatif", saved(study, "study.json"), *QUICK, "--cache", "runs", "--json")
    _, lost = json.loads(ended.out)["runs"]
    assert lost["objectives"]["admitted"] == lost["optimum"]["admitted"]["bound"] == 1 - tied


@both_ways
def test_the_rule_binds_buy(ask, saved, tied):
    answer = ask("buy", saved(two_hosts(tied)), "--survive-failure").json
    assert answer["scheduler"]["hosts"] == answer["best"]["hosts"] == ({"a": 1} if tied else {})


@both_ways
def test_the_rule_binds_rebalance(run, case, saved, tied):
    cloud = read(case("pve-container-not-live"))
    for server in cloud["servers"]:
        server |= {"host": "n1", "restrictions": FIXED * (tied and server["name"] == "app")}
    answer = json.loads(run("rebalance", saved(cloud), "--top", 20, "--json").out)
    moves = [move for method in answer["methods"] for move in method["candidates"]]
    best = [move for plan in answer["reachable"] for move in plan["moves"]]
    for found in (moves, best):
        assert found
        assert any(move["guests"] == ["app"] for move in found) != tied


@both_ways
def test_the_rule_binds_verify(run, saved, tied):
    plan = saved({"moves": [{"server": "x", "from": "a", "to": "b"}]}, "plan.json")
    ended = run("verify", saved(two_hosts(tied)), plan)
    assert (ended.code, "it runs on x86_64" in words(ended.out)) == (int(tied), tied)


@pytest.mark.parametrize("downtime", [False, True])
def test_verify_refuses_a_live_move_that_needs_downtime(run, case, saved, downtime):
    move = {"server": "a", "from": "xeon1", "to": "epyc1", "downtime": downtime}
    ended = run("verify", case("cpu-vendor-live"), saved({"moves": [move]}, "plan.json"))
    assert ended.code == (0 if downtime else 1)


def test_the_csv_of_a_plan_has_the_project_and_the_reason_for_downtime(run, case, tmp_path):
    def rows(host):
        run("moves", case("cpu-vendor-live"), "--empty", host, *QUICK, "--csv", "plan.csv")
        with (tmp_path / "plan.csv").open(encoding="utf-8-sig") as file:
            return [(row["Project"], row["Downtime because"]) for row in csv.DictReader(file)]

    assert rows("xeon1") == [("p1", "its CPU would change from Intel to AMD")] * 2
    assert rows("epyc1") == [("p1", "")]


def two_pools():
    """Two architectures, each with four hosts of one guest. Either pool needs only two hosts."""
    pools = {"x86": [], "arm": ["HW_ARCH_AARCH64"]}
    hosts = {pool: [f"{pool}-{n}" for n in range(1, 5)] for pool in pools}
    return two_hosts(False) | {
        "hosts": [
            {"name": p, "count": 4, "inventories": SIZE, "traits": t} for p, t in pools.items()
        ],
        "servers": [
            {"name": f"on-{host}", "flavor": "m", "host": host}
            for names in hosts.values()
            for host in names
        ],
    }


@pytest.mark.parametrize(
    ("keep", "kept", "off"),
    [
        ([], (), 4),
        (["x86-1", "x86-2", "x86-3"], ("x86-1", "x86-2", "x86-3"), 2),
        (["hosts like arm-1"], ("arm",), 2),
    ],
)
def test_hosts_and_pools_are_kept_out_of_a_plan(ask, saved, keep, kept, off):
    file, options = saved(two_pools()), [word for name in keep for word in ("--keep", name)]
    plan, report = (
        ask("moves", file, "--reclaim", *options).json,
        ask("report", file, *options).json,
    )
    assert len(plan["emptied"]) == report["reclaim"]["hosts"] == off
    touched = [move[end] for move in plan["moves"] for end in ("from", "to")]
    touched += [move[end] for move in report["reclaim"]["moves"] for end in ("source", "target")]
    assert not any(host.startswith(kept) for host in touched + plan["emptied"])


def test_an_unknown_name_to_keep_is_refused(run, saved):
    ended = run("moves", saved(two_pools()), "--reclaim", "--keep", "arm-5")
    assert (ended.code, "arm-5" in ended.err) == (2, True)


@pytest.mark.parametrize(
    "command",
    [
        ("audit",),
        ("buy", "--survive-failure", *LIMIT),
        ("capacity", *LIMIT),
        ("counterexample", *LIMIT),
        ("explain",),
        ("explain", "--flavor", FLAVOR),
        ("explain", "--server", "app1", "--migrate"),
        ("explain", "--server", "app1", "--evacuate"),
        ("explain", "--server", "app1", "--resize", "vm-8c-57344m"),
        ("failures", *LIMIT),
        ("layouts",),
        ("moves", "--reclaim", *LIMIT),
        ("moves", "--empty", "n1", *LIMIT),
        ("moves", "--fit", FLAVOR, *LIMIT),
        ("moves", "--waves", 1, *LIMIT),
        ("rebalance",),
        ("regret", *LIMIT),
        ("report", "--growth", 5, *LIMIT),
        ("reshape", "--anonymize"),
        ("simulate",),
        ("solve", *LIMIT),
        ("tune", *LIMIT),
        ("verify", "plan.json"),
        ("whatif", "--cache", "runs", *QUICK),
    ],
    ids=lambda command: " ".join(map(str, command[:4])),
)
def test_proxmox_output_never_mentions_nova_conf(run, saved, tmp_path, command):
    folder, (name, *options) = PLANS / "pve-failback/cluster", command
    made = run("import", "proxmox", folder, "--stopped-as-requests", "-o", "pve.json")
    saved({"moves": []}, "plan.json")
    saved(
        {"base": "pve.json", "scenarios": [{"name": "less", "remove_hosts": ["n1"]}]}, "study.json"
    )
    page = ("--html", "page.html") * (name != "reshape")
    ended = run(name, "study.json" if name == "whatif" else "pve.json", *options, *page)
    assert "Usage:" not in ended.err
    files = "".join(file.read_text() for file in tmp_path.glob("page.html"))
    assert "nova.conf" not in made.out + made.err + ended.out + ended.err + files
