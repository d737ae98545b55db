"""`tune --max-changes`, on clouds whose risks can be worked out by hand."""

import json
from pathlib import Path

import pytest

import planner
from tests.planner.commands.tune.test_tune import MIXED, cloud


def test_a_change_that_packs_shows_what_it_gains_and_what_it_risks(run, saved):
    # Each day four half-host guests come, then two whole-host ones, and then all leave. Spread
    # over four hosts, the halves shut the wholes out, and any host can be lost. Packed, all six
    # fit, every host is full, and none can be lost.
    day = ["half"] * 4 + ["whole"] * 2
    requests = [
        {"flavor": flavor, "arrive": 10 * n + hour, "depart": 10 * n + 9}
        for n in range(12)
        for hour, flavor in enumerate(day)
    ]
    options = "--max-changes", 1, "--orders", 6, "--workers", 1, "-o", "report.json"
    done = run("tune", saved(cloud(requests)), *options)
    report = json.loads(Path("report.json").read_text())
    present, best = report["present_risk"], report["candidates"][0]
    assert (report["split"], report["improved"]) == ("time", True)
    assert best["changes"] == report["changes"]
    assert all(len(candidate["changes"]) == 1 for candidate in report["candidates"])
    assert (present["refusals"], best["refusals"]) == ([{"flavor": "whole", "refused": 12}], [])
    assert [side["fleet_needed"]["hosts"] for side in (present, best)] == [6, 4]
    assert [side["hottest_host"]["load"] for side in (present, best)] == [0.5, 1]
    assert present["losses_not_survived"] == []
    assert best["losses_no_longer_survived"] == ["h-1", "h-2", "h-3", "h-4"]
    assert "no longer survives the loss of h-1" in done.out


def test_two_changes_are_found_where_no_single_one_gains():
    # No multiplier goes beyond 10, so none alone can outweigh the other one that spreads by 11.
    policy = "nova:ram_weight_multiplier=11,cpu_weight_multiplier=11"
    one, three = (
        planner.tune(MIXED, policy, max_changes=most, orders=8, workers=1) for most in (1, 3)
    )
    assert (one.improved, one.candidates) == (False, ())
    assert (three.improved, len(three.changes), three.after.means["admitted"]) == (True, 2, 19)


def test_no_file_is_written_if_no_change_was_tried(run, saved):
    done = run("tune", saved(MIXED), "--trials", 1, "--orders", 5, "--workers", 1, "--conf", "c")
    assert "No other settings were tried" in done.out
    assert "c is not written" in done.err
    assert not Path("c").exists()


def test_the_number_of_changes_starts_at_one():
    with pytest.raises(planner.InputError, match="most changes"):
        planner.tune(MIXED, max_changes=0)
