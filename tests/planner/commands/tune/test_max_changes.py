"""`tune --max-changes`, on clouds whose risks can be worked out by hand."""

import json
from pathlib import Path

import pytest

import planner
from tests.planner.commands.tune.test_tune import MIXED, cloud


def days(count, hosts=4):
    """Each day four half-host guests come, then two whole-host ones, and then all leave.

    Spread over four hosts, the halves shut the wholes out, and any host can be lost. Packed, all
    six fit, every host is full, and none can be lost. A fifth host is a spare only if the halves
    are packed.
    """
    day = ["half"] * 4 + ["whole"] * 2
    requests = (
        {"flavor": flavor, "arrive": 10 * n + hour, "depart": 10 * n + 9}
        for n in range(count)
        for hour, flavor in enumerate(day)
    )
    return cloud(requests, hosts)


def test_a_change_that_makes_losses_fatal_is_listed_but_not_advised(run, saved):
    options = "--max-changes", 1, "--orders", 6, "--workers", 1, "-o", "report.json"
    done = run("tune", saved(days(12)), *options)
    report = json.loads(Path("report.json").read_text())
    present, best = report["present_risk"], report["candidates"][0]
    assert (report["split"], report["improved"]) == ("time", False)
    assert (best["objection"], best["test"]["better"]) == ("fatal_losses", 6)
    assert best["changes"] == report["changes"]
    assert all(len(candidate["changes"]) == 1 for candidate in report["candidates"])
    assert (present["refusals"], best["refusals"]) == ([{"flavor": "whole", "refused": 12}], [])
    assert [side["hottest_host"]["load"] for side in (present, best)] == [0.5, 1]
    assert present["losses_not_survived"] == []
    assert best["losses_no_longer_survived"] == ["h-1", "h-2", "h-3", "h-4"]
    assert "no longer survives the loss of h-1" in done.out
    assert "has less regret, but makes more host losses fatal" in " ".join(done.out.split())


@pytest.mark.parametrize(("periods", "advised"), [(6, False), (7, True)])
def test_a_runner_up_in_training_is_advised_only_on_strong_evidence(monkeypatch, periods, advised):
    # It gains in every period, so p is 1/64 or 1/128. A runner-up has 1% of the 5%.
    def shortlist(tuner, space, *_):
        return [{**space.present, "ram_weight_multiplier": value} for value in (2.0, -2.0)]

    monkeypatch.setattr("planner.commands.tune.searches.shortlist", shortlist)
    monkeypatch.setattr("planner.commands.tune.searches.CureSearches.reserves", False)
    report = planner.tune(days(2 * periods, hosts=5), max_changes=1, orders=periods, workers=1)
    first, second = report.candidates
    assert report.improved == advised
    assert (
        report.changes
        == first.cure.changes
        == {"ram_weight_multiplier": {"before": 1, "after": -2}}
    )
    assert (first.test.p_value, first.test.level) == (2**-periods, pytest.approx(0.01))
    assert (second.test.better, second.test.level) == (0, pytest.approx(0.04))


def test_two_changes_are_found_where_no_single_one_gains():
    # No multiplier goes beyond 10, so none alone can outweigh the other one that spreads by 11.
    policy = "nova:ram_weight_multiplier=11,cpu_weight_multiplier=11"
    one, three = (
        planner.tune(MIXED, policy, max_changes=most, orders=8, workers=1) for most in (1, 3)
    )
    assert [candidate.cure.kind for candidate in one.candidates] == ["aggregate"]
    assert (three.improved, len(three.changes), three.after.means["admitted"]) == (True, 2, 19)


def test_no_file_is_written_if_no_change_was_tried(run, saved):
    roomy = saved(cloud([{"flavor": "half", "count": 4}]))
    done = run("tune", roomy, "--trials", 1, "--orders", 5, "--workers", 1, "--conf", "c")
    assert "No other settings were tried" in done.out
    assert "c is not written" in done.err
    assert not Path("c").exists()


def test_the_number_of_changes_starts_at_one():
    with pytest.raises(planner.InputError, match="most changes"):
        planner.tune(MIXED, max_changes=0)
