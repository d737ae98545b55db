"""The rebalancer against Proxmox's recorded rankings, arithmetic and brute force."""

import json
import random
from math import sqrt

import pytest
from typer.testing import CliRunner

import planner
from planner.cli import app
from tests.paths import TESTS

CASES = json.loads((TESTS / "solvers/greedy/proxmox/cases.json").read_text())["cases"]


def cluster(nodes, guests, **rest):
    """Nodes are {name: (CPUs, MiB)}, and guests {name: (node, CPUs, MiB, fields...)}."""
    hosts = [
        {"name": name, "inventories": {"VCPU": cpus, "MEMORY_MB": ram}, "traits": [trait(name)]}
        for name, (cpus, ram) in nodes.items()
    ]
    flavors, servers = [], []
    for name, (node, cpus, ram, *more) in guests.items():
        fields = dict(*more)
        specs = {} if cpus else {"resources:VCPU": "0"}
        specs |= {f"trait:{trait(banned)}": "forbidden" for banned in fields.pop("banned", ())}
        flavors.append({"name": name, "vcpus": cpus or 1, "ram": ram, "extra_specs": specs})
        servers.append({"name": name, "flavor": name, "host": node} | fields)
    groups = [{"name": policy, "policy": policy} for policy in ("affinity", "anti-affinity")]
    return {"hosts": hosts, "flavors": flavors, "servers": servers, "server_groups": groups} | rest


def trait(node):
    return "CUSTOM_" + node.encode().hex().upper()


def test_the_top_moves_are_the_recorded_ones():
    assert len(CASES) == 60
    for case in CASES:
        placed = [(guest, node["name"]) for node in case["nodes"] for guest in node["guests"]]
        placed += [(step["guest"], step["chosen"]) for step in case["steps"]]
        # CPUs are counted in quarters, since containers may have a fraction of one.
        nodes = {node["name"]: (node["maxcpu"] * 4, node["maxmem_mib"]) for node in case["nodes"]}
        guests = {g["name"]: (node, round(g["vcpus"] * 4), g["memory_mib"]) for g, node in placed}
        report = planner.rebalance(cluster(nodes, guests), moves=1, top=200)
        assert report.imbalance == pytest.approx(case["final_imbalance"], abs=1e-12)
        for entry in report.methods:
            recorded, first = case["best_migration"][entry.method], entry.candidates[0]
            named = recorded["guest"], recorded["source"], recorded["target"]
            [same] = [c for c in entry.candidates if (c.unit, c.source, c.target) == named]
            assert same.predicted == pytest.approx(recorded["imbalance"], abs=1e-12)
            key = "score" if entry.method == "topsis" else "predicted"
            assert getattr(same, key) == pytest.approx(getattr(first, key), abs=1e-11), case["id"]


def seeded(seed):
    rng = random.Random(seed)
    names = "abcd"[: rng.randint(2, 4)]
    nodes = {name: (rng.choice([8, 16]), rng.choice([16, 64])) for name in names}
    guests = {}
    for n in range(rng.randint(1, 6)):
        fields = {"group": rng.choice([None, "anti-affinity"])}
        fields["banned"] = rng.sample(names, rng.random() < 0.2)
        home = rng.choice("aa" + names)
        guests[f"vm{n}"] = home, rng.choice([0, 2, 2, 2, 8]), rng.choice([2, 2, 12]), fields
    return nodes, guests, rng.choice([(1, 1), (1, 5), (0, 1), (1, 0)])


def least_by_brute_force(nodes, guests, weights, most):
    def imbalance(homes):
        loads = dict.fromkeys(nodes, 0)
        for home, (_, cpus, ram, _) in zip(homes, guests.values(), strict=True):
            loads[home] += (
                weights[0] * (cpus / nodes[home][0] or 1) + weights[1] * ram / nodes[home][1]
            )
        mean = sum(loads.values()) / len(loads)
        variance = sum((load - mean) ** 2 for load in loads.values()) / len(loads)
        return sqrt(variance / (len(loads) - 1)) / mean

    def after_a_move(homes):
        fields = [guest[3] for guest in guests.values()]
        taken = {home for home, own in zip(homes, fields, strict=True) if own["group"]}
        for n, own in enumerate(fields):
            for node in nodes.keys() - own["banned"] - (taken if own["group"] else set()):
                yield (*homes[:n], node, *homes[n + 1 :])

    states = {tuple(guest[0] for guest in guests.values())}
    for _ in range(most):
        states |= {state for homes in states for state in after_a_move(homes)}
        yield min(map(imbalance, states))


