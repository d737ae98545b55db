"""Expected figures are arithmetic on the base in conftest.py."""

import csv
import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest

import planner
from instances.resolve import resolve
from planner.commands.whatif.job import measure
from planner.commands.whatif.plan import plan_study
from planner.commands.whatif.report import StudyReport, difference
from planner.commands.whatif.runs import Run
from tests.paths import ROOT


def run_here(path):
    runs = (replace(p.run, result=measure(p.job)) for p in plan_study(path).runs)
    return StudyReport("study", "", tuple(runs))


@pytest.mark.parametrize(
    ("change", "demand", "admitted", "gain", "room"),
    [
        ({"add_hosts": {"like": "h", "count": 2}, "demand": 3}, 21, 17, 10, 17),
        ({"add_hosts": {"name": "x", "inventories": {"VCPU": 4, "MEMORY_MB": 1024}}}, 7, 7, 0, 10),
        ({"remove_hosts": "rack"}, 7, 1, -6, 1),
        ({"remove_hosts": "h-1"}, 10, 8, -2, 8),
        ({"remove_hosts": "h-1", "displaced": "drop"}, 7, 7, 0, 8),
        ({"inventories": {"resource": "VCPU", "allocation_ratio": 2}}, 7, 7, 0, 21),
        ({"inventories": {"resource": "VCPU", "reserved": 4, "hosts": "rack"}}, 7, 5, -2, 5),
        ({"inventories": {"resource": "VCPU", "step_size": 4, "hosts": "h-2"}}, 7, 5, -2, 5),
        ({"flavors": {"small": {"vcpus": 1}}}, 7, 7, 0, 18),
        ({"flavors": {"small": {"extra_specs": {"hw:numa_nodes": 2}}}}, 7, 0, -7, 0),
        ({"demand": {"small": 0.5}, "policy": "best-fit"}, 4, 4, -3, 9),
    ],
)
def test_each_change(study, change, demand, admitted, gain, room):
    report = run_here(study({"name": "s", **change}, headroom="small"))
    _, run = report.to_dict()["runs"]
    assert (run["demand"], run["objectives"]["admitted"]) == (demand, admitted)
    assert run["optimum"]["admitted"] == {"value": admitted, "bound": admitted}
    assert run["difference"]["optimum"]["admitted"]["low"] == gain
    assert run["headroom"]["small"]["fits"] == run["headroom"]["small"]["policy_fits"] == room


def test_new_hosts_join_the_aggregates_of_their_model(study):
    plan = plan_study(study({"name": "s", "add_hosts": {"like": "h-2"}}))
    new = resolve(plan.runs[1].job.instance).hosts[-1]
    assert [aggregate.name for aggregate in new.aggregates] == ["rack"]


def test_warnings_tell_of_overfull_hosts_and_displaced_servers(study):
    tight = {"name": "tight", "inventories": {"resource": "VCPU", "allocation_ratio": 0.5}}
    full, moved = run_here(study(tight, {"name": "less", "remove_hosts": "h-1"})).warnings
    assert re.match(r"tight: after this change.*over capacity: h-1 \(6", full)
    assert re.match(r"less: .*placed again.*old-1, old-2, old-3", moved)


def test_all_mistakes_are_told_at_once(study):
    path = study(
        {"name": "a", "remove_hosts": "h-9", "demnd": 2},
        {"name": "b", "sweep": {"x": [1, -1]}, "demand": "$x"},
        {"name": "c", "sweep": {"x": [1]}},
        {"name": "d", "policy": "missing.conf", "flavors": {"smal": {"ram": 1}}},
        {"name": "e", "flavors": {"small": {"extra_specs": {"hw:numa_nodes": "many"}}}},
        {"name": "a"},
        headroom="big",
        seeds=[1, 1],
    )
    with pytest.raises(planner.InputError) as raised:
        planner.whatif(path, on_progress=lambda *_: pytest.fail("it started"))
    lines = str(raised.value).splitlines()
    expected = [
        "(a).remove_hosts: no host", "did you mean 'demand'", "(with x=-1)", "(c).sweep.x",
        "missing.conf", "did you mean 'small'", "hw:numa_nodes", "'a' is taken", "'big'", "seeds:",
    ]  # fmt: skip
    assert len(lines) == len(expected) and all(line.startswith(str(path)) for line in lines)
    assert [part for part in expected if part not in str(raised.value)] == []


def test_too_many_runs_are_refused(study):
    sweep = {name: list(range(100)) for name in "abcdef"}
    with pytest.raises(planner.InputError, match="limit of 2,000"):
        plan_study(study({"name": "s", "sweep": sweep}))


def test_keys_follow_contents_and_not_paths(study, tmp_path):
    def keys(folder, multiplier):
        path = study({"name": "s", "policy": "nova.conf"}, folder=tmp_path / folder, seeds=[0, 1])
        conf = f"[filter_scheduler]\nram_weight_multiplier={multiplier}\nmisspelt=1\n"
        path.with_name("nova.conf").write_text(conf)
        return [planned.key for planned in plan_study(path).runs]

    first, moved, edited = keys("a", 2), keys("b", 2), keys("a", 3)
    assert first == moved and len(set(first)) == 4
    assert [a == b for a, b in zip(first, edited, strict=True)] == [True, True, False, False]


