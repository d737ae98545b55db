"""What `report --since` and Prometheus say of a cloud that changes, or of an unfinished search."""

import time
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from solvers import Reclaimer
from tests.cases.conftest import QUICK


def cloud(*guests):
    """Hosts of 8 CPUs, each with so many guests of 2. A guest of `whole` needs an empty host."""
    return {
        "name": "lab",
        "hosts": [
            {"name": "h", "count": len(guests), "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}
        ],
        "flavors": [
            {"name": "small", "vcpus": 2, "ram": 512},
            {"name": "whole", "vcpus": 8, "ram": 512},
        ],
        "servers": [
            {"name": f"vm{host}-{n}", "flavor": "small", "host": f"h-{host}"}
            for host, count in enumerate(guests, 1)
            for n in range(count)
        ],
    }


def headline(report):
    return report.said.partition(", under nova ")[2].partition(" Today ")[0]


def samples(file):
    families = text_string_to_metric_families(file.read_text())
    return {sample.name: sample.value for family in families for sample in family.samples}


@pytest.fixture
def since(ask, saved):
    def since(earlier, now):
        old = ask("report", saved(earlier)).json | {"date": "2026-01-05"}
        return ask("report", saved(now), "--since", saved(old, "old.json"))

    return since


@pytest.fixture
def cut_short(monkeypatch):
    """From the call on, the search ends as if time had run out before its first move."""
    search = Reclaimer.plan

    def stopped_early(reclaimer, limits, *rest):
        return replace(search(reclaimer, replace(limits, max_moves=0), *rest), cut_short=True)

    return lambda: monkeypatch.setattr(Reclaimer, "plan", stopped_early)


def test_since_leads_with_a_flavor_that_is_newly_blocked(since):
    report = since(cloud(1, 1, 0), cloud(1, 1, 1))
    assert headline(report).startswith("Since 2026-01-05, whole can no longer boot.")


def test_since_leads_with_a_loss_that_is_newly_fatal(since):
    now = cloud(1, 1, 1)
    now["servers"][1]["restrictions"] = [{"reason": "its disk is local", "forbids": ["restart"]}]
    report = since(cloud(1, 1, 1), now)
    assert headline(report).startswith("Since 2026-01-05, the loss of h-2 is no longer survived.")


def test_since_does_not_lead_with_what_was_already_so(since):
    report = since(cloud(4, 4), cloud(4, 4))
    assert "Since" not in headline(report)
    assert report.json["since"]["alerts"] == report.json["since"]["changes"] == []


@pytest.mark.parametrize("command", [("report",), ("moves", "--reclaim")])
def test_a_search_that_was_cut_short_says_so_in_the_headline(ask, saved, cut_short, command):
    cut_short()
    said = ask(*command, saved(cloud(1, 1, 1, 1, 1))).said
    assert "The search was cut short" in said.partition(" Today ")[0].partition(" Objective ")[0]
    assert "No host can be switched off" not in said


def test_a_search_that_was_cut_short_has_no_sample(run, saved, cut_short, tmp_path):
    def savings():
        run("report", saved(cloud(1, 1, 1, 1, 1)), *QUICK, "--prometheus", "lab.prom")
        found = samples(tmp_path / "lab.prom")
        assert found["planner_cloud_hosts"] == 5
        return [name for name in found if "reclaim" in name]

    assert "planner_cloud_reclaimable_hosts" in savings()
    cut_short()
    assert savings() == []
    assert 'part="reclaim"} 1.0' in (tmp_path / "lab.prom").read_text()


def test_a_search_that_was_cut_short_is_no_change(ask, saved, cut_short, monkeypatch):
    file = saved(cloud(1, 1, 1, 1, 1))
    whole = ask("report", file).json
    search = Reclaimer.plan
    cut_short()
    short = ask("report", file, "--since", saved(whole, "old.json")).json
    assert whole["reclaim"]["hosts"] > short["reclaim"]["hosts"]
    assert short["since"]["changes"] == []
    monkeypatch.setattr(Reclaimer, "plan", search)
    assert ask("report", file, "--since", saved(short, "old.json")).json["since"]["changes"] == []


def test_the_metrics_carry_the_time_of_the_report(run, saved, tmp_path):
    start = int(time.time())
    run("report", saved(cloud(1, 1)), *QUICK, "--prometheus", "lab.prom")
    made = samples(tmp_path / "lab.prom")["planner_report_timestamp_seconds"]
    assert start <= made <= time.time()
