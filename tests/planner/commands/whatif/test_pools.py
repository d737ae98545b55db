"""Studies of aggregates, and studies without requests. Expected figures are arithmetic.

Five hosts have 8 vCPUs. The pool `a` has h-1 to h-3, with two guests of 2 on h-1 and one on h-2:
room for 9. The pool `b` has h-4 and h-5, with one guest of 4 on h-4: room for 3.
"""

import csv
import json
from dataclasses import replace

import pytest

import planner
from instances.resolve import resolve
from planner.commands.whatif.job import measure
from planner.commands.whatif.plan import plan_study
from planner.commands.whatif.view import page

FILTERS = "ComputeFilter,AggregateInstanceExtraSpecsFilter"
POOL = "aggregate_instance_extra_specs:pool"
CLOUD = {
    "hosts": [{"name": "h", "count": 5, "inventories": {"VCPU": 8, "MEMORY_MB": 65536}}],
    "aggregates": [
        {"name": "a", "hosts": ["h-1", "h-2", "h-3"], "metadata": {"pool": "a"}},
        {"name": "b", "hosts": ["h-4", "h-5"], "metadata": {"pool": "b"}},
        {"name": "east", "hosts": ["h-1", "h-2", "h-3"], "metadata": {"availability_zone": "e"}},
        {"name": "west", "hosts": ["h-4", "h-5"], "metadata": {"availability_zone": "w"}},
    ],
    "flavors": [
        {"name": "two", "vcpus": 2, "ram": 1024, "extra_specs": {POOL: "a"}},
        {"name": "four", "vcpus": 4, "ram": 1024, "extra_specs": {POOL: "b"}},
    ],
    "servers": [
        {"name": "x", "flavor": "two", "host": "h-1", "count": 2},
        {"name": "y", "flavor": "two", "host": "h-2", "availability_zone": "e"},
        {"name": "z", "flavor": "four", "host": "h-4"},
    ],
}


def move(source, to, **more):
    return {"move_hosts": {"from": source, "to": to, **more}}


@pytest.fixture
def plan(tmp_path):
    def planned(*changes, filters=FILTERS, base=CLOUD, **settings):
        (tmp_path / "base.json").write_text(json.dumps(base))
        (tmp_path / "nova.conf").write_text(f"[filter_scheduler]\nenabled_filters={filters}\n")
        scenarios = [{"name": f"s{n}", **change} for n, change in enumerate(changes)]
        study = {"base": "base.json", "policy": "nova.conf", "scenarios": scenarios, **settings}
        (tmp_path / "study.json").write_text(json.dumps(study))
        return plan_study(tmp_path / "study.json")

    return planned


def finished(plan):
    return plan.report(replace(p.run, result=measure(p.job)) for p in plan.runs)


SPLIT = {
    "add_aggregates": {"name": "c", "metadata": {"pool": "a,b"}},
    **move("a", "c", hosts="h-3"),
}


@pytest.mark.parametrize(
    ("change", "room", "fatal", "verdict"),
    [
        ({}, (9, 3), [], "same"),
        (move("a", "b", count=1), (5, 5), [], "mixed"),
        (move("b", "a", hosts="h-5"), (13, 1), ["h-4"], "harmful"),
        (SPLIT, (9, 5), [], "better"),
        ({"move_hosts": {"hosts": "east", "to": "b"}}, (9, 7), [], "better"),
        ({"move_hosts": {"hosts": "h-3", "from": "a"}}, (5, 3), [], "worse"),
        ({"aggregates": {"b": {"metadata": {"pool": None}}}}, (9, 0), ["h-4"], "harmful"),
        ({"remove_hosts": "h-1"}, (5, 3), [], "worse"),
        ({"remove_hosts": "b"}, (9, 0), [], "harmful"),
        ({"demand": {"two": 2}}, (6, 3), [], "worse"),
    ],
)
def test_room_and_losses_after_each_change(plan, change, room, fatal, verdict):
    found = json.loads(json.dumps(finished(plan(change)).to_dict()))
    run = found["runs"][1]
    for key in "policy_fits", "fits", "bound":
        assert tuple(run["headroom"][flavor][key] for flavor in ("two", "four")) == room
    assert [list(run["losses"][side]["fatal"]) for side in ("policy", "optimum")] == [fatal] * 2
    assert run["difference"]["policy"]["headroom:two"]["low"] == room[0] - 9
    assert [entry["verdict"] for entry in found["ranking"]] == [verdict]


def test_the_headline_ranks_by_room_and_never_praises_harm(plan):
    # The first gains most of the flavor that the study asks about, but leaves z no second host.
    more = {"inventories": {"resource": "VCPU", "total": 10, "hosts": "h-3"}}
    report = finished(plan(move("b", "a", hosts="h-5"), more, headroom="two"))
    assert page(report).finding.text == (
        "s1 does best: room for two +11% (9 → 10); no loss of a host becomes fatal. "
        "s0 does harm: it becomes fatal to lose h-4."
    )
    rows = list(csv.DictReader(planner.render(report, "csv").splitlines()))
    assert [row["policy_fatal_losses_low"] for row in rows] == ["0", "1", "0"]


def test_a_flavor_that_the_study_does_not_list_may_not_become_unbootable(plan):
    change = {"add_hosts": {"like": "h-3"}, "flavors": {"four": {"vcpus": 16}}}
    finding = page(finished(plan(change, headroom="two"))).finding.text
    assert finding.startswith("s0 does harm: new guests of four can no longer boot")