@pytest.mark.parametrize(
    ("ours", "theirs", "verdicts"),
    [
        ((5, 7), (6, 8), ["unclear", "unclear"]),
        ((5, 6), (6, 6), ["unclear", "unclear"]),
        ((5, 7), (5, 7), ["unclear", "unclear"]),
        ((7, 9), (5, 6), ["more", "unclear"]),
        ((5, 5), (6, 6), ["less", "same"]),
    ],
)
def test_overlapping_bounds_claim_no_difference(ours, theirs, verdicts):
    def run(value, bound):
        best = {"admitted": {"value": value, "bound": bound}, "host_cost": {"value": 1, "bound": 1}}
        result = {"objectives": dict.fromkeys(best, 0), "optimum": best, "headroom": {}}
        return Run("s", {}, 0, "nova", 0, (), result | {"unknown_at_best": []})

    found = (difference(run(*ours), run(*theirs), "optimum", n) for n in ("admitted", "host_cost"))
    assert [entry.verdict for entry in found] == verdicts


def test_names_stay_text_in_the_page_and_the_csv(study):
    report = run_here(study({"name": "=<b>", "sweep": {"x": [1, 2]}, "demand": "$x"}))
    page = planner.render(report, "html")
    assert "=&lt;b&gt;" in page and "=<b>" not in page and "<svg" in page
    rows = list(csv.DictReader(planner.render(report, "csv").splitlines()))
    assert [(row["scenario"], row["policy_admitted"]) for row in rows[1:]] == [
        ("'=<b>", "7"),
        ("'=<b>", "9"),
    ]


def test_the_manual_shows_what_its_commands_print(tmp_path):
    manual = (ROOT / "docs" / "operators" / "studies.md").read_text()

    def listed(kind):
        return re.findall(rf"```{kind}\n(.*?)```", manual, re.DOTALL)

    def blocks(kind):
        return "".join(listed(kind))

    printed, (shipped, pools) = "", listed("yaml")
    (tmp_path / "pools.yaml").write_text(pools)
    for command in blocks("sh").splitlines():
        words = [sys.executable, "-m", *shlex.split(command)]
        printed += subprocess.check_output(words, cwd=tmp_path, text=True)
    assert shipped in (tmp_path / "study.yaml").read_text()
    assert set(blocks("text").splitlines()) <= set(printed.splitlines())
    assert printed.count('"reused": true') == 9


def test_a_sweep_may_start_at_no_new_hosts_and_still_name_them(study):
    changes = {
        "add_hosts": {"like": "h", "count": "$n"},
        "inventories": {"resource": "VCPU", "total": 2, "hosts": "h-new"},
    }
    plan = plan_study(study({"name": "s", "sweep": {"n": [0, 2]}, **changes}))
    clouds = [resolve(planned.job.instance) for planned in plan.runs[1:]]
    assert [sum(h.hardware.capacity("VCPU") for h in cloud.hosts) for cloud in clouds] == [24, 28]


def test_too_much_demand_is_refused_before_it_is_spelt_out(tmp_path):
    study = "base: example:edge-site\nscenarios: [{name: s, demand: 1000000}]"
    (tmp_path / "study.yaml").write_text(study)
    with pytest.raises(planner.InputError, match=r"demand: that makes .* past the limit"):
        planner.whatif(tmp_path / "study.yaml")


def test_a_cloud_with_only_servers_grows(tmp_path):
    """Ten servers leave room for two more of their size, or for four of half of it."""
    like = {"flavor": "s", "project": "lab", "group": "g", "boot_from_volume": True}
    base = {
        "hosts": [{"name": "h", "inventories": {"VCPU": 24, "MEMORY_MB": 65536}}],
        "flavors": [{"name": "s", "vcpus": 2, "ram": 1024}, {"name": "x", "vcpus": 1, "ram": 1}],
        "server_groups": [{"name": "g", "policy": "affinity"}],
        "servers": [{"name": f"vm{n}", "host": "h", **like} for n in range(10)],
    }
    (tmp_path / "base.json").write_text(json.dumps(base))

    def study(*changes):
        scenarios = [{"name": f"s{n}", **change} for n, change in enumerate(changes)]
        path = tmp_path / "study.json"
        path.write_text(json.dumps({"base": "base.json", "scenarios": scenarios}))
        return path

    path = study(
        {"demand": 1}, {"demand": 1.5}, {"demand": {"s": 2}, "flavors": {"s": {"vcpus": 1}}}
    )
    runs = run_here(path).to_dict()["runs"][1:]
    assert [(r["demand"], r["objectives"]["admitted"]) for r in runs] == [(0, 0), (5, 2), (10, 4)]
    new = plan_study(path).runs[2].job.instance.requests
    assert {(r.project, r.group, r.boot_from_volume) for r in new} == {("lab", None, True)}
    for demand, cause in (0.5, "can only grow"), ({"x": 2}, "no requests or servers"):
        with pytest.raises(planner.InputError, match=cause):
            plan_study(study({"demand": demand}))
