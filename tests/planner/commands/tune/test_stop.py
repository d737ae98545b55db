"""What tuning answers after a stop at each of its steps."""

import pytest

import planner
from planner.commands.tune import analysis
from planner.commands.tune.summary import finding
from planner.commands.tune.view import page
from solvers import Budget


@pytest.mark.parametrize(("step", "trials"), [("replaying the held-out", 0), ("trial 5", 4)])
def test_a_stop_advises_the_present_settings(monkeypatch, step, trials):
    budget = Budget(600, 1, on_progress=lambda p: p.step.startswith(step) and budget.stop())
    monkeypatch.setattr(analysis, "start_budget", lambda *_: budget)
    report = planner.tune("example:mixed-hardware", orders=5)
    assert (report.complete, report.improved, report.trials) == (False, False, trials)
    assert not report.changes and "cut short" in finding(report)
    assert page(report) and report.to_dict()["caveats"]


def test_on_progress_gets_a_progress():
    seen = []
    planner.tune("example:mixed-hardware", trials=2, orders=5, workers=1, on_progress=seen.append)
    assert all(isinstance(progress, planner.Progress) for progress in seen)
    assert "trial 1 of 2" in [progress.step for progress in seen]