def test_a_fall_in_room_leads_where_nothing_is_admitted(plan):
    finding = page(finished(plan({"remove_hosts": "h-3"}))).finding.text
    assert finding.startswith("s0 is worse: room for two -44% (9 → 5)")


def test_room_in_doubt_earns_no_praise(plan):
    base = CLOUD | {"notes": ["n"], "note_scopes": [{"note": "n", "bears_on": ["scheduler"]}]}
    base["note_scopes"][0]["bears_on"].append("best")
    [found] = finished(plan(SPLIT, base=base)).ranking
    assert (found.verdict, found.changes) == ("unclear", ())


def test_untried_losses_earn_no_praise(plan):
    report = finished(plan(SPLIT))
    report.runs[1].result["losses"]["policy"]["open"].append("h-1")
    assert report.ranking[0].verdict == "unclear"


def test_a_sweep_moves_the_emptiest_hosts_and_names_the_servers_left_out_of_place(plan):
    runs = plan({"sweep": {"n": [0, 1, 2, 3]}, **move("a", "b", count="$n")}).runs[1:]
    assert [len(resolve(p.job.instance).aggregate_members["b"]) for p in runs] == [2, 3, 4, 5]
    assert [list(p.run.misplaced) for p in runs] == [[], [], ["y"], ["x-1", "x-2", "y"]]
    assert any("present host: x-1, x-2, y." in note for note in runs[3].run.notes)


def test_a_gain_that_leaves_servers_out_of_place_is_no_plain_gain(plan):
    # The pool b gains what h-2 has free, and a new host gives back more than a lost.
    change = {"add_hosts": {"like": "h-3"}, **move("a", "b", hosts="h-2")}
    report = finished(plan(change))
    assert [change.ends for change in report.ranking[0].changes] == [(3, 4), (9, 10)]
    assert report.ranking[0].verdict == "mixed"
    assert "1 server would have to move" in page(report).finding.text


def test_a_limit_on_servers_that_the_hosts_already_pass_is_named(plan):
    change = {"aggregates": {"a": {"metadata": {"max_instances_per_host": 1}}}}
    note = plan(change, filters="AggregateNumInstancesFilter").runs[1].run.notes[0]
    assert "exceed max_instances_per_host: h-1 (2" in note


def test_servers_of_a_changed_flavor_stay_in_the_aggregate_kept_for_it(plan):
    change = {
        "aggregates": {"b": {"metadata": {"instance_type": "four"}}},
        "flavors": {"four": {"ram": 2048}},
    }
    assert not plan(change, filters="AggregateTypeAffinityFilter").runs[1].run.misplaced


@pytest.mark.parametrize(
    ("key", "filters", "why"),
    [
        ("pool", FILTERS, None),
        ("pool", "ComputeFilter", "does not enable AggregateInstanceExtraSpecsFilter"),
        ("colour", FILTERS, "no flavor's extra specs ask for it"),
        ("instance_type", FILTERS, "does not enable AggregateTypeAffinityFilter"),
        ("instance_type", "AggregateTypeAffinityFilter", None),
        ("trait:CUSTOM_X", FILTERS, "enable_isolated_aggregate_filtering"),
        ("ram_weight_multiplier", FILTERS, None),
    ],
)
def test_metadata_that_nothing_reads_is_named(plan, key, filters, why):
    run = plan({"aggregates": {"b": {"metadata": {key: "2"}}}}, filters=filters).runs[1].run
    said = [note for note in run.notes if "binds nothing" in note]
    assert [why in note for note in said] == [True] * bool(why)


def zone(name, value):
    return {"aggregates": {name: {"metadata": {"availability_zone": value}}}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (move("east", "west", hosts="h-2"), "refuses to change the zone of a host .*: h-2"),
        (move("east", None, hosts="h-2"), "refuses to change the zone"),
        (move(None, "west", hosts="h-3"), "h-3 would be in e and w"),
        (zone("east", "north"), "refuses to set the zone .*: h-1, h-2"),
        (zone("east", None), "refuses to empty or remove"),
        (zone("a", "w"), "one zone at most"),
        (move("easst", "b"), r"move_hosts\[0\].from: no aggregate .* did you mean 'east'"),
        (move("a", "c"), r"\.to: no aggregate is named 'c'"),
        (move("a", "b", hosts="h-9"), "hosts: no host or aggregate"),
        (move("a", "b", hosts="h-4"), "a does not hold h-4"),
        (move("a", "b", hosts="west"), "changes nothing"),
        (move("a", "b", count=4), "count: should be at most 3"),
        (move("a", "a"), "changes nothing"),
        (move(None, "a"), "give the `hosts`"),
        ({"add_aggregates": {"name": "a"}}, "already named 'a'"),
        ({"aggregates": {"a": {"metadata": {"pol": None}}}}, "did you mean 'pool'"),
    ],
)
def test_what_nova_refuses_and_unknown_names_are_errors(plan, change, cause):
    with pytest.raises(planner.InputError, match=cause):
        plan(change)


def test_an_empty_host_may_change_its_zone(plan):
    cloud = resolve(plan(move("east", "west", hosts="h-3")).runs[1].job.instance)
    assert [host.zone for host in cloud.hosts] == list("eewww")


def test_an_older_release_changes_the_zone_and_leaves_its_servers_out_of_place(plan):
    run = plan(move("east", "west", hosts="h-2"), release="2023.2").runs[1].run
    assert run.misplaced == {"y": "it asked for the zone e"}
