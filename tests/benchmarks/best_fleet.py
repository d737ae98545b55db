"""The optimum's fleet for the month of Huawei-East-1, as `regret --service 1` finds it."""

import time
from math import inf

from solvers import Budget
from solvers.sizing.compaction.optimum import best_size
from solvers.sizing.compaction.service import ServiceTarget
from tests.benchmarks import findings

COLUMNS = "Trace", "Optimum's hosts", "Before", "Time"
SECONDS = 180


def rows(data, scratch):
    if data is None:
        return
    cloud = findings.trace(data, findings.EAST)
    started = time.monotonic()
    best = best_size(
        findings.host_order(cloud, 0), ServiceTarget(), SECONDS, Budget(inf, workers=1)
    )
    hosts = findings.optimum_cell(best)
    yield findings.EAST, hosts, "at least 54", f"{time.monotonic() - started:.1f} s"
