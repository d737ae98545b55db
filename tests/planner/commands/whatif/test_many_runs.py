import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import planner
from planner.commands.whatif.analysis import run_plan
from planner.commands.whatif.plan import plan_study
from planner.commands.whatif.store import Store
from planner.run import attended
from solvers import Budget
from tests.planner.workers import dask_cluster

cluster = dask_cluster.cluster

GROWTH = {"name": "grow", "sweep": {"x": [0, 0.3, 0.6, 2, 3, 4, 5, 6]}, "demand": "$x"}
ADMITTED = [7, 0, 2, 4, 9, 9, 9, 9, 9]  # the base has room for nine

KILLED_AFTER_THREE = """
import os, signal, sys, planner
def die(progress):
    if progress.value >= 3:
        os.kill(os.getpid(), signal.SIGKILL)
planner.whatif(sys.argv[1], workers=1, on_progress=die)
"""


def results(report):
    assert [run.error for run in report.failed] == []
    assert {run.result["status"] for run in report.runs} == {"optimal"}
    return [run.result for run in report.runs]


def test_a_killed_study_resumes_and_damaged_entries_are_recomputed(study, tmp_path):
    path = study(GROWTH)
    # Reading the pipes to their end also shows that no worker outlives the study.
    command = [sys.executable, "-c", KILLED_AFTER_THREE, path]
    assert subprocess.run(command, capture_output=True, timeout=120).returncode == -signal.SIGKILL
    cut, edited, _ = (tmp_path / "cache").rglob("*.json")
    cut.write_text(cut.read_text()[:50])
    edited.write_text(edited.read_text().replace('"demand": ', '"demand": 1'))
    report = planner.whatif(path, workers=1)
    assert sum(run.reused for run in report.runs) == 1
    assert [result["objectives"]["admitted"] for result in results(report)] == ADMITTED
    assert all(run.reused for run in planner.whatif(path).runs)


def test_a_cluster_agrees_with_local_runs_even_if_a_worker_is_killed(study, cluster):
    path = study({**GROWTH, "policy": "nova.conf"}, seeds=[0, 1], time_limit=60)
    path.with_name("nova.conf").write_text("[filter_scheduler]\nram_weight_multiplier=-1\n")
    address, pids = cluster.scheduler.address, cluster.run(os.getpid)
    expected = results(planner.whatif(path, workers=1))
    assert [result["optimum"]["admitted"]["value"] for result in expected[::2]] == ADMITTED
    assert results(planner.whatif(path, cluster=address, fresh=True)) == expected

    # The victim is frozen first, so that it is sure to die holding unfinished runs.
    victim, pid = pids.popitem()

    def kill_midway(progress):
        if progress.value == 0:
            os.kill(pid, signal.SIGSTOP)
        if progress.value == 1:
            assert cluster.processing()[victim]
            os.kill(pid, signal.SIGKILL)

    report = planner.whatif(path, cluster=address, fresh=True, on_progress=kill_midway)
    assert results(report) == expected
    assert list(cluster.nthreads()) == list(pids)


def test_a_failed_run_is_reported_is_not_saved_and_loses_no_other(study):
    plan = plan_study(study({"name": "twice", "demand": 2}))
    first, second = plan.runs
    broken = replace(first, job=replace(first.job, policy="no-such-policy"))
    report = run_plan(replace(plan, runs=(broken, second)), Store(), Budget(workers=1))
    failed, done = report.to_dict()["runs"]
    assert failed["status"] == "failed" and "no-such-policy" in report.warnings[0]
    assert done["objectives"]["admitted"] == 9
    assert done["difference"]["policy"]["admitted"]["verdict"] == "unclear"
    assert Store().get(first.key) is None
    assert "failed" in planner.render(report, "csv") and "failed" in planner.render(report, "html")


def test_another_time_limit_reuses_no_run(study):
    path = study({"name": "twice", "demand": 2})
    keys = [{run.key for run in plan_study(path, limit).runs} for limit in (5, 5.0, 6)]
    assert keys[0] == keys[1]
    assert keys[0].isdisjoint(keys[2])


@pytest.mark.parametrize(
    ("name", "value"),
    [("planner.__version__", "0"), ("planner.version._source_digest", lambda: "edited")],
)
def test_another_version_reuses_no_run(study, monkeypatch, name, value):
    path = study({"name": "twice", "demand": 2})
    keys = {run.key for run in plan_study(path).runs}
    monkeypatch.setattr(name, value)
    assert keys.isdisjoint(run.key for run in plan_study(path).runs)


def test_runs_are_saved_in_the_cache_folder_and_counted_in_progress(study, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANNER_CACHE_DIR", str(tmp_path / "chosen"))
    seen = []
    planner.whatif(study({"name": "twice", "demand": 2}), workers=1, on_progress=seen.append)
    assert seen == [planner.Progress("runs", done, 2, "") for done in range(3)]
    assert len(list((tmp_path / "chosen" / "runs").glob("*.json"))) == 2


def test_an_unreachable_cluster_is_named(study, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("planner.workers.cluster._SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(planner.InputError, match=f"{address}: cannot reach a Dask scheduler"):
            planner.whatif(study(GROWTH), cluster=address)


def test_ctrl_c_returns_the_finished_runs_and_marks_the_rest(study):
    path, stopped = study(GROWTH), []

    def interrupt(progress):
        if progress.value == 2:
            stopped.append(time.monotonic())
            invocation.budget.stop()

    with attended() as invocation:
        report = planner.whatif(path, workers=1, on_progress=interrupt)
    assert time.monotonic() - stopped[0] < 2
    assert report.interrupted and not report.failed
    assert [run["status"] for run in report.to_dict()["runs"]] == ["optimal"] * 2 + ["not_run"] * 7
    assert report.warnings[-1].endswith("no result: it was not run")
    assert "not run" in planner.render(report)
    resumed = planner.whatif(path, workers=1)
    assert not resumed.interrupted and sum(run.reused for run in resumed.runs) == 2
