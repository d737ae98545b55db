"""Fragmentation gradient descent against arithmetic, and against the paper's formulas as loops."""

import random
from collections import Counter
from fractions import Fraction
from math import ceil

import pytest

import planner
from tests.solvers.greedy.clouds import host, hosts_of

SHARE = "CUSTOM_GPU_MILLI"


def gpu_cloud(hosts, pods):
    """A host is (CPUs, cards), and a pod (CPUs, cards, thousandths of each)."""
    flavors = {}
    for cpus, cards, milli in pods:
        specs = {f"resources{n + 1}:{SHARE}": str(milli) for n in range(cards)}
        specs |= {"group_policy": "isolate"} if cards > 1 else {}
        name = f"f{len(flavors)}"
        flavor = {"name": name, "vcpus": cpus, "ram": 1, "extra_specs": specs}
        flavors.setdefault((cpus, cards, milli), flavor)
    card = {"inventories": {SHARE: 1000}}
    return {
        "hosts": [
            host(f"h{n}", cpus, 1024, providers=[{"name": f"g{k}", **card} for k in range(cards)])
            for n, (cpus, cards) in enumerate(hosts)
        ],
        "flavors": list(flavors.values()),
        "requests": [{"name": f"r{n}", "flavor": flavors[p]["name"]} for n, p in enumerate(pods)],
    }


def turns(hosts, seed):
    """The order in which like hosts are filled, which is that of ties."""
    cloud = gpu_cloud([(1, 1)] * hosts, [(1, 1, 1000)] * hosts)
    return hosts_of(planner.simulate(cloud, "fgd", seed=seed))


def by_the_paper(hosts, pods, step, order):
    """The host of each pod that is placed. The pods must all be common enough to be typical."""

    def fits(pod, cpus, cards):
        return pod[0] <= cpus and sum(free >= pod[2] for free in cards) >= pod[1]

    def fragments(cpus, cards):
        lost = (
            count * sum(f for f in cards if not pod[1] or not fits(pod, cpus, cards) or f < pod[2])
            for pod, count in Counter(pods).items()
        )
        return Fraction(sum(lost), 1000 * len(pods))

    state, chosen = [(cpus, [1000] * cards) for cpus, cards in hosts], []
    for pod in pods:
        options = []
        for number, (cpus, cards) in enumerate(state):
            roomy = [k for k, free in enumerate(cards) if free >= pod[2]]
            for taken in [[k] for k in roomy] if pod[1] == 1 else [roomy[: pod[1]]]:
                after = cpus - pod[0], [f - pod[2] * (k in taken) for k, f in enumerate(cards)]
                growth = fragments(*after) - fragments(cpus, cards)
                if fits(pod, cpus, cards):
                    steps = ceil(growth / step) if step else growth
                    options.append((steps, order.index(f"h{number}"), number, taken, after))
        if options:
            _, _, number, _, state[number] = min(options)
            chosen.append(f"h{number}")
    return chosen


@pytest.mark.parametrize("step", ["0", "0.04"])
@pytest.mark.parametrize("seed", range(6))
def test_every_choice_is_that_of_the_papers_formulas(seed, step):
    draw = random.Random(seed)
    hosts = [(draw.choice([8, 16, 32]), draw.choice([0, 1, 2, 4, 8])) for _ in range(8)]
    shapes = [(4, 0, 0), (2, 1, 230), (1, 1, 470), (3, 1, 810), (6, 1, 1000), (4, 4, 1000)]
    pods = draw.sample(shapes * 7, 42)
    result = planner.simulate(gpu_cloud(hosts, pods), f"fgd:step={step}", seed=seed)
    assert hosts_of(result) == by_the_paper(hosts, pods, Fraction(step), turns(8, seed))
    assert not result.violations


