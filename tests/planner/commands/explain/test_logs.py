"""On logs that the real Nova and Placement wrote."""

import json

import pytest

import planner
from tests.paths import TESTS

LOGS = TESTS / "openstack" / "recordings" / "logs"
STAGES = {
    "filter": "NUMATopologyFilter",
    "placement": "placement",
    "retries": "retries",
    "lands": "selected",
}


def read(case, name):
    return json.loads((LOGS / case / name).read_text())


def logs(case, level="debug"):
    return sorted((LOGS / case).glob(f"*-{level}.log"))


@pytest.mark.parametrize("level", ["debug", "info"])
@pytest.mark.parametrize("case", ["filter", "placement", "retries"])
def test_a_log_alone_names_the_stage(case, level):
    report = planner.explain(log=logs(case, level))
    assert (report.stage, report.fits) == (STAGES[case], None)
    assert report.commands and not any(command.dangerous for command in report.commands)


@pytest.mark.parametrize("case", STAGES)
def test_a_log_agrees_with_its_own_snapshot(case):
    truth, folder = read(case, "truth.json"), LOGS / case
    report = planner.explain(
        folder / "instance.json", policy=folder / "nova.conf", log=logs(case), request="new"
    )
    assert (report.stage, report.flavor) == (truth["stage"], truth["flavor"])
    assert report.log[-1].compared and not report.log[-1].disagreements


def test_failed_builds_are_traced_to_their_shortage():
    folder = LOGS / "retries"
    report = planner.explain(folder / "instance.json", policy=folder / "nova.conf", request="new")
    assert "dedicated CPUs" in report.main_cause
    assert [attempt.host for attempt in report.attempts] == read("retries", "truth.json")[
        "attempts"
    ]


def test_a_cloud_that_changed_since_disagrees():
    document = read("filter", "instance.json")
    for cell in document["hosts"][0]["cells"]:
        cell["dedicated_cpus"] = 8
    report = planner.explain(document, policy=LOGS / "filter" / "nova.conf", log=logs("filter"))
    assert report.flavor == read("filter", "truth.json")["flavor"]
    assert report.fits and "disagree" in report.summary
    assert "fails at NUMATopologyFilter in the log" in report.log[-1].disagreements[0]


def test_a_request_id_picks_one_of_several():
    everything = [path for case in STAGES for path in logs(case)]
    assert planner.explain(log=everything).stage == "retries"
    wanted = read("filter", "truth.json")["request_id"]
    [entry] = planner.explain(log=everything, request_id=wanted).log
    assert (entry.request_id, entry.stage) == (wanted, "NUMATopologyFilter")
