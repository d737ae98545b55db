import pytest

import planner
from instances.formats.doubt import Range
from instances.formats.result import Interval
from tests.planner.commands.explain.clouds import ONE_GUEST_ON_EACH_HOST as SPREAD


def test_four_guests_on_four_hosts_fit_on_one_and_strand_no_gpu():
    """The spare takes a second host. Three whole hosts are free once all four share one."""
    report = planner.regret(SPREAD, "nova", workers=1)
    today = report.to_dict()["today"]
    assert (today["hosts"], today["host_cost"]) == (4, 4000)
    tight = {"hosts": 1, "host_cost": {"value": 1000, "bound": 1000}, "moves": 3}
    assert today["least_without_spare"] == tight
    assert today["least"]["host_cost"]["bound"] == 2000
    assert today["regret"]["high"] == 2000 >= today["regret"]["low"] > 0
    room = {entry.flavor: (entry.now, entry.repacked) for entry in report.today.headroom}
    assert room["big"] == (Range(0, 0), Range(3, 3))
    assert room["s"] == (Range(60, 60), Range(60, 60))
    assert [(s.kind, s.free, s.stranded) for s in report.policies[0].stranded] == [("GPUs", 4, 0)]
    text = " ".join(planner.render(report, "text").split())
    assert "the servers fit on 1" in text and "0 of 0" not in text and "no regret" not in text


def test_full_hosts_have_no_regret_and_requests_are_left_out():
    servers = [server | {"flavor": "big"} for server in SPREAD["servers"][:3]]
    document = SPREAD | {"servers": servers, "requests": [{"name": "new", "flavor": "big"}]}
    report = planner.regret(document, "nova", workers=1)
    assert (report.today.hosts, report.today.regret) == (4, Interval(0, 0))  # One is the spare.
    assert "admits 1 of 1 request" in planner.render(report, "text")


def test_without_time_nothing_is_proven(monkeypatch):
    monkeypatch.setattr("planner.commands.regret.today.has_time", lambda *_: False)
    assert planner.regret(SPREAD, "nova").today.regret == Interval(0, 4000)


@pytest.mark.parametrize("requests", [[], [{"name": "new", "flavor": "s"}]])
def test_there_is_no_grade_without_servers(requests):
    report = planner.regret(SPREAD | {"servers": [], "requests": requests}, "nova")
    assert report.to_dict()["today"] is None
    assert "0 of 0" not in planner.render(report, "text")
