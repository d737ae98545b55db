"""Static MIG layouts, against the placements in NVIDIA's MIG User Guide."""

from collections import Counter
from itertools import combinations_with_replacement, product

import pytest

from instances.errors import InputError
from instances.model.gpus import gpu_models, is_legal, partition_class
from tests.instances.documents import cloud, host


def hardware(model, partitions, attach="mdev", **changes):
    card = {"name": "gpu0", "model": model, "cell": 1, "attach": attach, "partitions": partitions}
    return cloud(hosts=[host(gpus=[card])], **changes).hosts[0].hardware


@pytest.mark.parametrize(
    ("model", "partitions", "legal"),
    [
        ("A100-80GB", {"1g.10gb": 7}, True),
        ("A100-80GB", {"1g.10gb": 8}, False),
        ("A100-80GB", {"1g.10gb": 2**31 - 1}, False),
        ("A100-80GB", {"3g.40gb": 1, "1g.10gb": 4}, True),
        ("A100-80GB", {"3g.40gb": 2, "1g.10gb": 1}, False),  # seven slices, but nine slots
        ("A100-40GB", {"4g.20gb": 1, "3g.20gb": 1}, True),
        ("A100-40GB", {"4g.20gb": 2}, False),
        ("H100-80GB", {"1g.20gb": 4}, True),
        ("H100-80GB", {"2g.20gb": 4}, False),
        ("H200-141GB", {"2g.35gb": 3, "1g.18gb": 1}, True),
        ("H200-141GB", {"7g.141gb": 1, "1g.18gb": 1}, False),
        ("A30-24GB", {"2g.12gb": 1, "1g.6gb": 2}, True),
        ("A30-24GB", {"1g.6gb": 5}, False),
        ("A30-24GB", {"1g.6gb+me": 1, "2g.12gb+me": 1}, False),  # the card has one OFA
        ("H100-NVL-94GB", {"1g.12gb+me": 1, "1g.12gb": 6}, True),
        ("H100-NVL-94GB", {"1g.12gb+me": 2}, False),
        ("GH200-144GB", {"1g.18gb": 2, "2g.36gb": 1, "3g.72gb": 1}, True),
        ("B200-180GB", {"1g.23gb": 2, "2g.45gb": 1, "3g.90gb": 1}, True),
        ("RTX-PRO-6000-96GB", {"1g.24gb+me.all": 1, "1g.24gb-me": 3}, True),
        ("RTX-PRO-6000-96GB", {"1g.24gb+me.all": 1, "1g.24gb": 1}, False),  # no decoder is left
    ],
)
def test_known_layouts(model, partitions, legal):
    assert is_legal(gpu_models()[model], partitions) == legal


def test_legality_equals_trying_every_start():
    model = gpu_models()["H100-80GB"]
    for names in combinations_with_replacement(model.profiles, 4):
        profiles = [model.profiles[name] for name in names]
        spans = [[range(start, start + p.slots) for start in p.starts] for p in profiles]
        slots = sum(profile.slots for profile in profiles)
        possible = any(len(set().union(*choice)) == slots for choice in product(*spans))
        possible &= names.count("1g.10gb+me") < 2
        assert is_legal(model, Counter(names)) == possible, names


def test_an_mdev_card_is_a_child_provider():
    [card] = hardware("a100-80gb", {"3G.40GB": 2}).children
    assert (card.name, card.inventories["CUSTOM_MIG_3G_40GB"].capacity) == ("gpu0", 2)


@pytest.mark.parametrize(
    ("partitions", "expected"),
    [
        ({"3g.40gb": 2}, ("gpu0/3g.40gb", "CUSTOM_MIG_3G_40GB", 1, 2)),
        ({}, ("gpu0", "CUSTOM_GPU_H100_80GB", 1, 1)),
    ],
)
def test_a_pci_card_is_a_pool(partitions, expected):
    [pool] = hardware("H100-80GB", partitions, "pci").pools
    assert (pool.name, pool.resource_class, pool.cell, pool.count) == expected


def test_an_instance_may_add_a_model():
    models = [{"name": "X1", "profiles": {"half": {"slots": 2, "starts": [0, 2]}}}]
    assert hardware("X1", {"half": 2}, gpu_models=models).cards[0].partitions == {"half": 2}
    with pytest.raises(InputError, match="illegal MIG layout: 3 x half"):
        hardware("X1", {"half": 3}, gpu_models=models)


def test_a_profile_of_another_model_lists_the_known_ones():
    with pytest.raises(InputError, match=r"known: 1g\.6gb, 1g\.6gb\+me, 2g\.12gb"):
        hardware("A30-24GB", {"1g.10gb": 1})


def test_no_two_models_share_an_id_and_no_two_profiles_a_class():
    models = gpu_models().values()
    ids = [found for model in models for found in (model.product_id, *model.other_product_ids)]
    assert len(set(ids)) == len(ids)
    assert all(len(set(map(partition_class, m.profiles))) == len(m.profiles) for m in models)


def test_a_card_may_have_another_id_than_its_model():
    card = {"name": "g", "model": "H100-80GB", "attach": "pci", "product_id": "2330"}
    [pool] = cloud(hosts=[host(gpus=[card])]).hosts[0].hardware.pools
    assert pool.product_id == "2330"
