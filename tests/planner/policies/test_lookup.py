"""Finding policies by name, file and entry point."""

import json
import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

import planner
from instances.export import as_instance
from planner.policies.lookup import find_policy, list_policies
from planner.questions.replay import simulate
from tests.paths import ROOT
from tests.solvers.greedy.clouds import cloud_of, host, hosts_of

MANUAL = (ROOT / "docs" / "developers" / "policies.md").read_text()


def uneven():
    return cloud_of([host("big", 16, 16384), host("small", 8, 8192, cost=0.5)], [(1, 1024)])


@pytest.mark.parametrize("policy", list_policies(), ids=lambda policy: policy.name)
def test_every_policy_is_documented_and_survives_pickling(policy):
    assert f"`{policy.name}`" in MANUAL
    cloud = planner.load("example:mig-partitions")
    result = simulate(cloud, find_policy(policy.name))
    assert result.placements
    assert simulate(cloud, pickle.loads(pickle.dumps(policy))) == result


@pytest.mark.parametrize(
    ("spec", "expected"),
    [("nova", "big"), ("nova-pack", "small"), ("nova:ram_weight_multiplier=-3", "small")],
)
def test_nova_spreads_unless_told_to_pack(spec, expected):
    result = simulate(uneven(), find_policy(spec))
    assert (result.policy, hosts_of(result)) == (spec, [expected])


def test_a_value_may_be_a_list():
    config = find_policy(
        "nova:resource_class_weight_multipliers=VGPU=2,PCPU=-1, max_attempts = 5,"
        "enabled_filters=ComputeFilter,NUMATopologyFilter"
    ).config
    assert dict(config.resource_class_weight_multipliers) == {"VGPU": 2, "PCPU": -1}
    assert config.max_attempts == 5
    assert config.filters == ("ComputeFilter", "NUMATopologyFilter")


def test_a_file_or_folder_is_a_policy_and_takes_options(tmp_path):
    conf = tmp_path / "site:a" / "nova.conf"
    conf.parent.mkdir()
    conf.write_text("[filter_scheduler]\nram_weight_multiplier = -3\n")
    for spec in conf, str(conf), str(conf.parent):
        assert hosts_of(simulate(uneven(), find_policy(spec))) == ["small"]
    config = find_policy(f"{conf}:max_attempts=7").config
    assert (config.ram_weight_multiplier, config.max_attempts) == (-3, 7)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bestfit", "did you mean 'best-fit'"),
        ("", "`planner policies` lists the names"),
        ("absent/nova.conf", "absent/nova.conf: no such file"),
        ("nova:ram_weight_multipler=1", "did you mean 'ram_weight_multiplier'"),
        ("nova:ram_weight_multiplier=lots", "policy nova: ram_weight_multiplier: "),
        ("proxmox:cpu_weight", "needs a value"),
        ("proxmox:cpu_weight=1,cpu_weight=2", "given twice"),
        ("proxmox:cpu_weight=x", "must be a number"),
        ("proxmox:cpu_weight=nan", "must be finite"),
        ("proxmox:cpu_weight=0,memory_weight=0", "not both 0"),
        ("proxmox-basic:cpu_weight=1", "it has unchecked"),
        ("first-fit:a=1", "takes no options"),
    ],
)
def test_a_bad_policy_is_explained(spec, message):
    with pytest.raises(planner.InputError, match=re.escape(message)):
        find_policy(spec)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda request, hosts: 1 / 0, "raised ZeroDivisionError"),
        (lambda request, hosts: [1, 2, 3], r"has shape \(3,\) for 2 hosts"),
        (lambda request, hosts: [1, np.nan], "is not a number on small"),
        (lambda request, hosts: None, "is not a number"),
        (lambda request, hosts: hosts.guests.fill(1), "raised ValueError: .*read-only"),
    ],
)
def test_a_faulty_score_is_named(score, message):
    with pytest.raises(planner.InputError, match=f"policy mine: the score for r0 {message}"):
        simulate(uneven(), planner.ScoringPolicy("mine", score))


def test_a_faulty_weigher_is_named():
    policy = planner.nova_with("mine", planner.Weigher(lambda view, request: 1 / 0, name="odd"))
    with pytest.raises(planner.InputError, match="weigher odd: it failed on r0: ZeroDivision"):
        simulate(uneven(), policy)


@pytest.fixture
def python(tmp_path):
    """Runs Python with a distribution that holds the manual's examples and some broken entries."""
    (tmp_path / "my_policies.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.S))
    )
    (tmp_path / "crashing.py").write_text("print('hello')\nraise RuntimeError('no licence')\n")
    [entries] = re.findall(r"```toml\n.*?\n(.*?)```", MANUAL, re.S)
    entries += "crash = crashing:policy\nnumber = math:pi\nrandom = my_policies:thrifty\n"
    info = tmp_path / "mine-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[planner.policies]\n" + entries.replace('"', ""))

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def test_the_example_of_the_manual_runs(python):
    requests = planner.load("example:day-and-night").requests
    assert python("-m", "my_policies").stdout == f"{sum(r.value for r in requests)}\n"


@pytest.mark.parametrize("name", ["thrifty", "nova-thrifty"])
def test_a_plug_in_is_used_by_name_beside_broken_ones(python, tmp_path, name):
    instance = tmp_path / "cloud.json"
    instance.write_text(as_instance(uneven()).to_json())
    ran = python("-m", "planner", "simulate", instance, "--policy", name, "--json")
    assert [placement["host"] for placement in json.loads(ran.stdout)["placements"]] == ["small"]


def test_the_list_warns_of_broken_plug_ins(python):
    listed = json.loads(python("-m", "planner", "policies", "--json").stdout)
    assert {"nova", "first-fit", "thrifty"} <= {entry["name"] for entry in listed["policies"]}
    crash, number, taken = listed["warnings"]
    assert "crashing:policy of mine" in crash
    assert "it is a float, not a Policy" in number
    assert "a built-in policy has that name" in taken


def test_naming_a_broken_plug_in_is_an_error_with_no_traceback(python):
    ran = python("-m", "planner", "simulate", "example:edge-site", "--policy", "crash")
    assert (ran.returncode, ran.stdout) == (2, "")
    assert "RuntimeError: no licence" in ran.stderr
    assert "Traceback" not in ran.stderr
