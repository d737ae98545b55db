"""`--fleet`, and the paired comparisons of `--shuffles`."""

import csv
import io
import json
import os
import threading
from dataclasses import replace
from statistics import fmean

import pytest
from scipy import stats

import planner
from planner.commands.whatif.job import measure
from planner.commands.whatif.plan import plan_study
from planner.commands.whatif.report import StudyReport
from planner.estimates import Bracket, Estimate
from planner.report.blocks import IntervalChart
from planner.report.pages import page_of
from planner.workers import open_pool
from solvers import Budget, compare_fleets

# First fit pairs the fours, and leaves each six alone. The optimum pairs a four with a six.
CLOUD = {
    "cost_unit": "EUR",
    "hosts": [{"name": "h", "count": 4, "cost": 7, "inventories": {"VCPU": 10, "MEMORY_MB": 99}}],
    "flavors": [{"name": f"c{n}", "vcpus": n, "ram": 1} for n in (4, 6)],
    "requests": [{"name": f"r{n}", "flavor": f"c{n}", "count": 4} for n in (4, 6)],
}
BOTH = "first-fit", "worst-fit"


def test_the_report_opens_on_the_fleet(run, saved, tmp_path):
    done = run("regret", saved(CLOUD), "--policy", "first-fit", "--service", 1, "-o", "out.json")
    opening = "first-fit needs 6 hosts, at a cost of 42 EUR. The optimum needs 4, at 28."
    assert done.code == 0 and opening in " ".join(done.out.split()[:40])
    fleet = json.loads((tmp_path / "out.json").read_text())["policies"][0]["fleet_needed"]
    names = "hosts", "cost", "best_hosts", "best_cost", "bound_hosts", "bound_cost"
    assert [fleet[name] for name in names] == [6, 42, 4, 28, 4, 28]
    assert fleet["spread"]["hosts"] == {"least": 6, "median": 6, "most": 6}
    assert len(fleet["runs"]) == 5


def test_on_mixed_hosts_the_optimum_is_that_of_each_order():
    # The large host alone holds both guests. If the small one comes first, both hosts are needed.
    sizes = {"small": 6, "large": 10}
    hosts = [{"name": n, "inventories": {"VCPU": v, "MEMORY_MB": 9}} for n, v in sizes.items()]
    cloud = CLOUD | {"hosts": hosts, "requests": [{"name": "r", "flavor": "c4", "count": 2}]}
    page = page_of(planner.regret(cloud, "first-fit", service=1, fleet_orders=12))
    [(_, own, _, best, _)] = page.content()[0].blocks[0].rows
    assert own == best and best.endswith("(1 to 2)")
    assert "keep each pool's mix of the 2 hosts" in page.finding.text


def lacking(figure):
    scope = {"note": "cells are missing", "fact": "cells", "bears_on": [figure]}
    return CLOUD | {"notes": [scope["note"]], "note_scopes": [scope]}


def test_a_missing_capacity_leaves_no_bound():
    fleet = planner.regret(lacking("bound"), "first-fit", service=1).policies[0].fleet_needed
    assert (fleet.best_hosts, fleet.bound_hosts, fleet.bound_cost) == (4, 0, 0)


def test_a_missing_rule_proves_no_excess_and_loses_no_shuffle():
    report = planner.regret(lacking("best"), "first-fit", service=1, fleet_orders=1, shuffles=2)
    page = page_of(report)
    table, chart, *_ = page.content(html=True)[0].blocks
    assert table.rows[0][3] == "at least 4" and "optimum needs" not in page.finding.text
    assert isinstance(chart, IntervalChart)
    assert [(bar.low, bar.high) for bar in chart.panels["Extra hosts"]] == [(0, 6 - 4)]
    shuffles = report.policies[0].shuffles
    assert len(shuffles.runs) == 2
    assert (shuffles.admitted_regret["low"].most, shuffles.admitted_regret["high"].least) == (0, 8)


