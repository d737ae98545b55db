"""The tiny instances cover every rule, and the pruned search finds what a plain one does."""

from functools import cache
from itertools import product
from math import prod

import pytest

from instances.formats.caveats import texts
from instances.formats.result import LoadWeights
from instances.formats.schema import parse_instance
from instances.resolve import resolve
from solvers.verify import check, existing_violations
from tests.brute_force import brute_force, candidates
from tests.tiny import GROUP_POLICIES, PCI_POLICIES, tiny_instance

SEEDS = range(400)

# A field, a part of the value that it must have (None for any), and its replacement (None to drop).
EDITS = [
    *((field, None, None) for field in ("min_unit", "max_unit", "step_size", "power_stepping")),
    *((field, None, None) for field in ("reserved", "boot_from_volume", "swap", "ephemeral")),
    *((field, None, None) for field in ("enabled", "socket", "ports", "max_server_per_host")),
    *((field, None, None) for field in ("servers", "depart", "hugepages")),
    ("DISK_GB", "{'total': 20}", 5),
    *(("allocation_ratio", ratio, None) for ratio in ("0.75", "1.5")),
    *(("availability_zone", zone, None) for zone in ("east", "nova")),
    *(("trait:CUSTOM_FAST", wish, None) for wish in ("required", "forbidden")),
    *(("trait1:CUSTOM_FAST", wish, None) for wish in ("required", "forbidden")),
    ("group_policy", "isolate", "none"),
    ("group_policy", "none", "isolate"),
    *(("hw:mem_page_size", size, None) for size in ("small", "large", "any", "2MB", "1GB")),
    *(("hw:cpu_thread_policy", policy, None) for policy in ("require", "isolate")),
    ("hw:emulator_threads_policy", "isolate", None),
    ("hw:cpu_dedicated_mask", "1-", "0"),
    ("hw:pci_numa_affinity_policy", None, None),
    *(("numa_policy", policy, "required") for policy in PCI_POLICIES[1:]),
    ("numa_policy", "required", "legacy"),
    *(("pci_passthrough:alias", a, None) for a in ("intel:1,a:1", "pf:", "1g:", "whole:")),
    ("resources:CUSTOM_MIG_1G_6GB", None, None),
    *(("policy", policy, "soft-affinity") for policy in GROUP_POLICIES[1::2]),
    ("policy", "affinity", "soft-affinity"),
    ("policy", "soft-affinity", "affinity"),
    *((field, "0.5", None) for field in ("value", "cost")),
]


def edited(node, field, part, replacement):
    if isinstance(node, list):
        return [edited(item, field, part, replacement) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: edited(value, field, part, replacement) for key, value in node.items()}
    if field in node and str(node[field]).startswith(part or ""):
        del node[field]
        node.pop({"step_size": "power_stepping", "policy": "max_server_per_host"}.get(field), None)
        if replacement:
            node[field] = replacement
    return node


instance = cache(tiny_instance)


@cache
def tiny_cloud(seed):
    return resolve(parse_instance(instance(seed)))


@cache
def optimum(seed):
    return brute_force(tiny_cloud(seed))


@pytest.mark.parametrize("edit", EDITS, ids=str)
def test_each_rule_changes_the_optimum_of_some_seed(edit):
    changed = ((seed, edited(instance(seed), *edit)) for seed in SEEDS)
    assert any(
        brute_force(resolve(parse_instance(document))) != optimum(seed)
        for seed, document in changed
        if document != instance(seed)
    )


def test_the_seeds_reach_every_limit_and_standing_fault():
    rules, warnings = set(), set()
    for cloud in map(tiny_cloud, SEEDS):
        options = [[p for h in cloud.hosts for p in candidates(r, h)] for r in cloud.requests]
        for end in (0, -1):
            verdict = check(cloud, [found[end] for found in options if found])
            rules |= {violation.rule for violation in verdict.violations}
        warnings |= {line.partition(":")[0] for line in texts(existing_violations(cloud))}
    assert rules >= {
        *("capacity", "dedicated-cpus", "shared-cpus", "pages", "page-size", "cell-memory"),
        *("whole-cores", "thread-policy", "pool-capacity", "device-match", "device-affinity"),
    }
    assert len(warnings) == 9  # six limits of a host, shared providers, and two hard policies


@pytest.mark.parametrize("weights", [None, LoadWeights(2, 1)])
def test_pruning_loses_no_optimum(weights):
    compared = 0
    for cloud in map(tiny_cloud, range(120)):
        options = [[p for h in cloud.hosts for p in candidates(r, h)] for r in cloud.requests]
        if prod(len(found) + 1 for found in options) > 500:
            continue
        packings = product(*([*found, None] for found in options))
        verdicts = (check(cloud, filter(None, packing), weights) for packing in packings)
        lost, misses, last = min(
            (-v.admitted, v.soft_misses, v.peak_load if weights else v.host_cost) for v in verdicts
        )
        assert brute_force(cloud, weights) == (-lost, misses, last)
        compared += 1
    assert compared >= 20
