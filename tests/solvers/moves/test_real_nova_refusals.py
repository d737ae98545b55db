"""The rule allows just the moves that the real Nova made. `make moves-parity` asks it afresh."""

import pytest

import planner
from instances.mobility.rule import Mobility
from planner.policies.lookup import policy_for
from tests.solvers.moves import real_nova_refusals as trials
from tests.solvers.moves.real_nova import recorded

RECORDED = recorded("real_nova_refusals.json")


@pytest.mark.parametrize(("release", "conf"), trials.RUNS)
def test_the_rule_agrees_with_nova(release, conf, tmp_path):
    (file := tmp_path / "nova.conf").write_text(trials.CONFS[conf])
    config = policy_for(None, file, release).nova_config
    by_rule, by_nova = {}, {}
    for flavor, status, target in trials.cases(release, conf):
        server = trials.server(flavor) | {"status": status}
        cloud = planner.load(trials.instance(release) | {"servers": [server]})
        route = Mobility(cloud, config).route(cloud.servers[0], target)
        case = f"{release} {conf} {flavor} {status} {target}"
        by_rule[case] = {operation: route.allows(operation) for operation in trials.OPERATIONS}
        by_nova[case] = moved = {key: said == "moved" for key, said in RECORDED[case].items()}
        if status == "SHUTOFF":  # Nova moves it only cold, which costs it no downtime.
            assert not moved["live"]
            moved["live"] = moved["cold"]
    assert by_rule == by_nova
