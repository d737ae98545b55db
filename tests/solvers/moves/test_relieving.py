"""Relieving hot hosts, against brute force over sequences of moves and against arithmetic."""

import os
import random
from heapq import heappop, heappush
from itertools import count

import numpy as np
import pytest

import planner
from instances.errors import InputError
from instances.export import as_instance
from instances.formats.plan import Ceilings
from instances.formats.series import as_samples, encode
from planner.commands.moves.view import page
from tests.solvers.moves.brute_force import running_cloud, successors

SEEDS = range(int(os.environ.get("MOVES_SEEDS", 60)))
CPUS, CEILING, DAY = 10, 8, 86_400


def cloud_of(loads, memory=None, room=100, cpus=None, changes=None, **more):
    """Hosts with servers that use these CPUs on each day. A load of None is not measured."""
    servers = {f"{h}{n}": (h, load) for h, held in loads.items() for n, load in enumerate(held)}
    days = max(len(load or ()) for _, load in servers.values())
    return {
        "hosts": [
            {
                "name": name,
                "inventories": {
                    "VCPU": {"total": (cpus or {}).get(name, CPUS), "allocation_ratio": 16},
                    "MEMORY_MB": room << 10,
                },
            }
            for name in loads
        ],
        "flavors": [
            {"name": name, "vcpus": 10 if load else 5, "ram": (memory or {}).get(name, 1) << 10}
            for name, (_, load) in servers.items()
        ],
        "servers": [
            {"name": name, "flavor": name, "host": host}
            | ({"usage": {"cpu": encode(as_samples(np.array(load) / 10))}} if load else {})
            | (changes or {}).get(name, {})
            for name, (host, load) in servers.items()
        ],
        "usage": {"start": 0, "step": DAY, "intervals": days},
    } | more


def relieved(cloud, **options):
    report = planner.moves(cloud, relieve=True, workers=1, **{"ceiling": CEILING / CPUS} | options)
    assert not planner.verify(cloud, report.to_dict()).violations
    return report


def verdicts(report):
    return {entry.host: entry.verdict for entry in report.hot_hosts}


def headline(report):
    return page(report).finding.text


def brute_force(loads, memory, room, apart, kept, by_memory, most):
    """The fewest hot hosts that any sequence of moves leaves, and the least weight that does it."""
    use = {f"{h}{n}": load for h, held in loads.items() for n, load in enumerate(held)}
    names, days = list(use), range(2)

    def load(homes, host, day, unmeasured):
        there = (name for name, home in zip(names, homes, strict=True) if home == host)
        return sum(use[name][day] if use[name] else unmeasured for name in there)

    def may_arrive(after, name, host):
        there = [other for other, home in zip(names, after, strict=True) if home == host]
        busy = [day for day in days if not use[name] or use[name][day]]
        return (
            all(load(after, host, day, 5) <= CEILING for day in busy)
            and sum(memory[other] for other in there) <= room
            and not (name in apart and len(apart.intersection(there)) > 1)
        )

    queue, seen, costs = [(0, 0, tuple(name[0] for name in names))], set(), []
    while queue:
        weight, moves, homes = heappop(queue)
        if (key := (homes, most and moves)) in seen:
            continue
        seen.add(key)
        costs.append(
            (sum(any(load(homes, h, d, 0) > CEILING for d in days) for h in loads), weight)
        )
        for index, name in enumerate(names if moves != most else ()):
            for host in loads.keys() - {homes[index]} if name not in kept else ():
                if may_arrive(after := (*homes[:index], host, *homes[index + 1 :]), name, host):
                    heappush(queue, (weight + (memory[name] if by_memory else 1), moves + 1, after))
    return min(costs)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_plan_equals_brute_force(seed):
    rng = random.Random(seed)
    counts = rng.choice([(3, 2, 2), (4, 2, 1), (3, 3, 1), (3, 3, 0), (4, 3), (2, 2, 1, 1)])
    loads = {
        host: [[rng.choice([0, 1, 2, 2, 3, 3, 4, 5, 6]) for _ in range(2)] for _ in range(size)]
        for host, size in zip("abcd", counts, strict=False)
    }
    if has_unmeasured := seed % 5 == 0:
        loads[rng.choice("ab")][-1] = None
    memory = {f"{h}{n}": rng.randint(1, 4) for h in loads for n in range(len(loads[h]))}
    room = max(sum(gib for name, gib in memory.items() if name[0] == h) for h in loads)
    apart = {"a0", "b0"} if rng.random() < 0.3 else set()
    kept = rng.sample(list(memory), rng.choice([0, 0, 1, 2]))
    by_memory, most = rng.random() < 0.3, rng.choice([None, None, None, 1, 2])
    groups = [{"name": "apart", "policy": "anti-affinity"}]
    members = {name: {"group": "apart"} for name in apart}
    cloud = cloud_of(loads, memory, room, changes=members, server_groups=groups)
    minimize = "memory" if by_memory else "moves"
    report = relieved(cloud, keep=kept, max_moves=most, minimize=minimize)
    left, weight = brute_force(loads, memory, room, apart, kept, by_memory, most)
    hot, cost, _ = report.objectives.values()
    assert (hot.value, cost.value) == (left, weight << 10 if by_memory else weight)
    if not has_unmeasured:
        assert (hot.bound, cost.bound) == (hot.value, cost.value)
        assert report.status == ("impossible" if left else "optimal")


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_a_plan_equals_brute_force_under_every_rule_of_placement(seed):
    """The clouds have cells, devices, groups and zones. A server uses all of its vCPUs or none."""
    running = next(cloud for n in count(seed, len(SEEDS)) if (cloud := running_cloud(n)).servers)
    rng, document = random.Random(seed), as_instance(running).to_dict()
    busy = {server["name"]: np.array([1, rng.randint(0, 1)]) for server in document["servers"]}
    for server in document["servers"]:
        server["usage"] = {"cpu": encode(as_samples(busy[server["name"]]))}
    cloud = planner.load(document | {"usage": {"start": 0, "step": DAY, "intervals": 2}})

    loads = {s.name: s.resources.get("VCPU", 0) * busy[s.spec.name] for s in cloud.servers}

    def over(state, name):
        cpus = state.host_named[name].hardware.root.inventories.get("VCPU")
        ceiling = (cpus.total - cpus.reserved) / 2 if cpus else 0
        return sum((loads[s.name] for s in state.servers_on(name)), np.zeros(2)) > ceiling

    layers, costs = {0: [cloud]}, []
    for depth in range(3):
        for state in layers.get(depth, ()):
            costs.append((sum(over(state, host.name).any() for host in cloud.hosts), depth))
            for end, moves in successors(state) if depth < 2 else ():
                if not any((over(end, m.target) * loads[m.server]).any() for m in moves):
                    layers.setdefault(depth + len(moves), []).append(end)
    found = relieved(cloud, ceiling=0.5, max_moves=2).objectives
    assert (found["hot_hosts"].value, found["moves"].value) == min(costs)


