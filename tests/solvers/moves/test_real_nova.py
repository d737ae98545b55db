"""The real Nova carried out the plan of `real_nova.py`. `make moves-parity` records it afresh."""

import planner
from tests.solvers.moves import real_nova

RECORDED = real_nova.recorded("real_nova.json")


def test_nova_made_each_move_of_the_plan_and_then_booted_the_flavor(tmp_path):
    report = real_nova.plan(tmp_path)
    assert (report.status, len(report.moves)) == ("optimal", 3)
    made = [(move["server"], move["ended"]["host"]) for move in RECORDED["moves"]]
    assert made == [(move.server, move.target) for move in report.moves]
    assert "host" not in RECORDED["boot_before"]
    assert RECORDED["boot_after"]["host"] == report.plan.placements[0].host


def test_the_verifier_agrees_with_nova(tmp_path):
    def broken(moves):
        plan, conf = {"moves": moves}, real_nova.policy(tmp_path)
        return [v.rule for v in planner.verify(real_nova.instance(), plan, policy=conf).violations]

    assert not broken([move | {"cells": move["ended"]["cells"]} for move in RECORDED["moves"]])
    for refused in (RECORDED["too_early"], RECORDED["beside_its_peer"]):
        assert refused["ended"]["host"] == refused["from"]
        assert all(broken([refused | {"cells": [cell]}]) for cell in (0, 1))
    assert broken([RECORDED["beside_its_peer"] | {"cells": [1]}]) == ["anti-affinity"]
