import json
from collections import Counter, defaultdict

import pytest

from instances.errors import InputError
from instances.formats.schema import parse_instance
from instances.generate.random_cloud import generate
from instances.resolve import resolve
from solvers.verify import existing_violations


def cpus(host):
    return host.hardware.capacity("VCPU") + host.hardware.capacity("PCPU")


def test_the_seed_decides_the_cloud():
    assert generate(20, 1).to_json() == generate(20, 1).to_json()
    assert generate(20, 1).requests != generate(20, 2).requests


@pytest.mark.parametrize("hosts", [1, 2, 3, 4, 37])
def test_any_size_survives_its_own_file(hosts):
    instance = generate(hosts, running=0.3, anti_affinity=0.3)
    assert parse_instance(json.loads(instance.to_json())) == instance
    cloud = resolve(instance)
    assert len(cloud.hosts) == hosts
    assert cloud.warnings == ()


def test_the_default_cloud_nearly_fills_its_partitions():
    cloud = resolve(generate(300))
    assert 6 < len(cloud.requests) / 300 < 7
    asked = Counter(request.demand.flavor.name for request in cloud.requests)
    assert len(asked) == 12
    cards = [card for host in cloud.hosts for card in host.hardware.cards]
    partitions = sum(sum(card.partitions.values()) for card in cards)
    wanted = sum(count for name, count in asked.items() if name.startswith(("infer", "train")))
    assert 0.85 * partitions < wanted <= partitions


@pytest.mark.parametrize("requests", [0, 1, 50, 1000])
def test_requests_fixes_their_number(requests):
    assert len(generate(10, requests=requests, running=1.0).requests) == requests


@pytest.mark.parametrize(("load", "running"), [(0.3, 0), (0.8, 0.5), (1.5, 0)])
def test_load_counts_running_and_new_guests(load, running):
    cloud = resolve(generate(100, load=load, running=running))
    asked = sum(guest.demand.flavor.vcpus for guest in (*cloud.servers, *cloud.requests))
    assert 0 <= load * sum(map(cpus, cloud.hosts)) - asked < 32  # the largest flavor


@pytest.mark.parametrize("running", [0.5, 1.0])
def test_running_servers_break_no_rule(running):
    assert existing_violations(resolve(generate(60, 3, running=running))) == []


def test_running_fills_every_host_differently():
    cloud = resolve(generate(60, running=0.5))
    held = defaultdict(list)
    for server in cloud.servers:
        held[server.placement.host].append((server.demand.flavor, server.placement.cells))
    assert all(0.3 < sum(f.vcpus for f, _ in held[h.name]) / cpus(h) < 0.8 for h in cloud.hosts)
    assert len({tuple(sorted((f.name, c) for f, c in on)) for on in held.values()}) >= 0.9 * 60


def test_anti_affinity_groups_are_small():
    instance = generate(100, anti_affinity=0.3)
    sizes = Counter(request.group for request in instance.requests if request.group)
    assert set(sizes.values()) == {2, 3, 4, 5}
    assert abs(sizes.total() - 0.3 * len(instance.requests)) < 2


@pytest.mark.parametrize(
    "options",
    [
        {"hosts": 0},
        {"hosts": 200_001},
        {"requests": -1},
        {"load": float("nan")},
        {"load": 85},
        {"running": 1.1},
    ],
)
def test_options_out_of_range(options):
    with pytest.raises(InputError, match=f"^{min(options)}: should be from"):
        generate(**{"hosts": 4} | options)
