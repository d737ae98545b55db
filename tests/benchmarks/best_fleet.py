"""The optimum's fleet for the month of Huawei-East-1, as `regret --service 1` finds it."""

import time

from solvers.sizing.compaction.service import Target
from tests.benchmarks import findings

COLUMNS = "Trace", "Optimum's hosts", "Before", "Time"
SECONDS = 180


def rows(data, scratch):
    if data is None:
        return
    cloud = findings.trace(data, findings.EAST)
    started = time.monotonic()
    hosts = findings.optimum(findings.host_order(cloud, 0), Target(), SECONDS)
    yield findings.EAST, hosts, "at least 54", f"{time.monotonic() - started:.1f} s"
