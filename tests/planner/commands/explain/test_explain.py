import json
import shlex
import subprocess
import sys

import pytest

import planner
from instances.formats.result import Placement
from planner.commands.explain import replaying
from planner.report.pages import page_of
from planner.report.terminal import terminal_text
from tests.planner.commands.explain.clouds import ask, cloud, fixes, host, two_cells

LEAK = {"consumer": "ghost", "host": "h", "resources": {"VCPU": 6}}


def test_the_last_filter_is_not_the_main_cause():
    document = cloud(
        [host("small", vcpus=4, count=8), host("h")],
        server_groups=[{"name": "g", "policy": "anti-affinity"}],
        servers=[{"name": f"s{n}", "flavor": "tiny", "host": f"small-{n}"} for n in range(1, 9)]
        + [{"name": "member", "flavor": "tiny", "host": "h", "group": "g"}],
    )
    report = ask(document, group="g")
    assert report.stage == "ServerGroupAntiAffinityFilter"
    assert [(c.kind, c.hosts, len(c.groups)) for c in report.causes] == [
        ("capacity", 8, 1),
        ("anti-affinity", 1, 1),
    ]
    assert (report.funnel[0].before, report.funnel[0].left) == (9, 1)


def test_hosts_without_the_hardware_are_not_blamed():
    reason = planner.simulate("example:edge-site").rejected[0].reason
    assert "gpu-" in reason and "PCPU" in reason
    assert "PCPU" in planner.explain("example:edge-site", request="camera-1").main_cause


def test_a_softer_pci_policy():
    ids = {"vendor_id": "8086", "product_id": "154c"}
    specs = {"hw:cpu_policy": "dedicated", "pci_passthrough:alias": "vf:1"}
    document = cloud(
        [two_cells() | {"pci": [{"name": "p", "cell": 0, "count": 4, **ids}]}],
        specs,
        vcpus=8,
        pci_aliases=[{"name": "vf", "numa_policy": "required", **ids}],
    )
    report = ask(document, count=2)
    assert report.placed == 1
    assert "=preferred" in fixes(report)["pci_policy"].summary


def test_a_leak_is_returned_unless_it_is_a_migration():
    report = ask(cloud([host()], allocations=[LEAK]))
    assert "suspected" in fixes(report)["leak"].summary
    *_, look, change = report.commands
    assert change.dangerous and change.after == look and "DANGEROUS" in str(change)
    sure = ask(cloud([host()], allocations=[LEAK], migrations=[]))
    assert "suspected" not in fixes(sure)["leak"].summary
    moving = ask(cloud([host()], allocations=[LEAK], migrations=[{"id": "ghost", "server": "s"}]))
    assert "leak" not in fixes(moving)


def charged_twice(**more):
    server = {"name": "db", "id": "db-uuid", "flavor": "tiny", "host": "other"}
    hosts = [host(id="rp"), host("other", vcpus=1)]
    return cloud(hosts, servers=[server], **more)


def test_an_evacuation_in_flight_keeps_its_allocation():
    move = {"id": "move", "server": "db", "source": "h", "destination": "other"}
    document = charged_twice(allocations=[LEAK | {"consumer": "db-uuid"}], migrations=[move])
    report = ask(document)
    assert "leak" not in fixes(report)
    assert not any(command.dangerous for command in report.commands)


def test_a_doubled_allocation_is_unset_by_the_id_of_its_server():
    report = ask(charged_twice(allocations=[LEAK | {"consumer": "db"}], migrations=[]))
    assert report.commands[-1].text.endswith("allocation unset --provider rp db-uuid")


def test_fixes_stop_at_the_time_limit():
    document = cloud([host()], allocations=[LEAK])
    assert not ask(document).fixes_cut_short
    report = ask(document, time_limit=1e-9)
    assert (report.stage, report.fixes, report.fixes_cut_short) == ("placement", (), True)
    out = terminal_text(page_of(report))
    assert "Time ran out" in out and "None of the small changes" not in out


@pytest.mark.parametrize("policy", ["nova", "first-fit"])
def test_a_replay_that_runs_out_of_time_claims_nothing(policy, monkeypatch):
    monkeypatch.setattr(replaying, "_LEAST_SECONDS", 0)
    report = ask(cloud([host()]), count=3, policy=policy, time_limit=1e-9)
    assert (report.fits, report.asked, report.placed, report.undecided) == (None, 3, 0, 3)
    assert "Time ran out" in terminal_text(page_of(report))


