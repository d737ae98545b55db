import csv
import json
from dataclasses import replace

import pytest

import planner
from instances.formats.result import Interval
from planner.commands.regret.finding import finding
from planner.report.blocks import Page, Text
from planner.report.csv_text import csv_text

# Spreading puts a half on each host, and then the whole fits on neither. Packing places all three.
SPLIT = {
    "name": "split",
    "hosts": [{"name": "h", "count": 2, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
    "flavors": [
        {"name": "half", "vcpus": 4, "ram": 4096},
        {"name": "whole", "vcpus": 8, "ram": 8192},
    ],
    "requests": [{"name": "web", "flavor": "half", "count": 2}, {"name": "db", "flavor": "whole"}],
}
BOTH = ("--policy", "worst-fit", "--policy", "first-fit")


@pytest.fixture(scope="module")
def report():
    return planner.regret(SPLIT, "worst-fit")


def with_regret(report, admitted, host_cost=(0, 0)):
    [entry] = report.policies
    regret = {**entry.regret, "admitted": Interval(*admitted), "host_cost": Interval(*host_cost)}
    return replace(report, policies=(replace(entry, regret=regret),))


def test_the_report_opens_on_the_finding_and_ranks(run, saved):
    done = run("regret", saved(SPLIT), *BOTH, "--shuffles", 3)
    rows = [line.split() for line in done.out.splitlines()]
    assert done.code == 0
    assert "worst-fit admits 2 of 3 requests, 1 fewer than the optimum" in done.out
    best = rows.index(["1", "first-fit", "3", "0", "0", "0", "2", "0"])
    assert rows[best + 1] == ["2", "worst-fit", "2", "1", "0", "0", "2", "1"]
    assert ["worst-fit", "db", "2", "3"] in rows
    assert "In 3 other arrival orders" in done.out
    assert "knows every request in advance" in " ".join(done.out.split())


def test_long_and_hostile_names_stay_text_within_80_columns(run, saved):
    late = {"name": "[red]\x1b[2J" + "x" * 150, "flavor": "whole"}
    out = run("regret", saved(SPLIT | {"requests": [SPLIT["requests"][0], late]}), *BOTH).out
    assert r"[red]\x1b[2J" in out
    assert all(line.isprintable() and len(line) <= 80 for line in out.split("\n"))


def test_json_csv_and_html_come_from_one_run(run, saved, tmp_path):
    done = run("regret", saved(SPLIT), *BOTH, "--json", "--csv", "r.csv", "--html", "r.html")
    assert json.loads(done.out)["policies"][0]["regret"]["admitted"] == {"low": 1, "high": 1}
    rows = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    lost = [(row["policy"], float(row["admitted_regret_low"])) for row in rows]
    assert lost == [("first-fit", 0), ("worst-fit", 1)]
    assert "<h1>worst-fit admits 2 of 3" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(("limit", "code"), [("0", 1), ("1", 0), ("33.3%", 1), ("33.4%", 0)])
def test_max_regret_sets_the_exit_code(run, saved, limit, code):
    done = run("regret", saved(SPLIT), *BOTH, "--max-regret", limit)
    assert done.code == code
    assert ("worst-fit loses 1" in done.err) == bool(code)


@pytest.mark.parametrize(
    ("cut", "limit", "code"),
    [
        ({"unreplayed": 1}, "0", 3),
        ({"skipped_policies": ("nova",)}, "1", 3),
        ({"skipped_policies": ("nova",)}, "0", 1),
    ],
)
def test_cut_replays_are_undecided_without_a_proven_failure(
    run, saved, report, monkeypatch, cut, limit, code
):
    monkeypatch.setattr(planner, "regret", lambda *_, **__: replace(report, **cut))
    assert run("regret", saved(SPLIT), "--max-regret", limit).code == code
    assert run("regret", saved(SPLIT)).code == 0


def test_an_unproven_excess_only_warns(run, saved, report, monkeypatch):
    from planner.commands.regret import analysis as measure

    monkeypatch.setattr(measure, "measure_regret", lambda *_, **__: with_regret(report, (0, 1)))
    done = run("regret", saved(SPLIT), *BOTH, "--max-regret", "0")
    assert done.code == 0
    assert done.err.startswith("warning: worst-fit loses 0 to 1")


@pytest.mark.parametrize(
    ("admitted", "cost", "ending"),
    [
        ((1, 2), (0, 0), "1 to 2 fewer than the optimum."),
        ((0, 1), (0, 0), "at most 1 fewer than the optimum; no regret is proven, nor ruled out."),
        ((0, 0), (0, 1), "as many as any packing can; no regret is proven, nor ruled out."),
        ((0, 0), (1, 2), "on hosts that cost 1 to 2 less."),
        ((0, 0), (0, 0), "and has no regret."),
    ],
)
def test_the_finding_claims_only_what_is_proven(report, admitted, cost, ending):
    assert finding(with_regret(report, admitted, cost)).endswith(ending)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--max-regret nan", "--max-regret"),
        ("--max-regret -1", "--max-regret"),
        ("--max-regret 101%", "--max-regret"),
        ("--shuffles -1", "shuffles"),
        ("--policy frist-fit", "first-fit"),
        ("--csv a --html ./a", "two outputs"),
        ("--json --csv -", "two outputs"),
        ("--html cloud.json", "is an input"),
        ("--policy etc/nova.conf:host_subset_size=2 -o etc/nova.conf", "is an input"),
        ("--policy etc --csv etc/nova.conf", "is an input"),
    ],
)
def test_bad_options_are_refused_before_reading(run, saved, tmp_path, options, cause):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc" / "nova.conf").touch()
    done = run("regret", saved("not an instance"), *options.split())
    assert (done.code, done.out) == (2, "")
    assert cause in done.err


def test_csv_disarms_formulas_but_not_numbers():
    record = {"a": "=1+1", "b": " @SUM(A1)", "c": "\t=1", "d": "x;=1", "-e": -1}
    text = csv_text(Page("", Text(""), records=lambda: [record]))
    assert text == '"a","b","c","d","\'-e"\n"\'=1+1","\' @SUM(A1)","\\t=1","x;=1",-1\n'


def test_a_replay_is_summarised_and_verifies(run, saved):
    done = run("simulate", saved(SPLIT), "--policy", "worst-fit", "-o", "out.json")
    assert "worst-fit admits 2 of 3 requests" in done.out
    assert run("verify", "cloud.json", "out.json", "--policy", "worst-fit").code == 0


def test_solve_and_verify_obey_a_filter_only_with_its_policy(run, saved, tmp_path):
    (tmp_path / "nova.conf").write_text(
        "[filter_scheduler]\nenabled_filters = NumInstancesFilter\nmax_instances_per_host = 1\n"
    )
    run("solve", saved(SPLIT), "-o", "free.json")
    assert run("verify", "cloud.json", "free.json").code == 0
    assert run("verify", "cloud.json", "free.json", "--policy", "nova.conf").code == 1
    limited = json.loads(run("solve", "cloud.json", "--policy", "nova.conf", "--json").out)
    assert limited["objectives"]["admitted"] == {"value": 2, "bound": 2}
