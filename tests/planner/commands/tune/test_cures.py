"""The aggregate, the weigher and the choice among the cures. Expected figures are arithmetic."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

import planner
from instances.formats.result import Placement
from planner.commands.tune import risk, saving
from planner.commands.tune.fitting import fit_weighers
from planner.commands.tune.objections import Checked
from planner.commands.tune.space import space_of
from planner.commands.tune.summary import finding
from planner.workers.pool import WorkerPool
from solvers import Budget
from tests.planner.commands.tune.test_tune import MIXED, cloud

# The only trial is of the present settings, so no multipliers are found.
NO_MULTIPLIERS = {"trials": 1, "orders": 8, "workers": 1}


@pytest.fixture
def no_weigher(monkeypatch):
    monkeypatch.setattr("planner.commands.tune.searches.CureSearches.fits", False)


def test_the_simplest_of_equal_cures_is_advised_and_the_folder_is_written_anyway(run, saved):
    options = "--trials", 4, "--orders", 10, "--workers", 1, "--weigher", "w", "-o", "r.json"
    done = run("tune", saved(MIXED), *options)
    report = json.loads(Path("r.json").read_text())
    ranked = [(one["kind"], one["means"]["admitted"]) for one in report["candidates"]]
    assert ranked == [("multipliers", 19), ("aggregate", 19), ("weigher", 19)]
    assert sum(one["test"]["level"] for one in report["candidates"]) == pytest.approx(0.05)
    assert (report["advice"], report["optimum_risk"]["refusals"]) == (0, [])
    assert "w holds the fitted weigher, although the advice" in " ".join(done.out.split())
    assert planner.simulate(MIXED, "./w").objectives["admitted"].value == 19
    assert "instead.** Against the present settings" in Path("w/README.md").read_text()


def test_a_weigher_that_was_turned_down_to_0_is_fitted_with_a_say(tmp_path):
    (tmp_path / "nova.conf").write_text("[room_weigher]\nweight_multiplier = 0\n")
    planner.tune(MIXED, str(tmp_path / "nova.conf"), weigher=tmp_path / "w", **NO_MULTIPLIERS)
    assert planner.simulate(MIXED, str(tmp_path / "w")).objectives["admitted"].value == 19


def test_the_readme_of_a_weigher_that_gains_nothing_says_so(tmp_path):
    alone = MIXED | {"requests": MIXED["requests"][:1]}
    planner.tune(alone, weigher=tmp_path / "w", **NO_MULTIPLIERS)
    assert "does not advise it (gains nothing)" in (tmp_path / "w" / "README.md").read_text()


def test_the_printed_commands_and_lines_give_the_promised_gain(no_weigher, tmp_path):
    # h-1 runs a small server, so the whole-host guests need all of the other eleven.
    requests = [{"flavor": "small", "count": 7}, {"flavor": "whole", "count": 11}]
    document = cloud(requests, 12) | {"servers": [{"name": "s", "flavor": "small", "host": "h-1"}]}
    report = planner.tune(document, **NO_MULTIPLIERS)
    look, create, *adding = (shlex.split(c.text) for c in report.candidates[0].cure.commands)
    assert (look[2], create[2:4]) == ("list", ["create", "--property"])
    assert {tuple(words[2:5]) for words in adding} == {("add", "host", create[5])}
    hosts = [words[5] for words in adding]
    assert set(hosts) == {f"h-{n}" for n in range(2, 13)}
    aggregate = {"name": create[5], "hosts": hosts, "metadata": dict([create[4].split("=")])}
    (conf := tmp_path / "nova.conf").write_text("\n".join(report.lines))
    followed = planner.simulate(document | {"aggregates": [aggregate]}, conf)
    assert followed.objectives["admitted"].value == report.after.means["admitted"] == 18


def test_hosts_with_other_servers_are_reserved_last_and_named(no_weigher):
    # Each host runs small servers, and so holds one half-host guest at most. h-1 runs the most.
    servers = [{"name": f"s{n}", "flavor": "small", "host": f"h-{n}"} for n in range(1, 9)]
    servers += [{"name": "more", "flavor": "small", "host": "h-1"}]
    document = cloud([{"flavor": "small", "count": 6}, {"flavor": "half", "count": 7}], 8)
    document["flavors"][1] |= {"vcpus": 7, "ram": 7168}
    report = planner.tune(document | {"servers": servers}, **NO_MULTIPLIERS)
    assert report.candidates[0].cure.other_servers == {f"h-{n}": 1 for n in range(2, 9)}


def test_the_conf_never_loads_a_weigher_that_is_not_installed(run, saved, monkeypatch):
    monkeypatch.setattr("planner.commands.tune.searches.CureSearches._aggregate", lambda *_: [])
    done = run("tune", saved(MIXED), "--trials", 1, "--orders", 8, "--workers", 1, "--conf", "c")
    assert "The fitted weigher removes 100%" in done.out
    assert "--weigher DIR" in done.out and "need no weigher" in done.err
    assert "RoomWeigher" not in Path("c").read_text()


def test_a_cure_whose_risks_are_unknown_is_not_advised(no_weigher, monkeypatch):
    monkeypatch.setattr(risk.RiskFinder, "_fatal", lambda _, sides: [None] * len(sides))
    report = planner.tune(MIXED, **NO_MULTIPLIERS)
    assert [one.objection for one in report.candidates] == ["unchecked"]
    assert not (report.improved or report.complete)


def test_fatal_losses_are_compared_on_the_guests_that_both_sides_admit():
    # Two halves and a whole on three hosts. Apart, the halves leave the whole no host to move to.
    three = planner.load(cloud([{"flavor": f} for f in ("half", "half", "whole", "whole")], 3))
    cure = (space := space_of(three, planner.find_policy("nova"), False)).cure(space.present)
    apart, packed = (
        risk.ComparedSide(cure, [[Placement(f"r{n}", f"h-{host}") for n, host in enumerate(hosts)]])
        for hosts in ((1, 2, 3), (1, 1, 2, 3))
    )
    finder = risk.RiskFinder(three, WorkerPool(), Budget())
    fatal = [found.losses_not_survived for found in finder.risks([apart, packed])]
    assert fatal == [("h-3",), ("h-1", "h-2", "h-3")]
    assert finder.with_same_guests(apart, packed) == (1, 0)


def test_more_fatal_losses_for_the_same_guests_bar_a_cure(no_weigher, monkeypatch):
    monkeypatch.setattr(risk.RiskFinder, "with_same_guests", lambda *_: risk.FatalLosses(1, 2))
    report = planner.tune(MIXED, **NO_MULTIPLIERS)
    assert (report.improved, report.candidates[0].objection) == (False, "fatal_losses")


def test_advice_that_rests_on_local_disks_says_so(monkeypatch):
    def shortlist(tuner, space, *_):
        return [{**space.present, "disk_weight_multiplier": -10.0}]

    monkeypatch.setattr("planner.commands.tune.searches.shortlist", shortlist)
    document = json.loads(json.dumps(MIXED))
    document["hosts"][0]["inventories"]["DISK_GB"] = 80
    for flavor in document["flavors"]:
        flavor["disk"] = 10 * flavor["vcpus"]
    assert "nothing on Ceph" in finding(planner.tune(document, max_changes=1, orders=8, workers=1))


def test_the_folder_holds_the_weigher_that_is_advised(monkeypatch, tmp_path):
    def with_an_equal_proposal(*arguments):
        [stock], caveats = fit_weighers(*arguments)
        return [stock, replace(stock, is_proposal=True)], caveats

    def barring_the_stock_one(*arguments):
        found = candidate(*arguments)
        return found if found.cure.is_proposal else replace(found, objection="fatal_losses")

    candidate = Checked.candidate
    monkeypatch.setattr("planner.commands.tune.searches.CureSearches._aggregate", lambda *_: [])
    monkeypatch.setattr("planner.commands.tune.searches.fit_weighers", with_an_equal_proposal)
    monkeypatch.setattr(Checked, "candidate", barring_the_stock_one)
    planner.tune(MIXED, weigher=tmp_path / "w", **NO_MULTIPLIERS)
    own, stock = ((tmp_path / name / "README.md").read_text() for name in ("w", "w/stock"))
    assert "`planner tune` advises it." in own and "The folder `stock`" in own
    assert "does not advise it (makes more host losses fatal)" in stock


def test_a_folder_replaces_only_an_untouched_earlier_one(tmp_path):
    folder = tmp_path / "w"
    saving.write_folder(folder, {"nova.conf": "1", "old/a.py": ""})
    saving.write_folder(folder, {"nova.conf": "2"})
    assert [p.name for p in (*tmp_path.iterdir(), *folder.glob("[!.]*"))] == ["w", "nova.conf"]
    for name in "notes", "nova.conf":
        (folder / name).write_text("mine")
        with pytest.raises(planner.InputError, match=f"it holds {name}"):
            saving.write_folder(folder, {"nova.conf": "3"})
        assert (folder / name).read_text() == "mine"
        (folder / name).unlink()


def test_a_folder_that_pip_installed_from_is_replaced(tmp_path):
    saving.write_folder(tmp_path / "w", {"nova.conf": "1"})
    for name in "build/lib/room_weigher/score.py", "stock/nova_room_weigher.egg-info/PKG-INFO":
        (tmp_path / "w" / name).parent.mkdir(parents=True)
        (tmp_path / "w" / name).touch()
    saving.write_folder(tmp_path / "w", {"nova.conf": "2"})
    assert (tmp_path / "w" / "nova.conf").read_text() == "2"


def test_a_failed_write_leaves_the_earlier_folder(tmp_path):
    saving.write_folder(tmp_path / "w", {"nova.conf": "1"})
    with pytest.raises(planner.InputError, match="cannot write"):
        saving.write_folder(tmp_path / "w", {"nova.conf": "2", "nova.conf/inside": ""})
    assert [p.name for p in tmp_path.iterdir()] == ["w"]
    assert (tmp_path / "w" / "nova.conf").read_text() == "1"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--weigher", "cloud.json"], "not a folder"),
        (["--weigher", "."], "runs in this folder"),
        (["--weigher", "w", "--conf", "w/nova.conf"], "must be outside the folder"),
        (["--weigher", "absent/w"], "cannot write"),
        (["--weigher", "w", "--policy", "./w"], "holds the present settings"),
    ],
)
def test_a_bad_folder_is_refused(run, saved, options, cause):
    saving.write_folder("w", {"nova.conf": "[filter_scheduler]\n"})
    done = run("tune", saved(MIXED), *options)
    assert (done.code, cause in done.err) == (2, True)


def test_a_weigher_that_could_not_be_judged_in_time_is_not_fitted(monkeypatch):
    # At 2 seconds a replay, seven orders with the weighers would take most of the 120 seconds.
    monkeypatch.setattr("planner.commands.tune.replays.Replayer.seconds_for", lambda _, n: 2 * n)
    report = planner.tune(MIXED, **NO_MULTIPLIERS)
    assert report.best_weigher is None
    assert any("--weigher DIR allows more" in warning for warning in report.warnings)
