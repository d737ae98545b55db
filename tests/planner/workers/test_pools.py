"""Pools keep failures apart, and end at once on a stop."""

import os
import signal
import socket
import time
from functools import partial
from threading import Timer

import pytest

from instances.errors import InputError
from planner.workers import open_pool
from planner.workers.pool import TaskFailure
from solvers import Budget
from tests.planner.workers import dask_cluster

cluster = dask_cluster.cluster


def two_over(number, _budget):
    if number < 0:
        os._exit(1)
    return 2 / number


def sleep(seconds, _budget):
    time.sleep(seconds)


def signalled(number, _budget):
    os.kill(os.getpid(), number)
    return "alive"


def tasks(work, *arguments):
    return [partial(work, argument) for argument in arguments]


def test_a_failed_or_crashed_job_loses_no_other_and_the_pool_goes_on():
    budget = Budget(workers=2)
    with open_pool(budget) as pool:
        outcomes = dict(pool.run(tasks(two_over, 1, -1, 0, 2), budget))
        assert pool.map(tasks(two_over, 4), budget) == [0.5]
        with pytest.raises(InputError, match="ZeroDivisionError"):
            pool.map(tasks(two_over, 0), budget)
        # The signals that stop a command reach its whole process group.
        assert pool.map(tasks(signalled, signal.SIGINT, signal.SIGTERM), budget) == ["alive"] * 2
    one, crashed, failed, two = map(outcomes.get, range(4))
    assert (one, two) == (2, 1)
    assert "died twice" in crashed.cause
    assert isinstance(failed, TaskFailure) and "ZeroDivisionError" in failed.cause


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_stop_ends_a_run_and_keeps_what_had_finished(on_dask, request):
    address = request.getfixturevalue("cluster").scheduler.address if on_dask else None
    budget, finished = Budget(workers=None if on_dask else 2), []
    with open_pool(budget, address) as pool:
        for outcome in pool.run(tasks(sleep, 0, 600), budget):
            finished.append(outcome)
            stopped = time.monotonic()
            Timer(0.1, budget.stop).start()
        assert pool.map(tasks(two_over, 1), budget) == [None]
    assert time.monotonic() - stopped < 2
    assert finished == [(0, None)]


def test_a_stop_ends_the_wait_for_a_scheduler():
    pytest.importorskip("planner.workers.cluster")
    budget = Budget()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        Timer(0.1, budget.stop).start()
        with open_pool(budget, f"tcp://127.0.0.1:{deaf.getsockname()[1]}") as pool:
            assert pool.map(tasks(two_over, 1), budget) == [None]
    assert time.monotonic() - budget.started < 2
