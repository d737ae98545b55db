"""Replays on a Dask cluster give the local figures, and keep to the time limit."""

import socket
import time
from itertools import chain, repeat
from threading import Event

import pytest

import planner
from planner.workers import open_pool
from solvers import Budget
from tests.planner.commands.regret.test_fair_measures import BOTH, CLOUD

distributed = pytest.importorskip("distributed")
RELEASED = Event()


@pytest.fixture(scope="module")
def address():
    """The one worker is a thread of this process, so tasks queue and nothing has to start."""
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=http,
    ) as cluster:
        yield cluster.scheduler_address


def use_up(budget):
    time.sleep(budget.remaining + 0.1)
    return "ran"


def hold(budget):
    return RELEASED.wait(600)


def test_a_cluster_gives_the_figures_of_a_local_run(address):
    options = {"service": 1, "fleet_orders": 2, "shuffles": 3, "time_limit": 600}
    there = planner.regret(CLOUD, BOTH, cluster=address, **options)
    here = planner.regret(CLOUD, BOTH, workers=1, **options)
    for ours, theirs in zip(here.policies, there.policies, strict=True):
        assert (ours.fleet_needed, ours.shuffles) == (theirs.fleet_needed, theirs.shuffles)
    first = there.policies[0]
    assert (first.fleet_needed.hosts, first.fleet_needed.best_hosts) == (6, 4)
    assert first.shuffles.count == 3


def test_time_in_the_queue_counts(address):
    budget = Budget(600)
    with open_pool(budget, address) as pool:
        assert pool.map([use_up] * 3, budget.part(most=0.3)).count("ran") <= 1


def test_a_busy_cluster_is_not_waited_for(address, monkeypatch):
    monkeypatch.setattr("planner.workers.pool._LATE_SECONDS", 0)
    budget = Budget(600)
    with open_pool(budget, address) as pool:
        answers = pool.map([hold], budget.part(most=0.2))
        RELEASED.set()
    assert answers == [None] and budget.remaining


def test_a_worker_of_another_version_refuses_work(address, monkeypatch):
    versions = chain(["0.1"], repeat("0.2"))
    monkeypatch.setattr("planner.workers.cluster.code_version", lambda: next(versions))
    budget = Budget(600)
    refusal = pytest.raises(planner.InputError, match=r"the worker has planner 0\.2, not 0\.1")
    with open_pool(budget, address) as pool, refusal:
        pool.map([repr], budget)


def test_a_scheduler_that_does_not_answer_within_the_limit_is_an_error(monkeypatch):
    monkeypatch.setattr("planner.workers.cluster._LEAST_WAIT_SECONDS", 0)
    with socket.socket() as deaf, pytest.raises(planner.InputError, match="within the time limit"):
        deaf.bind(("127.0.0.1", 0))
        planner.regret(CLOUD, cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}", time_limit=0.1)
