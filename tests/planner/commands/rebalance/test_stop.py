"""What rebalance answers after a stop."""

import planner
from planner.commands.rebalance import analysis
from planner.commands.rebalance.view import page
from solvers import Budget


def test_a_stop_compares_only_the_moves_that_were_followed(monkeypatch):
    budget = Budget()
    budget.stop()
    monkeypatch.setattr(analysis, "start_budget", lambda *_: budget)
    inventories = {"VCPU": {"total": 16}, "MEMORY_MB": {"total": 16384}}
    crowded = {
        "format": 1,
        "hosts": [{"name": name, "inventories": inventories} for name in "ab"],
        "flavors": [{"name": "f", "vcpus": 1, "ram": 1024}],
        "servers": [{"name": f"s{n}", "flavor": "f", "host": "a"} for n in range(8)],
    }
    report = planner.rebalance(crowded, moves=3)
    assert [(entry.stop, len(entry.moves)) for entry in report.methods] == [("time", 1)] * 2
    [best] = report.reachable
    assert round(best.imbalance, 9) == (7 - 1) / 8
    assert "there was time to compare only 1 of 3 moves" in report.warnings and page(report)
