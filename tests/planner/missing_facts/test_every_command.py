"""Each command, on a cloud that leaves out a restriction, some capacity, or neither."""

import json

import pytest

import planner

RESTRICTION = {"bears_on": ["scheduler", "best"]}
CAPACITY = {"bears_on": ["scheduler", "bound"], "needs": ["VCPU"]}
ELSEWHERE = {"bears_on": ["scheduler", "best", "bound"], "needs": ["cells"]}
CARD = {"name": "card", "model": "A100-40GB", "attach": "mdev", "partitions": {"7g.40gb": 1}}
# Each command's options, the key of its verdict, and that verdict when a fact is missing.
COMMANDS = {
    "solve": ((), "status", "unknown"),
    "simulate": ((), "admitted_range", {"low": 0, "high": None}),
    "regret": (("--policy", "nova"), "in_doubt", None),
    "capacity": (("--flavor", "half"), "status", "unknown"),
    "failures": ((), "policy_survives", None),
    "buy": ((), "in_doubt", None),
    "layouts": ((), "status", "unknown"),
    "tune": (("--trials", 1, "--orders", 5, "--workers", 1), "improved", None),
    "counterexample": ((), "status", "undecided"),
    "explain": (("--flavor", "half"), "fits", None),
}


def noted(scope, **changes):
    """Two hosts of 8 CPUs. One guest of 4 runs, so three more fit."""
    host = {"name": "h", "count": 2, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}, "gpus": [CARD]}
    return {
        "notes": ["something is missing"],
        "note_scopes": [{"note": "something is missing", "fact": "a fact"} | scope],
        "hosts": [host],
        "flavors": [{"name": "half", "vcpus": 4, "ram": 1024}],
        "servers": [{"name": "old", "flavor": "half", "host": "h-1"}],
        "requests": [{"name": "new", "flavor": "half", "count": 4}],
    } | changes


@pytest.mark.parametrize("command", COMMANDS)
def test_a_missing_fact_reaches_the_headline_the_json_and_the_exit_code(run, saved, command):
    options, key, verdict = COMMANDS[command]
    done = run(command, saved(noted(RESTRICTION)), *options, "--json", "--html", "page.html")
    answer = json.loads(done.out)
    assert done.code == 3
    assert answer["in_doubt"]
    [figures] = answer["flavors"] if command == "capacity" else [answer]
    assert key == "in_doubt" or figures[key] == verdict
    page = saved({}).with_name("page.html").read_text()
    assert "Unknown: this depends" in page
    assert "proven optimal" not in page


@pytest.mark.parametrize("command", COMMANDS)
def test_a_fact_that_concerns_other_guests_changes_nothing(run, saved, command):
    done = run(command, saved(noted(ELSEWHERE)), *COMMANDS[command][0], "--json")
    answer = json.loads(done.out)
    assert (done.code, answer["in_doubt"]) == (0, [])
    assert "something is missing" in answer["warnings"]
    assert "something is missing" not in done.err


@pytest.mark.parametrize(("scope", "ends"), [(RESTRICTION, (0, 3)), (CAPACITY, (3, 4))])
def test_a_restriction_keeps_the_bound_and_missing_capacity_keeps_the_packing(scope, ends):
    known = planner.solve(noted(scope)).admitted_range
    assert (known.low, known.high) == ends


def test_a_restriction_on_guests_that_fit_nowhere_leaves_the_proof():
    flavors = [*noted({})["flavors"], {"name": "huge", "vcpus": 99, "ram": 1}]
    requests = [{"name": "a", "flavor": "half"}, {"name": "b", "flavor": "huge"}]
    cloud = noted(RESTRICTION | {"flavors": ["huge"]}, flavors=flavors, requests=requests)
    assert planner.solve(cloud).status == "optimal"


@pytest.mark.parametrize(
    ("scope", "guests", "valid"),
    [(RESTRICTION, 2, None), (RESTRICTION, 3, False), (CAPACITY, 2, True), (CAPACITY, 3, None)],
)
def test_verify_keeps_the_verdict_that_the_fact_cannot_change(scope, guests, valid):
    placements = [{"request": f"new-{n + 1}", "host": "h-2"} for n in range(guests)]
    assert planner.verify(noted(scope), {"placements": placements}).valid is valid


@pytest.mark.parametrize(("scope", "survives"), [(RESTRICTION, False), (CAPACITY, None)])
def test_only_missing_capacity_can_save_a_full_cloud(scope, survives):
    servers = [{"name": f"on-{n}", "flavor": "half", "host": f"h-{n}", "count": 2} for n in (1, 2)]
    report = planner.failures(noted(scope, servers=servers))
    assert (report.survives, report.policy_survives) == (survives, survives)


def test_a_study_proves_no_difference(run, saved):
    saved(noted(RESTRICTION))
    scenario = {"name": "packed", "policy": "best-fit"}
    study = saved({"base": "cloud.json", "scenarios": [scenario]}, "study.json")
    done = run("whatif", study, "--workers", 1, "--json")
    assert done.code == 3, done.err
    found = json.loads(done.out)["runs"][1]["difference"]
    assert found["policy"]["admitted"]["verdict"] == "unclear"


def test_a_filters_spec_is_a_missing_fact_only_while_the_filters_are_a_guess(tmp_path):
    specs = {"aggregate_instance_extra_specs:tier": "gold"}
    cloud = noted({}, flavors=[{"name": "half", "vcpus": 4, "ram": 1024, "extra_specs": specs}])
    (conf := tmp_path / "nova.conf").write_text("[scheduler]\nmax_attempts = 3\n")
    assert planner.capacity(cloud).doubt
    assert not planner.capacity(cloud, policy=str(conf)).doubt


def test_a_misspelt_need_is_refused():
    with pytest.raises(planner.InputError, match=r"note_scopes\[0\].needs.*cells"):
        planner.load(noted({"needs": ["cels"]}))
