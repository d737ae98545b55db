"""`planner report`, on a cloud whose figures `two_pools` works out."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

import planner
from planner.commands.report import parts
from solvers import Budget
from tests.planner.commands.moves.test_odd_clouds import lacking
from tests.planner.commands.report.clouds import two_pools

SECONDS = 60  # Every part ends with a proof, long before this.


def reported(cloud, **options):
    return planner.cloud_report(cloud, time_limit=SECONDS, workers=1, **options)


def said(report):
    return " ".join(planner.render(report).split())


def samples(report):
    families = text_string_to_metric_families(planner.render(report, "prometheus"))
    return {
        (
            s.name.removeprefix("planner_"),
            *(v for k, v in sorted(s.labels.items()) if k != "cloud"),
        ): s.value
        for family in families
        for s in family.samples
    }


def amounts(pool):
    assert all(resource.usable.is_exact for resource in pool.resources)
    return {r.name: (r.capacity, r.free, r.usable.low) for r in pool.resources}


@pytest.fixture(scope="module")
def report():
    return reported(two_pools(), growth=20)


@pytest.fixture(scope="module")
def faulty():
    """A leak takes the rest of cmp-1, and one flavor suits no host."""
    cloud = two_pools()
    cloud["allocations"] = [{"consumer": "ghost", "host": "cmp-1", "resources": {"VCPU": 4}}]
    cloud["flavors"].append({"name": "giant", "vcpus": 99, "ram": 1024})
    return cloud | {"migrations": [], "notes": ["acme-prod lost cmp-9"]}


def test_it_opens_on_what_can_be_switched_off(report):
    # One move empties the host that goes off, and one empties another on which `whole` boots.
    headline = "1 host can be switched off with 2 live moves, which saves 100 EUR a year."
    assert headline in said(report)
    general, gpu = report.pools
    assert (len(general.switch_off), general.cost_freed, gpu.switch_off) == (1, 100, ())
    assert report.unfinished == {}


def test_free_capacity_is_set_against_what_a_flavor_can_use(report):
    general, gpu = report.pools
    assert (general.name, general.hosts, general.servers, general.cost) == ("general", 4, 4, 400)
    assert amounts(general) == {"VCPU": (32, 16, 16), "MEMORY_MB": (65536, 49152, 16384)}
    assert amounts(gpu) == {"VCPU": (16, 4, 0), "MEMORY_MB": (32768, 26624, 0), "GPUs": (4, 1, 0)}


def test_a_flavor_that_cannot_boot_comes_with_its_moves(report):
    general, gpu = report.pools
    [whole] = general.blocked
    assert (whole.name, whole.remedy.status, len(whole.remedy.moves)) == ("whole", "optimal", 1)
    assert {f.name: f.remedy.status for f in gpu.blocked}["large-gpu"] == "impossible"


def test_losses_and_growth_are_told_by_pool(report):
    general, gpu = report.pools
    assert general.survival.survives and general.survival_after.survives
    assert [(x.host, x.guests, x.bound) for x in gpu.survival.losses] == [
        ("accel-1", 2, 2),
        ("accel-2", 1, 1),
    ]
    # 4 guests become 8.3 in month 4, which 8 places hold, and 9.95 in month 5. 3 become 4.3 in 2.
    assert [(pool.runs_out.scheduler, pool.runs_out.bound) for pool in report.pools] == [
        (5, 5),
        (2, 2),
    ]


def test_errors_go_to_their_pool_and_since_shows_what_changed(report, faulty):
    now = reported(faulty, since=json.loads(planner.render(report, "json")))
    assert [[error.code for error in pool.errors] for pool in now.pools] == [
        ["leaked-allocation"],
        [],
    ]
    assert [(error.code, error.subject) for error in now.errors] == [("impossible-flavor", "giant")]
    changes = {(c.figure, c.pool, c.subject): (c.before, c.now) for c in now.since.changes}
    assert changes["audit_errors", None, None] == (0, 2)
    assert changes["free", "general", "VCPU"] == (16, 12)
    assert changes["headroom", "general", "half"] == (4, 3)
    assert not any(pool == "gpu" for _, pool, _ in changes)
    assert "general vCPUs, free 16 12" in said(now)


def test_prometheus_gets_the_figures(report):
    found = samples(report)
    assert found["cloud_reclaimable_cost", "EUR a year"] == 100
    assert found["pool_free", "gpu", "GPUs"] == 1
    assert found["pool_headroom", "half", "general"] == 4
    assert found["pool_losses_not_survived", "gpu"] == 2
    assert found["pool_full_months", "general"] == 4


def test_anonymize_hides_every_name_in_every_output(report, faulty, run, saved, tmp_path):
    (tmp_path / "acme.conf").write_text("[filter_scheduler]\nacme_option = 1\n")
    old = report.to_dict()
    old["pools"][1]["name"] = "acme-retired"
    files = "--html", "a.html", "-o", "a.json", "--csv", "a.csv", "--prometheus", "a.prom"
    options = "--since", saved(old, "old.json"), "--policy", "acme.conf", "--time-limit", SECONDS
    done = run("report", saved(faulty), "--anonymize", *options, *files)
    assert done.code == 0, done.err
    text = "".join((done.out, done.err, *(path.read_text() for path in tmp_path.glob("a.*"))))
    for name in ("acme", "cmp-", "accel", "general", "web", "train", "half", "ghost", "giant"):
        assert name not in text.lower()
    hidden = json.loads((tmp_path / "a.json").read_text())
    assert [pool["resources"][0]["free"] for pool in hidden["pools"]] == [12, 4]

    later = reported(two_pools(), since=tmp_path / "a.json")
    assert {change.pool for change in later.since.changes} == {None}


@pytest.mark.parametrize(
    ("method", "part", "unknown"),
    [
        ("audit", "audit", ("cloud_audit_errors",)),
        ("headroom", "capacity", ("pool_usable", "gpu", "GPUs")),
        ("losses", "failures", ("cloud_losses_not_survived",)),
        ("reclaim", "reclaim", ("cloud_reclaimable_hosts",)),
        ("run_out", "growth", ("pool_full_months", "general")),
    ],
)
def test_a_part_without_time_says_so_and_the_rest_comes(method, part, unknown, report, monkeypatch):
    original = getattr(parts.Parts, method)
    monkeypatch.setattr(parts.Parts, method, lambda *given: original(*given[:-1], Budget(0)))
    late = reported(two_pools(), growth=20)
    assert list(late.unfinished) == [part, *["moves"] * (part == "reclaim")]
    assert late.unfinished[part] in said(late)
    found = samples(late)
    assert unknown in samples(report) and unknown not in found
    assert (found["report_unfinished", part], found["pool_free", "gpu", "GPUs"]) == (1, 1)


def test_n_plus_one_is_claimed_only_if_every_pool_has_it_afterwards(report):
    assert report.reclaim.keeps_spare is False  # The GPU pool survives no loss today either.
    assert "No loss of a host strands more guests than it does today." in said(report)
    cloud = two_pools()
    cloud["servers"] = [s for s in cloud["servers"] if not s["host"].startswith("accel")]
    without_gpu_guests = reported(cloud)
    assert without_gpu_guests.reclaim.keeps_spare is True
    assert "N+1 holds afterwards." in said(without_gpu_guests)


def test_a_host_that_is_off_already_is_no_saving():
    cloud = two_pools()
    cloud["hosts"].append(cloud["hosts"][0] | {"name": "idle", "count": 1})
    cloud["hosts"].append(cloud["hosts"][0] | {"name": "off", "count": 1, "enabled": False})
    report = reported(cloud)
    assert (report.reclaim.hosts, report.reclaim.cost_freed, report.pools[0].cost) == (2, 200, 500)
    assert amounts(report.pools[0])["VCPU"] == (40, 24, 24)


def test_a_missing_fact_leaves_figures_unknown(run, saved):
    scope = {
        "note": "rules are missing",
        "fact": "rules",
        "bears_on": ["scheduler", "best", "bound"],
    }
    cloud = two_pools() | {"notes": [scope["note"]], "note_scopes": [scope]}
    done = run("report", saved(cloud), "--json", "--anonymize", "--time-limit", SECONDS)
    answer = json.loads(done.out)
    assert done.code == 3
    assert answer["reclaim"]["most_cost_freed"] is None
    assert {pool["survival"]["survives"] for pool in answer["pools"]} == {None}
    assert answer["pools"][0]["resources"][0]["usable"] == {"low": 0, "high": 16}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--since", "cloud.json"), "cloud.json: --since takes the JSON that `planner report`"),
        (("--since", "bad.json"), "bad.json: pools[0].hosts: should be a valid integer"),
        (("--since", "bad.json", "-o", "bad.json"), "it is an input of this command"),
        (("--growth", "0"), "the growth must be above 0"),
        (("--months", "0"), "the months must be a whole number"),
    ],
)
def test_bad_input_is_refused(options, cause, report, run, saved):
    bad = report.to_dict()
    bad["pools"][0]["hosts"] = "many"
    saved(bad, "bad.json")
    done = run("report", saved(two_pools()), *options)
    assert (done.code, cause in done.err) == (2, True), done.err


@pytest.mark.parametrize("figure", ["best", "bound"])
def test_no_moves_for_a_flavor_are_proven_on_a_missing_fact(figure):
    report = reported(lacking(two_pools(), [figure]))
    [whole] = (flavor for pool in report.pools for flavor in pool.flavors if flavor.name == "whole")
    assert (whole.remedy.status, len(whole.remedy.moves)) == ("unknown", 1)
    assert whole.remedy.bound == (None if figure == "bound" else 1)
    assert "moves" not in report.unfinished


def test_a_safe_plan_is_never_said_to_save_more_than_allocations_allow():
    plan = planner.cloud_report("example:running-cloud", time_limit=20).reclaim
    assert plan.cost_freed <= plan.most_cost_freed <= plan.by_allocations


def test_months_without_growth_are_refused():
    with pytest.raises(planner.InputError, match="--growth"):
        reported(two_pools(), months=3)


def test_three_nodes_stay_on_for_their_quorum():
    cluster = {
        "policy": "proxmox-basic",
        "hosts": [{"name": "n", "count": 3, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
        "flavors": [{"name": "vm", "vcpus": 1, "ram": 512}],
        "servers": [{"name": "a", "flavor": "vm", "host": "n-1"}],
    }
    assert "switched off safely. The quorum cannot spare another node." in said(reported(cluster))
