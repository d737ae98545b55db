from pathlib import Path

import pytest

import planner
from instances.formats.result import Placement
from instances.nova.config import OPTIONS
from instances.nova.reader import read_nova_conf
from planner.commands.tune.report import PairedTest
from planner.commands.tune.space import space_of
from planner.commands.tune.split import split
from solvers import host_loads
from tests.nova.compare import differences

RECORDED = Path(__file__).parent / "nova"
QUICK = {"trials": 4, "orders": 8, "workers": 1}


def cloud(requests, hosts=4):
    sizes = {"small": 1, "half": 4, "whole": 8}
    return {
        "hosts": [{"name": "h", "count": hosts, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
        "flavors": [{"name": name, "vcpus": n, "ram": 1024 * n} for name, n in sizes.items()],
        "requests": [{"name": f"r{n}", **request} for n, request in enumerate(requests)],
    }


# Packed, the small guests share one host and all 19 fit. Spread, they block the whole-host guests.
MIXED = cloud([{"flavor": "small", "count": 8}, {"flavor": "whole", "count": 11}], hosts=12)


def test_the_real_nova_makes_the_predicted_placements():
    assert differences(RECORDED) == []


def test_the_recorded_lines_are_those_printed_for_their_settings():
    space = space_of(planner.load(RECORDED / "instance.json"), planner.find_policy("nova"), False)
    config = read_nova_conf(RECORDED / "nova.conf")
    settings = {name: getattr(config, name) for name in space.values}
    assert space.changes(settings)
    assert space.lines(settings) == (RECORDED / "nova.conf").read_text().splitlines()
    assert space.policy_with(settings).config == config


def test_one_change_removes_all_regret(run, saved):
    done = run("tune", saved(MIXED), "--trials", 4, "--orders", 8, "--workers", 1, "--conf", "c")
    assert done.code == 0
    assert "removes 100% of the regret in admitted value" in " ".join(done.out.split())
    assert Path("c").read_text() in done.out
    assert len(read_nova_conf("c").changes(planner.find_policy("nova").config)) <= 3
    assert planner.simulate(MIXED, "./c").objectives["admitted"].value == 19


def test_settings_without_regret_are_kept():
    report = planner.tune(MIXED, "nova-pack", **QUICK)
    assert not report.improved
    assert report.before.regret.high == 0
    assert "ram_weight_multiplier = -1.0" in report.lines


def test_host_cost_is_tuned_where_all_is_admitted():
    report = planner.tune(cloud([{"flavor": "half", "count": 4}]), **QUICK).to_dict()
    assert report["objective"] == "host_cost"
    assert [report[side]["regret"]["high"] for side in ("before", "after")] == [2, 0]
    assert any("few distinct orders" in warning for warning in report["warnings"])


def test_proxmox_weights_cannot_matter_where_cpu_and_memory_go_together():
    report = planner.tune(MIXED, "proxmox", **QUICK)
    assert not report.improved
    assert all(candidate.cure.kind == "multipliers" for candidate in report.candidates)
    assert report.lines == ("cpu_weight = 1", "memory_weight = 5")


def test_a_trace_is_split_by_time():
    requests = [{"flavor": "half", "arrive": n, "depart": n + 2} for n in range(20)]
    parts = split(planner.load(cloud(requests)), 5, 0)
    assert [r.arrive for r in parts.training[0].requests] == list(range(10))
    assert [r.arrive for r in parts.held_out[0].requests] == list(range(9, 20))
    assert parts.periods == tuple({f"r{n}", f"r{n + 1}"} for n in range(10, 20, 2))


def test_a_history_in_whole_hours_is_split_by_time_though_its_requests_arrive_together():
    requests = [{"flavor": f, "arrive": n} for n in range(60) for f in ("small", "half")]
    parts = split(planner.load(cloud(requests)), 5, 0)
    assert {r.arrive for r in parts.training[0].requests} == set(range(30))


def test_a_cloud_that_fills_up_late_is_tuned_on_the_hosts_that_its_first_half_uses():
    flavors = ["small"] * 12 + ["whole"] * 12  # packed, the small ones leave 12 of 14 hosts free
    requests = [{"flavor": flavor, "arrive": n} for n, flavor in enumerate(flavors)]
    report = planner.tune(cloud(requests, hosts=14), **QUICK)
    assert (report.split, report.improved, report.after.means["admitted"]) == ("time", True, 24)


def test_only_stock_options_and_values_unless_asked():
    generated, nova = planner.load(planner.generate(10)), planner.find_policy("nova")
    stock, wider = (space_of(generated, nova, asked).values for asked in (False, True))
    assert not any(OPTIONS[name].proposed for name in stock)
    assert min(stock["pci_weight_multiplier"]) == 0
    assert wider.keys() - stock.keys() == {n for n, option in OPTIONS.items() if option.proposed}
    for name, values in wider.items():
        assert [getattr(nova.config.with_options({name: v}), name) for v in values] == values


def test_a_change_back_to_the_default_is_printed():
    space = space_of(planner.load(MIXED), planner.find_policy("nova-pack"), False)
    assert "ram_weight_multiplier = 1.0" in space.lines({"ram_weight_multiplier": 1.0})


def test_the_sign_test():
    assert PairedTest.of([1] * 5 + [0]).p_value == 1 / 32
    assert PairedTest.of([1] * 9 + [-1]).p_value == 11 / 1024
    assert not PairedTest.of([1] * 4).passed
    assert not PairedTest.of([1] * 9 + [-10]).passed


def test_balance():
    two = planner.load(cloud([{"flavor": "half"}], hosts=2))
    placed = [Placement("r0", two.hosts[0].name)]
    loads = host_loads(two, placed)
    assert (loads.peak, loads.imbalance) == (0.5, 0.25)


def test_allocations_count_towards_the_load():
    leak = {"consumer": "leak", "host": "h-1", "resources": {"VCPU": 4, "MEMORY_MB": 4096}}
    two = planner.load(cloud([{"flavor": "half"}], hosts=2) | {"allocations": [leak]})
    loads = host_loads(two, [Placement("r0", "h-1")])
    assert (loads.hottest_host, loads.peak, loads.imbalance) == ("h-1", 1, 0.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"policy": "best-fit"}, "nothing to tune"),
        ({"policy": "proxmox", "proposals": True}, "for Nova"),
        ({"policy": "proxmox", "weigher": "folder"}, "weigher is for Nova"),
        ({"trials": 0}, "number of trials"),
        ({"orders": 4}, "number of orders"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(planner.InputError, match=cause):
        planner.tune(MIXED, **options)
