"""A stop ends the work of the sizing commands at once. Work is counted, and never timed."""

from collections import Counter
from functools import cache
from importlib import import_module

import pytest

import planner
from solvers import Budget
from solvers.exact.search import LexicographicSearch
from solvers.greedy.nova.scheduler import NovaScheduler

CARD = {"name": "gpu", "model": "A30-24GB", "attach": "mdev", "partitions": {"1g.6gb": 4}}


@cache
def cloud(hosts, requests=0):
    """Each host has 8 CPUs, and every other one runs a guest of 1. Flavor `fN` has N + 1 MiB."""
    inventories = {"VCPU": 8, "MEMORY_MB": 8192}
    servers = [{"name": f"s{n}", "flavor": "f0", "host": f"h-{n}"} for n in range(1, hosts, 2)]
    return planner.load(
        {
            "hosts": [{"name": "h", "count": hosts, "inventories": inventories, "gpus": [CARD]}],
            "flavors": [{"name": f"f{n}", "vcpus": 1, "ram": n + 1} for n in range(500)],
            "servers": servers,
            "requests": [{"name": "r", "flavor": "f0", "count": requests}] * bool(requests),
        }
    )


@pytest.fixture
def work(monkeypatch):
    """How often each costly method has been called."""
    calls = Counter()

    def count(owner, method):
        original = getattr(owner, method)

        def counted(*arguments):
            calls[method] += 1
            return original(*arguments)

        monkeypatch.setattr(owner, method, counted)

    def play(scheduler, events, original=NovaScheduler.play):
        """Each arrival counts once, whether or not the loop leaves it to `place`."""
        before, outcomes = calls["place"], original(scheduler, events)
        if outcomes:
            calls["place"] = before + len(outcomes)
        return outcomes

    monkeypatch.setattr(NovaScheduler, "play", play)
    count(NovaScheduler, "place")
    count(NovaScheduler, "fill_hosts")
    count(LexicographicSearch, "_take_turn")
    return calls


@pytest.fixture
def stopped(monkeypatch):
    def call(command, at, *arguments, **options):
        """Stop when progress reaches `at`, a name and a count, or else before the start."""

        def hear(progress):
            if at and progress.objective == at[0] and progress.value >= at[1]:
                budget.stop()

        budget = Budget(10**6, workers=1, on_progress=hear)
        if not at:
            budget.stop()
        analysis = import_module(f"planner.commands.{command}.analysis")
        monkeypatch.setattr(analysis, "start_budget", lambda *_: budget)
        return getattr(planner, command)(*arguments, **options)

    return call


@pytest.mark.parametrize(("hosts", "done"), [(1000, 3), (10_000, 0)])
def test_capacity_gives_only_bounds_for_the_flavors_that_it_did_not_reach(
    stopped, work, hosts, done
):
    report = stopped("capacity", ("flavors", done), cloud(hosts), by="zone")
    free = 8 * hosts - hosts // 2
    assert work == Counter(fill_hosts=done) and len(report.answers) == 500
    for number, answer in enumerate(report.answers):
        found = free if number < done else 0
        for each in answer, *answer.parts:
            assert (each.policy_fits, each.fits, each.bound) == (found, found, free)
            assert each.policy_complete == bool(found)
        assert answer.runs_out_first == ("VCPU" if found else "unknown")
        assert bool(answer.caveats) != bool(found)
    [caveat] = report.caveats
    assert len(caveat.flavors) == 500 - done


def test_capacity_stops_placing_pending_requests(stopped, work):
    pending = cloud(1000, requests=1000)
    report = stopped("capacity", ("requests", 200), pending, "f0", with_pending=True)
    assert work == {"place": 200} and "200 of 1,000" in report.basis
    assert any("bound" in caveat.bears_on for caveat in report.caveats)


@pytest.mark.parametrize("hosts", [1000, 10_000])
def test_failures_leaves_the_other_cases_untried(stopped, work, hosts):
    report = stopped("failures", ("cases", 4), cloud(hosts))
    assert work == {"place": 5} and report.untried == hosts - 5
    assert report.survives is report.policy_survives is None


def test_buy_stops_the_replay_that_finds_the_month(stopped, work):
    # 500 guests double each month, so guests 501 to 1,500 come in month 2.
    report = stopped("buy", ("requests", 600), cloud(1000), growth=100, months=5)
    assert work == {"place": 600}
    assert (report.runs_out.scheduler, report.runs_out.scheduler_complete) == (2, False)
    # The 7,500 free CPUs hold the guests of four months exactly, and so run out in the fifth.
    assert report.runs_out.best <= 5 and report.runs_out.bound in (5, None)
    assert report.scheduler.status == "unknown"


def test_buy_stops_losing_hosts(stopped, work):
    report = stopped("buy", ("hosts", 3), cloud(1000, requests=1), survive_failure=True)
    assert work["place"] <= 1 + 3 * 2
    assert report.scheduler.status == "unknown" and report.scheduler.bound == 0


def test_buy_without_time_proves_nothing(stopped, work):
    report = stopped("buy", None, cloud(10_000, requests=80_000), survive_failure=True)
    assert not work and not report.unplaced
    assert [(q.status, q.bound) for q in (report.best, report.scheduler)] == [("unknown", 0)] * 2


@pytest.mark.parametrize(("hosts", "at", "done"), [(1000, ("requests", 200), 200), (10_000, 0, 0)])
def test_layouts_gives_no_figure_for_a_replay_that_was_stopped(stopped, work, hosts, at, done):
    report = stopped("layouts", at, cloud(hosts, requests=5000))
    assert work == Counter(place=done) and report.status == "feasible"
    assert report.today.scheduler is report.advised.scheduler is None
    assert (report.advised.best.value, report.advised.best.bound) == (done, 5000)
    assert any("scheduler" in caveat.bears_on for caveat in report.caveats)
