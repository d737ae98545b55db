"""A Dask cluster of two workers on the loopback address."""

import subprocess
import sys
from contextlib import ExitStack

import pytest


@pytest.fixture
def cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 0}
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**local, scheduler_kwargs=http) as scheduler,
        distributed.Client(scheduler, set_as_default=False) as client,
        ExitStack() as stack,
    ):
        (elsewhere := tmp_path / "elsewhere").mkdir()
        command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        command += ["--dashboard-address=127.0.0.1:0"]
        for _ in range(2):
            worker = stack.enter_context(subprocess.Popen(command, cwd=elsewhere))
            stack.callback(worker.kill)
        client.wait_for_workers(2, timeout=120)
        yield client
