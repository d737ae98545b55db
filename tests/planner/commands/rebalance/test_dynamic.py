"""Proxmox's dynamic mode in `failures` and `rebalance`, against arithmetic and brute force."""

import json
import random
from itertools import product
from math import sqrt
from statistics import fmean, pstdev

import numpy as np
import pytest
from typer.testing import CliRunner

import planner
from instances.errors import InputError
from instances.export import as_instance
from instances.formats.schema import parse_instance
from instances.formats.series import as_samples, encode
from instances.importers.proxmox.build import read_proxmox
from instances.model.present_load import UNKNOWN_LOAD
from instances.reshape.anonymize import anonymize
from instances.resolve import resolve
from planner.cli import app
from tests.instances.importers.proxmox.test_import import GIB, guest, node


def used(cpus, gib, of):
    return {"cpu": cpus / of, "mem": gib * GIB}


def busy(name, cpus, gib):
    """A node of 8 CPUs and 32 GiB that uses so much."""
    return node(name, **used(cpus, gib, 8))


def vm(vmid, on, *use, **more):
    """An HA guest of 4 CPUs and 8 GiB, with the CPUs and GiB that it uses."""
    return guest(vmid, on, 4, 8, hastate="started", **(used(*use, 4) if use else {}) | more)


@pytest.fixture
def cluster(tmp_path):
    def cluster(*entries, mode="dynamic"):
        nodes = [entry["node"] for entry in entries if entry["type"] == "node"]
        shared = [{"type": "storage", "storage": "ceph", "node": n, "shared": 1} for n in nodes]
        (tmp_path / "resources.json").write_text(json.dumps([*entries, *shared]))
        (tmp_path / "datacenter.cfg").write_text(f"crs: ha={mode},ha-auto-rebalance=1")
        return read_proxmox([tmp_path]).to_dict()

    return cluster


def loss(document, host, **options):
    cases = planner.failures(document, workers=1, **options).cases
    return next(case for case in cases if case.name == host)


def homes(document, host, **options):
    return [placement.host for placement in loss(document, host, **options).policy_placements]


def with_series(document, **shares):
    """Hourly CPU shares for each named guest, with half of its memory in use."""
    for server in document["servers"]:
        cpu = np.array(shares[server["name"]], dtype=float)
        server["usage"] = {"cpu": encode(as_samples(cpu))}
        server["usage"]["memory"] = encode(as_samples(np.full(len(cpu), 0.5)))
    return document | {"usage": {"start": 0, "step": 3600, "intervals": len(cpu)}}


def test_a_guest_goes_to_the_idle_node_though_more_is_allocated_there(cluster):
    nodes = busy("a", 1, 2), busy("b", 6, 20), busy("c", 1, 3)
    document = cluster(*nodes, vm(101, "a", 1, 1), vm(102, "c", 0, 1), vm(103, "c", 0, 1))
    assert homes(document, "a") == ["c"]
    assert homes(document, "a", policy="proxmox-static") == ["b"]
    report = planner.failures(document, workers=1)
    assert report.policy == "proxmox-dynamic"
    assert not report.doubt
    assert not any("static" in warning for warning in report.warnings)
    assert resolve(parse_instance(document)).measurements is None

    exported = as_instance(resolve(parse_instance(document))).to_dict()
    assert homes(exported, "a") == ["c"]
    assert homes(anonymize(parse_instance(document)).to_dict(), "host-1") == ["host-3"]


def test_a_restarted_guest_counts_at_its_full_size(cluster):
    # The first idle guest takes b from 2 GiB to 10, past the 6 of c.
    nodes = busy("a", 0, 0), busy("b", 0, 2), busy("c", 0, 6)
    assert homes(cluster(*nodes, vm(101, "a", 0, 0), vm(102, "a", 0, 0)), "a") == ["b", "c"]


def test_equal_loads_tie_by_name_whatever_their_guests_use(cluster):
    for share in 0.1, 0.2, 0.3, 0.7:
        nodes = busy("a", 1, 1), busy("b", 3.3, 7.7), busy("c", 3.3, 7.7)
        others = vm(102, "b", share, share), vm(103, "c", 3 * share, 7 * share)
        assert homes(cluster(*nodes, vm(101, "a", 1, 1), *others), "a") == ["b"]


def test_nodes_with_like_guests_and_other_loads_are_separate_cases(cluster):
    nodes = busy("a", 1, 1), busy("b", 2, 2), busy("c", 3, 3)
    document = cluster(*nodes, *(vm(101 + n, on, 1, 1) for n, on in enumerate("abc")))
    assert [homes(document, lost) for lost in "abc"] == [["b"], ["a"], ["a"]]


def test_a_container_is_listed_with_its_own_cpus(cluster):
    container = guest(200, "a", cpus=8, kind="lxc", cpu=0.25, mem=GIB)
    [server] = cluster(busy("a", 3, 2), container)["servers"]
    assert server["present_load"] == {"cpus": 2, "memory_mb": 1024, "max_cpus": 8}