def test_a_fleet_that_leaves_guests_out_is_not_called_smaller(tmp_path):
    strict = tmp_path / "nova.conf"
    strict.write_text("[filter_scheduler]\nenabled_filters=AggregateInstanceExtraSpecsFilter\n")
    four, six = CLOUD["flavors"]
    six = six | {"extra_specs": {"aggregate_instance_extra_specs:ssd": "true"}}
    cloud = CLOUD | {"flavors": [four, six]}
    report = planner.regret(cloud, [strict, *BOTH], service=1, fleet_orders=2)
    assert {(found.against, found.policy) for found in report.comparisons} == {BOTH}
    page = page_of(report)
    assert "less 4 guests that no host can take" in page.finding.text
    rows = page.content()[0].blocks[0].rows
    assert [(row[1], row[-1]) for row in rows] == [("4", 0), ("6", 0), ("2", 4)]


def test_every_shuffle_is_kept_and_paired():
    report = planner.regret(CLOUD, BOTH, shuffles=8)
    document = json.loads(planner.render(report, "json"))
    first, second = (
        [run["objectives"]["admitted"] for run in entry["shuffles"]["runs"]]
        for entry in document["policies"]
    )
    gaps = [b - a for a, b in zip(first, second, strict=True)]
    [found] = [entry for entry in document["comparisons"] if entry["figure"] == "admitted"]
    assert len(gaps) == 8 and any(gaps) and found["differences"] == gaps
    assert (found["policy"], found["against"], found["mean"]) == (*BOTH[::-1], fmean(gaps))
    rows = {
        row["policy"]: row for row in csv.DictReader(io.StringIO(planner.render(report, "csv")))
    }
    assert [int(rows["first-fit"][f"shuffle_{n}_admitted"]) for n in range(1, 9)] == first
    assert "worst-fit against first-fit" in planner.render(report, "html")


@pytest.mark.parametrize(
    ("gaps", "ends", "verdict"),
    [
        # Student's sleep data, whose published 95% interval is 0.70 to 2.46.
        ([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4], (0.70, 2.46), "more"),
        ([1, 3], (2 - 12.706, 2 + 12.706), "noise"),
        ([0, 0], (0, 0), "same"),
        ([-1] * 2, (-1, -1), "too_few"),
        ([-1] * 6, (-1, -1), "less"),
        ([5], (None, None), "too_few"),
    ],
)
def test_intervals_and_verdicts(gaps, ends, verdict):
    found = Estimate.of(gaps)
    assert (found.low, found.high) == pytest.approx(ends, abs=0.005) and found.verdict == verdict


def test_open_bounds_widen_the_interval():
    found = Estimate.of([-1] * 6, [2] * 6)
    assert (found.low, found.high, found.verdict) == (-1, 2, "noise")


@pytest.mark.parametrize("runs", [2, 5, 200])
def test_the_interval_is_that_of_a_paired_t_test(runs):
    ours, theirs = [n * n % 7 + 1.5 for n in range(runs)], [n % 3 * 2 for n in range(runs)]
    found = Estimate.of([a - b for a, b in zip(ours, theirs, strict=True)])
    expected = stats.ttest_rel(ours, theirs).confidence_interval(0.95)
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-6)


def test_the_optimum_has_a_gap_but_no_noise():
    assert Bracket.of([-2, -2]).verdict == "less"
    found = Bracket.of([-1, 0], [3, 2])
    assert (found.text(signed=True), found.verdict) == ("-1 to +3", "unclear")


def test_workers_give_the_same_fleets():
    cloud, policies = planner.load(CLOUD), [planner.find_policy(name) for name in BOTH]
    budget = Budget(120, 2)
    with open_pool(budget) as pool:
        found = compare_fleets(cloud, policies, budget, 2, pool.map)
    here = compare_fleets(cloud, policies, budget, 2)
    assert found == here and found[0].hosts == 6


def test_a_policy_that_fails_in_a_worker_is_reported_and_not_run_again_here(monkeypatch):
    monkeypatch.setattr("planner.commands.regret.analysis._DECISIONS_FOR_WORKERS", 0)
    parent = os.getpid()

    def score(_, hosts):
        if os.getpid() != parent:
            raise RuntimeError("no licence on this worker")
        return [0] * len(hosts.all)

    with pytest.raises(planner.InputError, match=r"a replay failed: .*no licence on this worker"):
        planner.regret(CLOUD, planner.ScoringPolicy("own", score), shuffles=2, workers=2)


