"""What regret answers when its replays are cut short."""

from itertools import count
from types import SimpleNamespace

import planner
from planner.commands.regret.finding import finding
from planner.commands.regret.report import RegretReport
from planner.commands.regret.threshold import Threshold
from planner.questions.regret.measure import measure_regret
from solvers import Budget

POLICIES = [planner.find_policy(name) for name in ("nova", "first-fit")]


def cloud(hosts, requests):
    """Each host holds ten guests."""
    inventories = {"VCPU": {"total": 10}, "MEMORY_MB": {"total": 10240}}
    return planner.load(
        {
            "format": 1,
            "hosts": [{"name": "h", "count": hosts, "inventories": inventories}],
            "flavors": [{"name": "f", "vcpus": 1, "ram": 1024}],
            "requests": [{"name": "r", "flavor": "f", "count": requests}],
        }
    )


def stopping_at(things, done):
    def stop(progress):
        if progress.objective == things and progress.value >= done:
            budget.stop()

    budget = Budget(60, 1, on_progress=stop)
    return budget


def test_a_stop_leaves_every_policy_at_the_same_arrival():
    report = RegretReport(
        **vars(measure_regret(cloud(3, 100), POLICIES, stopping_at("requests", 40)))
    )
    reached = len(report.cloud.requests)
    assert 40 <= reached == 100 - report.unreplayed < 100
    for entry in report.policies:
        assert (len(entry.outcome.placements), len(entry.outcome.rejected)) == (30, reached - 30)
    assert not report.complete and len(report.caveats[0].bears_on) == 3
    assert "no regret" not in finding(report) and "unknown" in finding(report)
    assert [severity for severity, _ in Threshold.parse("0").judge(report)] == ["warning"]


def test_a_large_cloud_is_not_solved_after_a_stop():
    report = measure_regret(cloud(3, 3000), POLICIES, stopping_at("requests", 40))
    reached = len(report.cloud.requests)
    assert report.optimum.status == "feasible"
    assert report.policies[0].regret["admitted"].high == reached - 30
    assert planner.verify(report.cloud, report.optimum)


def test_a_stop_keeps_only_whole_shuffles():
    report = measure_regret(cloud(3, 100), POLICIES, stopping_at("shuffles", 3), shuffles=5)
    assert report.complete
    assert [entry.shuffles.count for entry in report.policies] == [2, 2]
    assert "only 2 of 5 shuffles" in report.warnings[0]


def test_a_short_limit_never_cuts_a_small_instance():
    report = planner.regret(cloud(3, 100), time_limit=1e-9, shuffles=2)
    assert report.complete and all(entry.shuffles.count == 2 for entry in report.policies)
    assert report.policies[0].regret["admitted"].high == 0


def test_slow_replays_of_a_small_instance_keep_the_limit(monkeypatch):
    """Each look at the clock takes a quarter of a second, and 100 arrivals need 12 looks."""
    monkeypatch.setattr("solvers.budget.time", SimpleNamespace(monotonic=count(0, 0.25).__next__))
    assert measure_regret(cloud(3, 100), POLICIES, Budget(1, 1, started=0)).unreplayed


def test_an_extra_policy_that_is_stopped_does_not_cut_the_others_short():
    def stop(progress):
        if progress.step == "first-fit":
            budget.stop()

    budget = Budget(60, 1, on_progress=stop)
    report = measure_regret(cloud(3, 3000), POLICIES, budget, extras=1)
    assert (report.unreplayed, report.skipped_policies) == (0, ("first-fit",))
    assert len(report.policies[0].outcome.rejected) == 2970
