"""The optimum's fleet for the month of Huawei-East-1, as `regret --fleet` searches for it."""

import time

from tests.benchmarks import findings

COLUMNS = "Trace", "Optimum's hosts", "Before", "Time"


def rows(data, scratch):
    if data is None:
        return
    findings.trace(data, findings.EAST)  # It is cached, so the time leaves out reading.
    started = time.monotonic()
    hosts = findings.optimum(data, findings.EAST)
    yield findings.EAST, hosts, "at least 54", f"{time.monotonic() - started:.1f} s"