def test_the_search_equals_brute_force_and_the_bound_stays_below():
    useful_bounds = 0
    for seed in range(60):
        nodes, guests, weights = seeded(seed)
        options = {"moves": 4, "cpu_weight": weights[0], "memory_weight": weights[1]}
        full, hurried = (
            planner.rebalance(cluster(nodes, guests), time_limit=seconds, **options).reachable
            for seconds in (600, 1e-9)
        )
        truths = least_by_brute_force(nodes, guests, weights, 4)
        for best, found, truth in zip(full, hurried, truths, strict=True):
            assert best.proven and best.imbalance == pytest.approx(truth, abs=1e-7), seed
            assert found.bound - 1e-7 <= truth <= found.imbalance + 1e-7, seed
            useful_bounds += not found.proven and found.bound > 0
    assert useful_bounds > 10


TWO = {"a": (8, 8), "b": (8, 8)}
FOUR_ON_A = {f"vm{n}": ("a", 1, 1) for n in range(4)}


@pytest.mark.parametrize(
    ("options", "imbalances", "stop"),
    [
        ({}, [0.5, 0], "threshold"),
        ({"threshold": 50}, [0.5], "threshold"),
        ({"margin": 50}, [0.5, 0], "threshold"),
        ({"margin": 51}, [], "margin"),
        ({"moves": 1}, [0.5], "moves"),
    ],
)
def test_where_it_stops(options, imbalances, stop):
    for entry in planner.rebalance(cluster(TWO, FOUR_ON_A), **options).methods:
        assert ([move.imbalance for move in entry.moves], entry.stop) == (imbalances, stop)


def test_crs_gives_the_defaults_and_only_ha_guests_move():
    crs = [{"name": "crs", "metadata": {"proxmox:ha-auto-rebalance-threshold": "60"}}]
    managed = {"vm3": ("a", 1, 1, {"image_properties": {"proxmox:ha-state": "started"}})}
    instance = cluster(TWO, FOUR_ON_A | managed, aggregates=crs)
    report = planner.rebalance(instance)
    assert [move.unit for move in report.methods[0].moves] == ["vm3"]
    assert report.methods[0].stop == "threshold"
    assert not any("all guests count" in warning for warning in report.warnings)
    assert planner.rebalance(instance, threshold=0).methods[0].stop == "margin"


def test_a_unit_moves_whole_and_a_split_one_stays():
    pair = {name: ("a", 1, 1, {"group": "affinity"}) for name in ("vm0", "vm1")}
    [move] = planner.rebalance(cluster(TWO, FOUR_ON_A | pair)).methods[0].moves
    assert (move.guests, move.imbalance) == (("vm0", "vm1"), 0)
    split = planner.rebalance(cluster(TWO, pair | {"vm1": ("b", 4, 4, {"group": "affinity"})}))
    assert (split.units, split.methods[0].stop) == (0, "no_candidates")


def test_an_unlimited_guest_is_predicted_to_move_no_cpu():
    report = planner.rebalance(cluster(TWO, {"ct1": ("a", 0, 4), "ct2": ("a", 0, 4)}))
    top = report.methods[0].candidates[0]
    assert (top.predicted, top.imbalance) == pytest.approx((1 / 1.5, 0))


def test_the_command_names_a_node_that_a_move_overfills(tmp_path):
    instance = cluster({"a": (4, 64), "b": (64, 8)}, {"[red]x": ("a", 4, 9), "y": ("a", 4, 9)})
    (tmp_path / "c.json").write_text(json.dumps(instance))
    shown = CliRunner().invoke(app, ["rebalance", str(tmp_path / "c.json")]).stdout
    assert "Left overfilled: b (9 MiB of 8 MiB)" in shown
    assert "[red]x" in shown and "all guests count" in shown


@pytest.mark.parametrize(
    "options",
    [
        {"method": "x"},
        {"moves": 0},
        {"margin": float("nan")},
        {"cpu_weight": 0, "memory_weight": 0},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(planner.InputError):
        planner.rebalance(cluster(TWO, FOUR_ON_A), **options)
