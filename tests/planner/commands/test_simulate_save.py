"""`simulate --at TIME --save FILE`."""

from dataclasses import replace
from pathlib import Path

import pytest

import planner
from tests.paths import TESTS


@pytest.fixture
def timed(small):
    times = {"a": (0, 10), "b": (5, None), "c": (10, 20)}
    requests = [
        {"name": n, "flavor": "half", "arrive": a, "depart": d} for n, (a, d) in times.items()
    ]
    return small | {"requests": [*requests, {"name": "giant", "flavor": "double"}]}


@pytest.mark.parametrize(
    ("at", "alive"), [(-1, ""), (9, "ab"), (10, "bc"), (None, "bc"), (20, "b")]
)
def test_the_guests_alive_are_servers(run, saved, timed, at, alive):
    moment = () if at is None else ("--at", at)
    assert run("simulate", saved(timed), "--save", "then.json", *moment).code == 0
    cloud = planner.load("then.json")
    assert ("".join(server.name for server in cloud.servers), cloud.requests) == (alive, ())


@pytest.mark.parametrize("options", [["--at", 1], ["--at", "nan", "--save", "then.json"]])
def test_a_bad_moment_is_refused(run, saved, timed, options):
    assert run("simulate", saved(timed), *options).code == 2
    assert not Path("then.json").exists()


def test_a_moment_that_the_replay_did_not_reach_is_refused(timed):
    whole = planner.simulate(timed)
    stopped = replace(whole, placements=whole.placements[:1], counts={"undecided": 2})
    assert len(planner.cloud_at(timed, stopped, 4).servers) == 1
    with pytest.raises(planner.InputError, match="stopped before time 5"):
        planner.cloud_at(timed, stopped, 5)


def test_doubt_about_the_replay_stays_with_its_servers(run, saved, timed):
    Path("nova.conf").write_text("[filter_scheduler]\nenabled_filters = SiteFilter\n")
    assert run("simulate", saved(timed), "--policy", "nova.conf", "--save", "then.json").code == 3
    assert "SiteFilter" in planner.load("then.json").not_modelled


def test_failed_builds_that_are_not_saved_put_later_replays_in_doubt():
    case = TESTS / "nova" / "cases" / "retries-1"
    result = planner.simulate(case / "instance.json", case / "nova.conf")
    then = planner.cloud_at(case / "instance.json", result)
    [lost] = [c for c in then.caveats if c.not_modelled == "the replay's failed builds"]
    assert [figure.value for figure in lost.bears_on] == ["scheduler"]