def test_nothing_is_ruled_out_on_cells_that_the_instance_lacks():
    report = ask(cloud([host()], {"hw:numa_nodes": "1"}))
    assert "no NUMA cells at all" in report.summary
    assert report.cannot_help == ()


def test_fixes_that_work_only_together():
    document = cloud([host(enabled=False)], allocations=[LEAK], migrations=[])
    found = fixes(ask(document))
    assert set(found) == {"several", "hosts"}
    assert "service" in found["several"].summary and "ratio" not in found["several"].summary


def test_a_trait_is_added_where_there_is_room():
    servers = [{"name": "s", "flavor": "tiny", "host": "full", "count": 6}]
    report = ask(cloud([host("full"), host()], {"trait:CUSTOM_GOLD": "required"}, servers=servers))
    assert "CUSTOM_GOLD to h," in report.fixes[0].summary and report.fixes[0].host == "h"


@pytest.mark.parametrize("seed", range(3))
def test_a_request_meets_the_same_fate_as_in_the_replay(seed):
    loaded = planner.load(planner.generate(6, seed=seed, load=1.3, running=0.3, anti_affinity=0.3))
    result = planner.simulate(loaded)
    for outcome in (*result.placements[-3:], *result.rejected[:3]):
        report = planner.explain(loaded, request=outcome.request)
        assert (report.placements if isinstance(outcome, Placement) else report.rejected) == (
            outcome,
        )


def test_added_hosts_are_the_fewest_that_do():
    # Two guests fill a host, so 13 need 7.
    assert "Add 5 hosts" in fixes(ask(cloud([host(count=2)]), count=13))["hosts"].summary


def test_an_unknown_zone_ends_at_the_prefilter():
    report = ask(cloud([host()]), zone="mars")
    assert report.stage == "prefilter" and list(fixes(report)) == ["zone"]


def test_a_landing_that_breaks_a_rule_says_so():
    bare = host() | {"inventories": {"PCPU": 8, "MEMORY_MB": 8192}}
    report = ask(cloud([bare], {"hw:cpu_policy": "dedicated"}), policy="nova-default")
    assert "against a rule" in report.summary


def test_another_policy_gives_its_outcome():
    report = ask(cloud([host()]), count=3, policy="first-fit")
    assert (report.placed, report.funnel) == (2, ())
    assert "not a Nova policy" in report.warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no requests"),
        ({"flavor": "tinny"}, "did you mean 'tiny'"),
        ({"request": "x"}, "no request is named"),
        ({"flavor": "f", "request": "x"}, "not both"),
        ({"count": 2}, "needs a flavor"),
        ({"flavor": "f", "count": 0}, "from 1"),
        ({"flavor": "f", "group": "x"}, "no server group"),
        ({"flavor": "f", "request_id": "x"}, "needs a log"),
    ],
)
def test_bad_questions(options, message):
    with pytest.raises(planner.InputError, match=message):
        planner.explain(cloud([host()]), **options)


def test_the_command_ends_with_a_whole_quoted_command(tmp_path):
    name = "[bold]rack 1; " + "x" * 60
    path = tmp_path / "cloud.json"
    path.write_text(json.dumps(cloud([host(name, enabled=False)])))
    command = [sys.executable, "-m", "planner", "explain", path, "--flavor", "f"]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert shlex.split(text.splitlines()[-1])[-2:] == ["--host", name]
    printed = subprocess.run([*command, "--json"], check=True, capture_output=True).stdout
    assert json.loads(printed) == planner.explain(path, flavor="f").to_dict()


@pytest.mark.parametrize(
    ("held", "said"),
    [
        (1024, "3 GiB of memory free of the 4 GiB"),
        (1, "4,095 MiB of memory free of the 4,096 MiB"),
    ],
)
def test_a_shortfall_reads_in_gib_unless_that_hides_it(held, said):
    document = {
        "hosts": [{"name": "h", "inventories": {"VCPU": 4, "MEMORY_MB": 4096}}],
        "flavors": [{"name": "f", "vcpus": 1, "ram": 4096}],
        "allocations": [{"consumer": "gone", "host": "h", "resources": {"MEMORY_MB": held}}],
    }
    report = planner.explain(document, flavor="f")
    [blocker] = report.closest.blockers
    assert (blocker.reason, blocker.available) == (f"has {said} needed", 4096 - held)
    assert "MEMORY_MB" not in planner.render(report).partition("Next")[0]
