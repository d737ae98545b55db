import json

import pytest

from tests.solvers.moves.test_making_room import cloud_of

CLOUD = cloud_of([[6], [3, 3], [7]], aggregates=[{"name": "old", "hosts": ["a"]}])


def test_a_plan_is_saved_verified_and_applied(run, saved, tmp_path):
    done = run("moves", saved(CLOUD), "--empty", "old", "-o", "plan.json", "--save", "after.json")
    assert (done.code, "It takes 2 moves. No plan does better." in done.out) == (0, True)
    plan = json.loads((tmp_path / "plan.json").read_text())
    assert (plan["emptied"], plan["objectives"]["moves"]) == (["a"], {"value": 2, "bound": 2})
    assert run("verify", "cloud.json", "plan.json").code == 0
    after = json.loads((tmp_path / "after.json").read_text())
    assert sorted(server["host"] for server in after["servers"]) == ["b", "b", "c", "c"]

    for wrong, rule in [
        (plan | {"moves": plan["moves"][::-1]}, "capacity"),
        (plan | {"objectives": {"moves": {"value": 1}}}, "objective"),
    ]:
        done = run("verify", "cloud.json", saved(wrong, "wrong.json"))
        assert (done.code, f"({rule})" in done.out) == (1, True)


def test_no_plan_exits_1(run, saved):
    done = run("moves", saved(CLOUD), "--fit", "f10", "--count", 2, "--json")
    assert (done.code, json.loads(done.out)["status"]) == (1, "impossible")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "ask one question"),
        ("--fit f1 --empty a", "ask one question"),
        ("--empty olt", "did you mean 'old'"),
        ("--fit f1 --keep zz", "no server, project, host or pool"),
        ("--fit f1 --max-fill 90", "at most 1"),
    ],
)
def test_a_bad_question_is_named(arguments, cause, run, saved):
    done = run("moves", saved(CLOUD), *arguments.split())
    assert (done.code, cause in done.err) == (2, True)


def test_waves_are_shown_and_verified(run, saved, tmp_path):
    done = run("moves", saved(cloud_of([[9, 1], [9], [9]])), "--waves", 1, "-o", "plan.json")
    assert (done.code, "3 waves and 1 move, and stops 3 guests" in done.out) == (0, True)
    assert run("verify", "cloud.json", "plan.json").code == 0
    plan = json.loads((tmp_path / "plan.json").read_text())
    plan["waves"][0]["stopped"] = []
    done = run("verify", "cloud.json", saved(plan, "wrong.json"))
    assert (done.code, "(drained)" in done.out) == (1, True)


def test_each_guest_to_stop_has_its_reason(run, saved):
    cloud = cloud_of([[6], [7]])  # Neither guest fits beside the other.
    kept, crowded = (server["name"] for server in cloud["servers"])
    done = run("moves", saved(cloud), "--waves", 1, "--keep", kept)
    table = " ".join(done.out.partition("Guests to stop")[2].split())
    assert f"{kept} it is kept" in table
    assert f"{crowded} no host outside the wave was found to take it" in table