def test_swaps_are_found_in_a_cloud_too_large_for_a_search_of_sequences():
    """Only c has memory free, and it can carry no 5. So each hot host costs two moves."""
    loads = {f"h{n}-": [[5], [5]] for n in range(4)} | {f"w{n}-": [[1], [1]] for n in range(4)}
    report = relieved(cloud_of(loads | {"c": [[7]]}, room=2))
    assert (len(report.plan.relieved), len(report.moves), report.status) == (4, 8, "optimal")


def test_load_beyond_all_hosts_proves_how_many_stay_hot():
    """Forty hosts are each 2 over, and there is room for 8."""
    report = relieved(cloud_of({f"h{n}-": [[2]] * 5 for n in range(40)} | {"c": []}))
    hot = report.objectives["hot_hosts"]
    assert (hot.value, hot.bound, len(report.moves), report.status) == (36, 36, 4, "impossible")


def test_no_downtime_is_added_to_one_that_cannot_be_avoided():
    cold = {"restrictions": [{"forbids": ["live"], "reason": "it has a device"}]}
    changes = dict.fromkeys(("a0", "a1", "b0"), cold)
    cloud = cloud_of({"a": [[5], [5]], "b": [[6], [1], [2]], "c": [], "d": []}, changes=changes)
    assert sorted(move.downtime for move in relieved(cloud).moves) == [False, True]


def test_an_empty_host_stays_empty_if_another_has_room():
    assert relieved(cloud_of({"a": [[5], [5]], "b": [], "c": [[3]]})).moves[0].target == "c"


def test_of_like_servers_the_one_that_makes_the_peak_moves():
    report = relieved(cloud_of({"a": [[4, 1], [1, 3], [1, 3], [4, 1]], "b": [[1, 7]]}))
    [move] = report.moves
    assert move.server in ("a0", "a3")
    [host] = report.hot_hosts
    assert (host.peak, host.peak_after, report.plan.relieved) == (1, 0.7, ("a",))
    assert "brings 1 host under the ceiling with 1 live move" in headline(report)


def test_two_servers_trade_places_by_way_of_a_third_host():
    """Memory holds two servers, and c has no load to spare for a 5."""
    loads = {"a": [[5], [5]], "b": [[1], [1]], "c": [[7]]}
    report = relieved(cloud_of(loads, room=2))
    assert [(move.source, move.target) for move in report.moves] == [("b", "c"), ("a", "b")]
    assert report.status == "optimal"


