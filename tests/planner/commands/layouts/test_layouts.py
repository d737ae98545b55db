"""Layout advice against every legal layout, each packed by brute force."""

import copy
import random
from itertools import product

import pytest

import planner
from instances.export import as_instance
from instances.formats.schema import GpuModelSpec
from instances.model.gpus import gpu_models, is_legal, partition_class
from tests.brute_force import brute_force

# Two wide partitions overlap wherever they start, which counting slots does not show.
ODD = {
    "name": "odd",
    "product_id": "20b7",
    "profiles": {"n": {"slots": 1, "starts": [1, 3]}, "w": {"slots": 2, "starts": [0, 1]}},
}
# An A30 with one `+me` profile: with both, brute force takes too long.
A30 = gpu_models()["A30-24GB"].model_dump()
del A30["profiles"]["2g.12gb+me"]
MODELS = gpu_models([GpuModelSpec(**ODD), GpuModelSpec(**A30)])


def legal_layouts(card):
    model = MODELS[card["model"]]
    for counts in product(range(5), repeat=len(model.profiles)):
        layout = {name: n for name, n in zip(model.profiles, counts, strict=True) if n}
        if is_legal(model, layout) and (layout or card["attach"] == "pci"):
            yield layout


def small_case(seed):
    rng = random.Random(seed)
    model, attach = ("A30-24GB", "odd")[seed % 3 > 0], ("mdev", "pci")[seed % 2]
    cards = [{"name": f"gpu{n}", "model": model, "attach": attach} for n in range(2)]
    for card in cards:
        card["partitions"] = rng.choice(list(legal_layouts(card)))
    classes = {p: partition_class(p) for p in MODELS[model].profiles}
    aliases = [{"name": p, "resource_class": c} for p, c in classes.items()]
    if attach == "pci":
        aliases.append({"name": "whole", "product_id": "20b7"})
        specs = {a["name"]: {"pci_passthrough:alias": f"{a['name']}:1"} for a in aliases}
    else:
        specs = {p: {f"resources:{c}": rng.choice("112")} for p, c in classes.items()}
    requests = [
        {"name": f"r{n}", "flavor": rng.choice(list(specs)), "value": rng.choice([1, 1, 3])}
        | ({"arrive": n, "depart": n + 2} if seed % 5 == 4 else {})
        for n in range(4)
    ]
    homes = [cards] if rng.random() < 0.5 else [cards[:1], cards[1:]]
    inventories = {"VCPU": rng.choice([3, 8]), "MEMORY_MB": 8}
    return {
        "hosts": [
            {"name": f"h{n}", "inventories": inventories, "gpus": own}
            for n, own in enumerate(homes)
        ],
        "gpu_models": [ODD, A30],
        "pci_aliases": aliases,
        "flavors": [{"name": p, "vcpus": 1, "ram": 1, "extra_specs": s} for p, s in specs.items()],
        "requests": requests,
    }


def every_outcome(document):
    """(admitted, minus the cards changed) for every choice of layouts."""
    document = copy.deepcopy(document)
    cards = [card for host in document["hosts"] for card in host["gpus"]]
    today = [card["partitions"] for card in cards]
    for layouts in product(*(list(legal_layouts(card)) for card in cards)):
        for card, layout in zip(cards, layouts, strict=True):
            card["partitions"] = layout
        changed = sum(old != new for old, new in zip(today, layouts, strict=True))
        yield brute_force(planner.load(document))[0], -changed


@pytest.mark.parametrize("seed", range(15))
def test_advice_equals_brute_force(seed):
    document = small_case(seed)
    report = planner.layouts(document, workers=1)
    assert report.status == "optimal"
    assert (report.advised.best.value, -len(report.changes)) == max(every_outcome(document))
    assert report.today.best.value == brute_force(planner.load(document))[0]
    packing = {"placements": [placement.to_dict() for placement in report.advised.placements]}
    verdict = planner.verify(report.instance.to_dict(), packing)
    assert not verdict.violations
    assert verdict.objectives["admitted"].value == report.advised.best.value


def test_busy_cards_stay():
    document = as_instance(planner.load("example:mig-partitions")).to_dict()
    held = {"gpu1": {"CUSTOM_MIG_1G_10GB": 1}}
    document["servers"] = [{"name": "s", "flavor": "finetune", "host": "h100-1"}]
    document["allocations"] = [{"consumer": "leak", "host": "h100-2", "providers": held}]
    specs = {"resources:CUSTOM_MIG_7G_80GB": "1"}
    document["flavors"].append({"name": "big", "vcpus": 1, "ram": 1024, "extra_specs": specs})
    specs["hw:cpu_policy"] = "dedicated"
    report = planner.layouts(document, {"big": 2}, workers=1)
    assert report.idle_cards == 2
    assert [(c.host, c.card, c.advised) for c in report.changes] == [
        ("h100-1", "gpu1", {"7g.80gb": 1})
    ]
    assert (report.today.scheduler, report.advised.scheduler) == (0, 1)


def test_changes_are_proven_fewest_on_a_large_fleet():
    # A card holds two 2g partitions at most, so 60 such guests need 30 cards.
    card = {"name": "gpu", "model": "A30-24GB", "attach": "mdev", "partitions": {"1g.6gb": 4}}
    host = {"name": "h", "count": 100, "inventories": {"VCPU": 8, "MEMORY_MB": 8}, "gpus": [card]}
    specs = {"resources:CUSTOM_MIG_2G_12GB": "1"}
    flavor = {"name": "half", "vcpus": 1, "ram": 1, "extra_specs": specs}
    report = planner.layouts({"hosts": [host], "flavors": [flavor]}, {"half": 60}, workers=1)
    assert (report.status, report.advised.best.value, len(report.changes)) == ("optimal", 60, 30)


def one_card(model, today, asked, **host):
    card = {"name": "g", "model": model, "attach": "mdev", "partitions": {today: 1}}
    size = {"VCPU": 8, "MEMORY_MB": 8}
    return {
        "hosts": [{"name": "h", "inventories": size, "gpus": [card], **host}],
        "flavors": [
            {"name": p, "vcpus": 1, "ram": 1, "extra_specs": {f"resources:{partition_class(p)}": 1}}
            for p in asked
        ],
        "requests": [{"name": p, "flavor": p, "count": n} for p, n in asked.items()],
    }


@pytest.mark.parametrize("state", ["enabled", "up"])
def test_cards_of_a_host_out_of_service_stay(state):
    report = planner.layouts(one_card("A30-24GB", "4g.24gb", {"1g.6gb": 1}, **{state: False}))
    assert (report.idle_cards, report.changes) == (0, ())


@pytest.mark.parametrize(
    ("asked", "admitted"),
    [({"1g.24gb": 3}, 3), ({"1g.24gb+me": 4}, 1), ({"1g.24gb+me.all": 2, "1g.24gb-me": 4}, 4)],
)
def test_media_engines_limit_the_advice(asked, admitted):
    report = planner.layouts(one_card("RTX-PRO-6000-96GB", "4g.96gb", asked), workers=1)
    assert (report.status, report.advised.best.value) == ("optimal", admitted)
    assert report.changes[0].advised.keys() <= {*asked, "1g.24gb", "2g.48gb"}