def test_ties_follow_the_seed_and_not_the_file():
    assert {turns(3, seed)[0] for seed in range(20)} == {"h0", "h1", "h2"}
    cloud = gpu_cloud([(1, 1)] * 8, [(1, 1, 1000)] * 8)
    cloud["hosts"].reverse()
    assert hosts_of(planner.simulate(cloud, "fgd", seed=1)) == turns(8, seed=1)


def test_hosts_keep_their_turns_when_one_is_added():
    assert [name for name in turns(9, seed=0) if name != "h8"] == turns(8, seed=0)


@pytest.mark.parametrize("differences", [{"ram": 2}, {"disk": 2}, {}])
@pytest.mark.parametrize("cards", [(4, 1), (1, 4)])
def test_flavors_with_the_same_cpus_and_gpus_are_one_kind(cards, differences):
    # The first 57 of the 60 pods are 95%. The three pods of four cards have a flavor each, and
    # only together are they as common as the three without a card. The first pod then strands
    # 3 cards for 3 / 60 of the pods on the large host, which is 0.15 more than on the small one.
    cloud = gpu_cloud([(64, n) for n in cards], [(1, 1, 1000)] * 54 + [(1, 0, 0)] * 3)
    [large] = gpu_cloud([], [(1, 4, 1000)])["flavors"]
    for entry in cloud["hosts"]:
        entry["inventories"]["DISK_GB"] = 100
    for n in range(1, 4):
        sizes = {field: n * size for field, size in differences.items()}
        cloud["flavors"].append(large | sizes | {"name": f"large{n}"})
        cloud["requests"].append({"name": f"large{n}", "flavor": f"large{n}"})
    assert hosts_of(planner.simulate(cloud, "fgd"))[0] == f"h{cards.index(1)}"


def test_it_chooses_the_card_as_well_as_the_host():
    # Beside the 500, the 300 would strand 200. Beside the 700 it fills the card.
    cloud = gpu_cloud([(8, 2)], [(1, 1, milli) for milli in (500, 700, 300, 500)])
    assert [len(planner.simulate(cloud, p).rejected) for p in ("first-fit", "fgd")] == [1, 0]


@pytest.mark.parametrize(
    ("policy", "scarce", "specs", "fields"),
    [
        (
            "fgd:classes=CUSTOM_FPGA",
            {"providers": [{"name": "card", "inventories": {"CUSTOM_FPGA": 1}}]},
            {"resources:CUSTOM_FPGA": "1"},
            {},
        ),
        (
            "fgd",
            {"pci": [{"name": "nic", "vendor_id": "8086", "product_id": "154c", "count": 1}]},
            {"pci_passthrough:alias": "nic:1"},
            {"pci_aliases": [{"name": "nic", "vendor_id": "8086", "product_id": "154c"}]},
        ),
    ],
)
def test_a_plain_guest_leaves_the_cpus_that_any_scarce_device_needs(policy, scarce, specs, fields):
    size = {"vcpus": 4, "ram": 1}
    cloud = fields | {
        "hosts": [host("special", 4, 1024, **scarce), host("plain", 4, 1024)],
        "flavors": [{"name": "plain", **size}, {"name": "special", "extra_specs": specs, **size}],
        "requests": [{"name": name, "flavor": name} for name in ("plain", "special")],
    }
    assert hosts_of(planner.simulate(cloud, "first-fit")) == ["special"]
    assert hosts_of(planner.simulate(cloud, policy)) == ["plain", "special"]


def test_a_cloud_without_devices_is_told_to_name_a_class():
    result = planner.simulate(gpu_cloud([(1, 0)] * 6, [(1, 0, 0)] * 6), "fgd")
    assert hosts_of(result) == [f"h{n}" for n in range(6)]
    assert any("fgd:classes=" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [("classes=VCPUS", "no resource class is named"), ("step=-1", "step"), ("step=nan", "step")],
)
def test_bad_options(options, cause):
    with pytest.raises(planner.InputError, match=cause):
        planner.simulate(gpu_cloud([(4, 1)], [(1, 0, 0)]), f"fgd:{options}")