def test_a_host_that_cannot_be_relieved_is_named_and_the_others_are_relieved():
    report = relieved(cloud_of({"a": [[9], [1]], "b": [[5], [5]], "c": []}))
    assert (report.status, verdicts(report)) == ("impossible", {"a": "hot", "b": "relieved"})
    assert "a0 alone uses 90% of its CPUs" in report.hot_hosts[0].reason
    assert headline(report).startswith("Not every host can be relieved: a stays over the ceiling")
    assert "A partial plan brings 1 other host" in headline(report)


def test_a_server_that_is_too_much_for_its_host_goes_to_a_larger_one():
    report = relieved(cloud_of({"a": [[9]], "b": [], "c": []}, cpus={"c": 20}))
    assert [move.target for move in report.moves] == ["c"]


def test_kept_servers_are_given_as_the_reason():
    report = relieved(cloud_of({"a": [[5], [5], [1]], "b": []}), keep=["a0", "a1"])
    assert (report.status, report.moves) == ("impossible", ())
    assert "a0, a1 use 100% of its CPUs, and cannot leave; for a0, it is kept" in report.reason


def test_unmeasured_servers_cause_no_move_and_no_proof():
    report = relieved(cloud_of({"a": [[1], None, None], "b": []}))
    assert (report.status, report.moves, verdicts(report)) == ("unknown", (), {"a": "unknown"})
    assert "only if unmeasured servers count at their full size" in headline(report)


def test_room_that_only_unmeasured_servers_fill_proves_nothing():
    report = relieved(cloud_of({"a": [[5], [5]], "b": [None]}))
    assert (report.status, report.objectives["hot_hosts"].bound) == ("unknown", 0)


def test_of_plans_as_short_one_without_downtime_is_chosen():
    cold = {"restrictions": [{"forbids": ["live"], "reason": "it has a device"}]}
    cloud = cloud_of({"a": [[5], [5]], "b": []}, {"a1": 8}, changes={"a0": cold})
    assert [(move.server, move.downtime) for move in relieved(cloud).moves] == [("a1", False)]
    assert [move.downtime for move in relieved(cloud, keep="a1").moves] == [True]
    assert relieved(cloud, keep="a1", live_only=True).status == "impossible"


def test_an_affinity_group_moves_whole():
    members = {name: {"group": "pair"} for name in ("a0", "a1")}
    groups = [{"name": "pair", "policy": "affinity"}]
    cloud = cloud_of({"a": [[3], [3], [3]], "b": []}, changes=members, server_groups=groups)
    assert len(relieved(cloud).moves) == 1
    assert len(relieved(cloud, keep="a2").moves) == 2


def test_the_limit_on_fill_holds():
    cloud = cloud_of({"a": [[5], [5]], "b": [[1]]}, room=2)
    assert relieved(cloud).status == "optimal"
    assert relieved(cloud, max_fill=0.9).status == "impossible"


def test_a_ceiling_on_memory_is_relieved_too():
    usage = {"cpu": encode(as_samples(np.array([0.1]))), "memory": encode(as_samples(np.ones(1)))}
    changes = {name: {"usage": usage} for name in ("a0", "a1")}
    cloud = cloud_of({"a": [[1], [1]], "b": []}, room=2, changes=changes)
    assert not relieved(cloud).moves
    report = relieved(cloud, memory_ceiling="90%")
    assert (len(report.moves), report.hot_hosts[0].resource) == (1, "memory")


def test_a_trial_that_overloads_its_target_leaves_the_ceiling_as_it_is():
    report = relieved(cloud_of({"a": [[5, 5, 5], [5, 5, 5]], "b": [[0, 0, 7]]}), ceiling=None)
    assert report.load.trial.running.share == 0.5
    assert report.plan.ceilings == Ceilings()


def test_the_verifier_checks_the_hosts_that_a_plan_claims_to_relieve():
    cloud = cloud_of({"a": [[5], [5]], "b": []})
    plan = {"moves": [], "relieved": ["a", "b"]}
    [violation] = planner.verify(cloud, plan).violations
    assert violation.rule == "relieved"
    assert "a is not relieved" in violation.reason
    assert planner.verify(cloud, plan | {"ceilings": {"cpu": None}}).violations
    assert not planner.verify(cloud, plan | {"ceilings": {"cpu": 1}}).violations


def test_it_needs_measurements_and_a_ceiling():
    with pytest.raises(InputError, match="--usage SOURCE"):
        planner.moves("example:edge-site", relieve=True)
    with pytest.raises(InputError, match="needs a ceiling"):
        planner.moves(cloud_of({"a": [[1]]}), relieve=True, ceiling="none")