def test_without_load_the_verdicts_are_unknown(cluster):
    document = cluster(*map(node, "abc"), vm(101, "a"), vm(102, "b"))
    case = loss(document, "a")
    assert (case.survives, case.policy_survives) == (True, None)
    assert planner.rebalance(document).doubt.facts == (UNKNOWN_LOAD,)
    assert not planner.rebalance(document, mode="static").doubt
    stored = document | {"policy": "proxmox-static", "notes": []}
    assert "is in dynamic mode" in " ".join(planner.failures(stored, workers=1).warnings)
    assert planner.rebalance(stored).doubt
    with pytest.raises(InputError, match="'static' or 'dynamic'"):
        planner.rebalance(document, mode="basic")


def test_the_last_sample_stands_in_and_is_not_counted_twice(cluster):
    shares = {"g101": [0.1, 1, np.nan], "g102": [1, 1, 0.5]}
    guests = vm(101, "a"), vm(102, "b")
    # a has (4/8 + 4/32) / 2 and b (2/8 + 4/32) / 2. For two nodes, the imbalance is gap / sum.
    report = planner.rebalance(with_series(cluster(node("a"), node("b"), *guests), **shares))
    assert (report.imbalance, bool(report.doubt)) == (pytest.approx(2 / 8), False)
    measured = cluster(busy("a", 6, 8), busy("b", 2, 8), *guests)
    assert planner.rebalance(with_series(measured, **shares)).imbalance == pytest.approx(1 / 3)


def imbalance(totals, guests, where, weights):
    """Nodes have 8 CPUs and 32 GiB. A guest is its first node, its CPUs and its GiB."""
    loads = []
    for name, (cpus, gib) in totals.items():
        for (home, guest_cpus, guest_gib), now in zip(guests, where, strict=True):
            change = (now == name) - (home == name)
            cpus, gib = cpus + change * guest_cpus, gib + change * guest_gib
        loads.append(weights[0] * max(cpus, 0) / 8 + weights[1] * max(gib, 0) / 32)
    return pstdev(loads) / fmean(loads) / sqrt(len(loads) - 1)


@pytest.mark.parametrize("seed", range(25))
def test_the_best_and_the_fewest_moves_are_those_of_brute_force(cluster, seed):
    rng = random.Random(seed)
    guests = [
        (rng.choice("aab"), rng.choice([0, 4]) * rng.random(), 8 * rng.random()) for _ in "12345"
    ]
    totals = {name: (8 * rng.random(), 24 * rng.random()) for name in "abc"}
    weights = rng.choice([(1, 1), (3, 1), (0, 1)])
    document = cluster(
        *(busy(name, *total) for name, total in totals.items()),
        *(vm(101 + n, *entry) for n, entry in enumerate(guests)),
    )
    options = {"cpu_weight": weights[0], "memory_weight": weights[1], "threshold": 5, "margin": 0}
    report = planner.rebalance(document, time_limit=60, **options)
    states = [
        (sum(now != g[0] for now, g in zip(where, guests, strict=True)), where)
        for where in product("abc", repeat=len(guests))
    ]
    left = [(moves, imbalance(totals, guests, where, weights)) for moves, where in states]
    least = [min(figure for moves, figure in left if moves <= k) for k in range(4)]
    assert all(best.proven for best in report.reachable)
    assert [report.imbalance, *(b.imbalance for b in report.reachable)] == pytest.approx(
        least, abs=1e-7
    )
    one_move = min(figure for moves, figure in left if moves == 1)
    assert report.methods[0].candidates[0].predicted == pytest.approx(one_move, abs=1e-7)
    levels = {"threshold": 0.05} | {entry.method: entry.imbalance for entry in report.methods}
    for name, level in levels.items():
        fewest = next((k for k in range(4) if least[k] <= level + 1e-7), None)
        found = report.fewest_moves[name]
        assert (found.found, found.bound) == (fewest, 4 if fewest is None else fewest)


def test_a_move_that_levels_one_moment_overloads_the_later_day(cluster, tmp_path):
    # The guests of b are idle now, and busy for 6 hours a day. One more makes 12 of 8 CPUs.
    guests = vm(101, "a", 4, 4), vm(102, "a", 4, 4), vm(103, "b", 0, 0), vm(104, "b", 0, 0)
    always, mornings = [1] * 72, ([1] * 6 + [0] * 18) * 3
    document = cluster(busy("a", 8, 8), busy("b", 0, 0), *guests)
    assert planner.rebalance(document).load is None
    document = with_series(document, g101=always, g102=always, g103=mornings, g104=mornings)
    states = planner.rebalance(document).to_dict()["load"]["states"]
    shares = {state["after"]: state["overload"]["share"] for state in states}
    assert shares == {"today": 0} | dict.fromkeys(("bruteforce", "topsis", "best"), 6 / 48)
    (path := tmp_path / "measured.json").write_text(json.dumps(document))
    shown = CliRunner().invoke(app, ["rebalance", str(path), "--html", str(tmp_path / "r.html")])
    assert shown.exit_code == 0
    assert "12.50%" in shown.output