def test_a_policy_that_cannot_be_sent_to_a_worker_runs_here(monkeypatch):
    monkeypatch.setattr("planner.commands.regret.analysis._DECISIONS_FOR_WORKERS", 0)
    lock = threading.Lock()
    own = planner.ScoringPolicy("own", lambda _, hosts: [int(lock.locked())] * len(hosts.all))
    assert planner.regret(CLOUD, own, shuffles=2, workers=2).policies[0].shuffles.count == 2


def test_a_study_averages_over_its_seeds(saved):
    study = {"base": str(saved(CLOUD)), "policy": "first-fit", "seeds": list(range(6))}
    study["scenarios"] = [{"name": "fewer", "remove_hosts": ["h-4"]}]
    runs = (replace(p.run, result=measure(p.job)) for p in plan_study(study).runs)
    report = StudyReport("study", "", tuple(runs))
    admitted = [run.result["objectives"]["admitted"] for run in report.runs]
    own, best = (
        entry
        for entry in report.to_dict()["averages"]
        if (entry["scenario"], entry["figure"]) == ("fewer", "admitted")
    )
    assert own["mean"] == pytest.approx(fmean(admitted[6:]))
    assert own["difference"]["mean"] == pytest.approx(fmean(admitted[6:]) - fmean(admitted[:6]))
    assert best["difference"] == {"runs": 6, "mean": -2, "low": -2, "high": -2, "verdict": "less"}
    assert "Over 6 seeds" in planner.render(report, "html")


OVER_TIME = CLOUD | {"requests": [r | {"arrive": 0, "depart": 9} for r in CLOUD["requests"]]}


@pytest.mark.parametrize("cloud", [CLOUD, OVER_TIME])
@pytest.mark.parametrize(
    ("options", "hosts"),
    [
        ((), None),
        (("--no-fleet",), None),
        (("--fleet",), 4),
        (("--service", 1, "--max-regret", 9), 6),
    ],
)
def test_the_fleet_is_measured_only_on_request(run, saved, cloud, options, hosts):
    done = run("regret", saved(cloud), "--policy", "first-fit", "--json", *options)
    fleet = json.loads(done.out)["policies"][0]["fleet_needed"]
    assert (fleet and fleet["hosts"]) == hosts


@pytest.mark.parametrize(("options", "hosts"), [((), None), (("--fleet",), 4)])
def test_an_alias_gets_the_fleet_of_its_policy(run, saved, options, hosts):
    """Each guest takes more than half of a host's memory, so four guests need four hosts."""
    flavors = [{"name": "f", "vcpus": 1, "ram": 60}]
    requests = [{"name": "r", "flavor": "f", "count": 4, "arrive": 0, "depart": 9}]
    cloud = saved(CLOUD | {"flavors": flavors, "requests": requests})
    alias, named = (
        json.loads(run("regret", cloud, "--policy", name, "--json", *options).out)["policies"][0]
        for name in ("proxmox", "proxmox-static")
    )
    assert alias["fleet_needed"] == named["fleet_needed"]
    assert (alias["fleet_needed"] and alias["fleet_needed"]["hosts"]) == hosts


def test_a_fleet_that_nobody_asked_for_adds_no_doubt(run, saved):
    """Only the fleet places the running server anew, and so depends on what its flavor asks."""
    scope = {"note": "specs are lost", "fact": "specs", "bears_on": ["scheduler"], "flavors": ["x"]}
    cloud = OVER_TIME | {
        "flavors": [*CLOUD["flavors"], {"name": "x", "vcpus": 1, "ram": 1}],
        "servers": [{"name": "old", "flavor": "x", "host": "h-1"}],
        "notes": [scope["note"]],
        "note_scopes": [scope],
    }
    command = "regret", saved(cloud), "--policy", "first-fit"
    assert [run(*command).code, run(*command, "--fleet").code] == [0, 3]
