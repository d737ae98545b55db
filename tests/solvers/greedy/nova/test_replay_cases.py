"""The replay against what the real Nova did."""

import json
import shutil

import pytest

from instances.formats.result import Placement
from instances.nova.reader import read_nova_conf
from instances.resolve import read_cloud
from solvers.greedy.nova.policy import NovaPolicy
from tests.nova.compare import differences
from tests.paths import TESTS

CASES = sorted((TESTS / "nova" / "cases").iterdir())
CARACAL = TESTS / "nova" / "caracal"
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@every_case
def test_every_step_agrees_with_nova(case):
    assert differences(case) == []


@pytest.mark.parametrize("case", sorted(CARACAL.iterdir()), ids=lambda case: case.name)
def test_every_step_agrees_with_caracal_in_its_release(case):
    assert differences(case, "2024.1") == []


def test_caracal_differs_from_the_newest_release():
    assert differences(CARACAL / "numa-1")


def test_the_comparison_sees_another_host_and_a_last_bit(tmp_path):
    case = shutil.copytree(CASES[0], tmp_path / "case")
    expected = json.loads((case / "expected.json").read_text())
    weights = next(step["weights"] for step in expected["steps"] if len(step["weights"]) > 1)
    weights[next(iter(weights))] *= 1 + 2**-52
    expected["placements"][-1]["host"] = "elsewhere"
    (case / "expected.json").write_text(json.dumps(expected))
    first, second = differences(case)
    assert "weights is" in first
    assert "elsewhere" in second


@every_case
def test_a_hosts_first_blocker_is_at_the_stage_that_drops_it(case):
    cloud = read_cloud(case / "instance.json")
    scheduler = NovaPolicy("case", read_nova_conf(case / "nova.conf")).start(cloud)
    alive = set()
    for arrives, request in cloud.timeline():
        if not arrives:
            if request in alive:
                scheduler.release(request)
            continue
        decision = scheduler.explain(request)
        if isinstance(scheduler.place(request), Placement):
            alive.add(request)
        for host in cloud.hosts if decision.funnel else ():
            dropped = [stage for stage, left in decision.funnel.items() if host.name not in left]
            stages = [b.stage for b in decision.blockers(host.name) if b.stage != "claim"]
            assert stages[:1] == dropped[:1]
