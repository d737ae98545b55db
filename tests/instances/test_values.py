"""`--value`: what each guest is worth, by arithmetic."""

from fractions import Fraction

import pytest

import planner
from instances.errors import InputError
from instances.formats.result import Placement
from instances.model.values import valued
from planner.commands.whatif.job import measure
from planner.commands.whatif.plan import plan_study
from planner.questions.regret.refusals import large_guests_refused

SPECS = {
    "plain": {},
    "share": {"resources:CUSTOM_GPU_MILLI": "250"},
    "mig": {"resources:CUSTOM_MIG_3G_40GB": "1"},
    "cards": {"pci_passthrough:alias": "card:2"},
    "nic": {"pci_passthrough:alias": "nic:1"},
}
IDS = {"card": ("10de", "20b5"), "nic": ("8086", "154c")}
DEVICES = [{"name": n, "vendor_id": v, "product_id": p} for n, (v, p) in IDS.items()]
CLOUD = {
    "hosts": [{"name": "h", "inventories": {"VCPU": 8, "MEMORY_MB": 8192}, "pci": DEVICES}],
    "pci_aliases": DEVICES,
    "flavors": [
        {"name": name, "vcpus": n, "ram": 512 * n, "extra_specs": specs, "price": n / 10}
        for n, (name, specs) in enumerate(SPECS.items(), 1)
    ],
    "requests": [{"name": name, "flavor": name, "value": 7} for name in SPECS],
}
TRADE = {
    "hosts": [{"name": "h", "inventories": {"VCPU": 4, "MEMORY_MB": 4096}}],
    "flavors": [{"name": "big", "vcpus": 4, "ram": 4096}, {"name": "s", "vcpus": 1, "ram": 1024}],
    "requests": [{"name": "big", "flavor": "big"}, {"name": "s", "flavor": "s", "count": 3}],
}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, "7 7 7 7 7"),
        ("count", "1 1 1 1 1"),
        ("vcpus", "1 2 3 4 5"),
        ("ram", ".5 1 1.5 2 2.5"),
        ("gpus", "0 .25 .5 2 0"),
        ("CUSTOM_PCI_8086_154C", "0 0 0 0 1"),
        ("price", ".1 .2 .3 .4 .5"),
        ("mig=9, nic=.25", ".1 .2 9 .4 .25"),
        ({"plain": 3}, "3 .2 .3 .4 .5"),
    ],
)
def test_each_measure(value, expected):
    requests = valued(planner.load(CLOUD), value).requests
    assert [request.value for request in requests] == list(map(Fraction, expected.split()))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("cpus", "no guest asks for 'cpus'"),
        ("gpus", "every request is worth 0"),
        ("price", "no price: big, s"),
        ("big=1", "no price: s"),
        ("big=1,s=-1", "s needs a price"),
        ({"big": float("nan")}, "big needs a price"),
        ("big=1,big=2", "given twice"),
        ("bag=1", "named 'bag'"),
        ("big=1,s", "as FLAVOR=PRICE; got 's'"),
        ({"big": 10**400}, "big needs a price"),
        ({4: 1}, "named '4'"),
    ],
)
def test_a_bad_measure_is_refused(value, cause):
    with pytest.raises(InputError, match=cause):
        planner.simulate(TRADE, value=value)


def test_a_gain_from_refusing_a_large_guest_is_named_and_goes_away_by_size():
    report = planner.regret(TRADE, "nova")
    entry = report.to_dict()["policies"][0]
    assert entry["regret"]["admitted"] == {"low": 2, "high": 2}
    assert [tuple(row.values()) for row in entry["refusals"]] == [("s", 3, 3, 0), ("big", 1, 0, 1)]
    assert list(entry["large_guests_refused"].values()) == [["big"], "vcpus", 4, 3]
    assert "only by refusing large guests (big)" in " ".join(planner.render(report).split())
    [by_size] = planner.regret(TRADE, "nova", value="vcpus").policies
    assert by_size.regret["admitted"].high == 0 and not by_size.large_guests_refused
    assert planner.solve(TRADE, value="big=2.5,s=1").objectives["admitted"].value == 3


def traded(flavors, policy, optimum):
    """Each side admits the guests that are named by a flavor and a number."""
    requests = [{"name": name, "flavor": name[:-1]} for name in {*policy, *optimum}]
    cloud = planner.load(TRADE | {"flavors": flavors, "requests": requests})
    sides = ([Placement(name, "h") for name in side] for side in (policy, optimum))
    return large_guests_refused(cloud, *sides)


def test_a_small_guest_that_is_refused_too_is_not_called_large():
    flavors = [{"name": name, "vcpus": n, "ram": n} for name, n in (("l", 8), ("m", 3), ("s", 1))]
    assert traded(flavors, ["l1", "s1"], ["m1", "m2", "m3"]).flavors == ("l",)


def test_a_trade_of_gpus_does_not_explain_a_gain_in_other_guests():
    flavors = [
        {"name": name, "vcpus": 1, "ram": 1, "extra_specs": {"resources:VGPU": str(n)} if n else {}}
        for name, n in (("two", 2), ("one", 1), ("none", 0))
    ]
    assert traded(flavors, ["two1"], ["one1", "one2"]).measure == "gpus"
    assert traded(flavors, ["two1"], ["one1", "one2", "none1"]) is None


def test_a_study_gives_refusals_and_names_the_trade(saved):
    study = {"base": str(saved(TRADE)), "scenarios": [{"name": "same"}]}
    result = measure(plan_study(study).runs[0].job)
    assert [tuple(r.values()) for r in result["refusals"]] == [("s", 3, 3, 0), ("big", 1, 0, 1)]
    assert any("only by refusing large guests (big)" in text for text in result["warnings"])


def test_a_study_values_its_guests_after_the_change(saved):
    wider = {"name": "narrow", "flavors": {"big": {"vcpus": 2, "ram": 4096}}}
    study = {"base": str(saved(TRADE)), "value": "vcpus", "scenarios": [wider]}
    assert [measure(run.job)["demand"] for run in plan_study(study).runs] == [7, 5]
