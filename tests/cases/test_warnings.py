"""Warnings are few and true, and suggest only options that the command takes."""

import re

import pytest

import planner

CLASSED = {
    "hosts": [{"name": "h", "count": 3, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
    "aggregates": [{"name": "fast", "hosts": ["h-1", "h-2"], "metadata": {"class": "fast"}}],
    "flavors": [
        {
            "name": "f",
            "vcpus": 1,
            "ram": 512,
            "extra_specs": {"aggregate_instance_extra_specs:class": "fast"},
        }
    ],
    "servers": [{"name": "a", "flavor": "f", "host": "h-1"}],
}
PAIR = {
    "policy": "proxmox-basic",
    "hosts": [{"name": "n", "count": 2, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
    "flavors": [{"name": "vm", "vcpus": 1, "ram": 512}],
    "servers": [{"name": "a", "flavor": "vm", "host": "n-1"}],
}


@pytest.fixture
def filtering(tmp_path):
    conf = "[filter_scheduler]\nenabled_filters = ComputeFilter,AggregateInstanceExtraSpecsFilter\n"
    (file := tmp_path / "nova.conf").write_text(conf)
    return file


def test_capacity_says_each_kind_of_warning_once():
    specs = {"hw:cpu_realtime_bogus": "yes"}
    flavors = [{"name": n, "vcpus": 1, "ram": 512, "disk": 10, "extra_specs": specs} for n in "xyz"]
    servers = [{"name": n, "flavor": n, "host": "h-1", "boot_from_volume": True} for n in "xyz"]
    report = planner.capacity(CLASSED | {"flavors": flavors, "servers": servers}, workers=1)
    assert [caveat.flavors for caveat in report.caveats] == [("x", "y", "z")] * 2


@pytest.mark.parametrize(("target", "valid"), [("h-2", True), ("h-3", False)])
def test_verify_does_not_call_a_filter_unapplied_that_it_applies(filtering, target, valid):
    plan = {"moves": [{"server": "a", "from": "h-1", "to": target}]}
    verdict = planner.verify(CLASSED, plan, policy=filtering)
    assert (verdict.valid, verdict.warnings) == (valid, ())


def test_a_plan_made_with_a_qdevice_is_verified_with_one(run, saved):
    pair = saved(PAIR)
    assert run("moves", pair, "--waves", 1, "--qdevice", "-o", "plan.json").code == 0
    assert run("verify", pair, "plan.json", "--qdevice").code == 0
    without = run("verify", pair, "plan.json")
    assert without.code == 1 and "--qdevice" in without.out + without.err


def test_no_command_suggests_an_option_that_it_refuses(run, saved):
    on_volumes = [{"name": "v", "count": 2, "flavor": "d", "host": "h-3", "boot_from_volume": True}]
    cloud = CLASSED | {
        "flavors": [*CLASSED["flavors"], {"name": "d", "vcpus": 1, "ram": 512, "disk": 10}],
        "servers": CLASSED["servers"] + on_volumes,
    }
    study = {"base": str(saved(cloud)), "headroom": ["d"], "scenarios": [{"name": "same"}]}
    asked = {
        "whatif": [saved(study, "study.json")],
        "regret": [saved(cloud)],
        "buy": [saved(PAIR, "pair.json"), "--survive-failure"],
    }
    for name, arguments in asked.items():
        done = run(name, *arguments)
        assert done.code != 2, done.err
        accepted = run(name, "--help").out
        said = re.sub(r"`planner [^`]*`", "", done.out + done.err)
        assert [flag for flag in re.findall(r"--[a-z-]+", said) if flag not in accepted] == []
