"""Measured load as a rule of every plan. The expected values are sums of the series."""

import json

import numpy as np
import pytest

import planner
from instances.errors import InputError
from instances.export import as_instance
from instances.formats.schema import parse_instance
from instances.formats.series import as_samples, encode
from instances.resolve import resolve
from planner.outputs import deliver_instance
from tests.planner.commands.report.test_report import reported
from tests.solvers.moves.random_clouds import random_cloud

HOUR = 3600
DAY_SHIFT = np.tile(np.repeat([1.0, 0.1], 12), 6)
NIGHT_SHIFT = np.roll(DAY_SHIFT, 12)


def cloud(*hosts, intervals=144):
    """Each host has 8 CPUs at ratio 4. It is a list of its 4-vCPU servers' shares, or of None."""
    inventories = {"VCPU": {"total": 8, "allocation_ratio": 4}, "MEMORY_MB": 65536}
    servers = [
        {"name": f"vm{h}{n}", "flavor": "four", "host": f"h{h}"}
        | ({} if shares is None else {"usage": {"cpu": encode(as_samples(shares))}})
        for h, own in enumerate(hosts)
        for n, shares in enumerate(own)
    ]
    return {
        "usage": {"start": 1_700_006_400, "step": HOUR, "intervals": intervals},
        "hosts": [{"name": f"h{h}", "inventories": inventories} for h in range(len(hosts))],
        "flavors": [{"name": "four", "vcpus": 4, "ram": 4096}],
        "servers": servers,
    }


def reclaimed(document, **options):
    return planner.moves(document, **{"reclaim": True, "spare": 0, "workers": 1} | options)


def use_of(shares, **period):
    found = resolve(parse_instance(cloud([shares], [np.zeros(len(shares))], **period)))
    return (found.measurements.use(found.servers[0]) / 200).tolist()


def test_guests_that_peak_at_different_hours_share_a_host():
    """Two of unlike shifts use 4.4 of 6.8 CPUs, and two of one shift use 8."""
    report = reclaimed(cloud([DAY_SHIFT], [DAY_SHIFT], [NIGHT_SHIFT], [NIGHT_SHIFT]))
    assert (len(report.emptied), report.status) == (2, "optimal")
    homes = {server.name: server.placement.host for server in report.after.servers}
    assert homes["vm00"] != homes["vm10"] and homes["vm20"] != homes["vm30"]


def test_guests_that_peak_together_do_not():
    document = cloud([DAY_SHIFT], [DAY_SHIFT])
    assert not reclaimed(document).emptied
    assert reclaimed(document, ceiling="100%").emptied
    assert reclaimed(document, ceiling="none").emptied


def test_measurements_replace_the_limit_on_vcpus_for_each_cpu():
    idle = [np.full(144, 0.1)] * 2
    assert len(reclaimed(cloud(idle, idle, idle)).emptied) == 2
    assert not reclaimed(cloud(idle, idle, idle), ceiling="none").emptied


@pytest.mark.parametrize("known", [0, 23])
def test_a_server_with_under_a_day_of_samples_counts_at_its_full_size(known):
    young = np.where(np.arange(144) < 144 - known, np.nan, 0.0)
    report = reclaimed(cloud([DAY_SHIFT], [young]))
    assert not report.emptied
    assert any("full size: vm10" in warning for warning in report.warnings)


def test_a_short_gap_counts_as_its_higher_neighbour_and_a_long_one_as_a_busy_hour():
    shares = DAY_SHIFT.copy()
    shares[[12, 15, 40, 41]] = np.nan
    use = use_of(shares)
    assert [use[hour] for hour in (12, 15, 40, 41)] == [4, 0.4, 4, 4]


def test_emptying_is_impossible_only_by_load_that_was_measured():
    busy = planner.moves(cloud([DAY_SHIFT], [DAY_SHIFT]), empty="h0")
    assert busy.status == "impossible" and "ceiling" in busy.reason
    assert planner.moves(cloud([DAY_SHIFT], [None]), empty="h0").status == "unknown"


def test_the_verifier_checks_the_whole_series():
    spike = np.where(np.arange(144) == 143, 1.0, 0.1)
    document = cloud([spike], [spike])
    plan = {"moves": [{"server": "vm00", "from": "h0", "to": "h1"}]}
    [violation] = planner.verify(document, plan).violations
    assert violation.rule == "load"
    assert "2023-11-20 23:00 UTC" in violation.reason and "100.0%" in violation.reason
    assert not planner.verify(document, plan | {"ceilings": {"cpu": None}}).violations


def test_the_trial_does_not_see_the_later_days_and_the_advice_does():
    """Three guests at 0.4 CPUs each would share a host. On the last two days each uses 3."""
    rising = np.where(np.arange(144) < 96, 0.1, 0.75)
    report = reclaimed(cloud([rising], [rising], [rising]), ceiling=0.85)
    trial, after = report.load.trial, report.load.after
    assert (trial.hosts, trial.running.share, trial.running.hottest_peak) == (1, 1, 9 / 8)
    assert (after.hosts, after.running.share) == (2, 0)
    assert after.one_host_lost.share == 1


def test_a_trial_that_overloads_lowers_the_default_ceiling():
    rising = np.where(np.arange(144) < 96, 0.1, 0.8)
    report = reclaimed(cloud([rising], [rising], [rising]))
    assert report.plan.ceilings.cpu == 0.7  # It is 85% over 9.6 / 8, rounded down.
    assert not report.emptied


def test_with_the_spare_no_loss_overloads_the_hosts_that_stay():
    steady = [np.full(144, 0.75)]
    report = reclaimed(cloud(*[steady] * 4), spare=1)
    assert len(report.emptied) == 1
    assert report.load.after.one_host_lost.share == 0


def test_memory_counts_by_allocation_unless_it_has_a_ceiling():
    document = cloud([DAY_SHIFT], [NIGHT_SHIFT])
    assert reclaimed(document).emptied
    assert not reclaimed(document, memory_ceiling=0.1).emptied  # 8 GiB are 12.5% of a host.


def test_a_saved_cloud_keeps_its_series():
    report = reclaimed(cloud([DAY_SHIFT], [NIGHT_SHIFT]))
    saved = resolve(parse_instance(json.loads(as_instance(report.after).to_json())))
    assert saved.measured.total(saved.servers).max() == 880


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"usage": None}, "required"),
        ({"usage": {"start": 0, "step": 60, "intervals": 9}}, "9 samples"),
    ],
)
def test_a_series_that_does_not_match_its_period_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        reclaimed(cloud([DAY_SHIFT]) | change)


@pytest.mark.parametrize("seed", range(8))
def test_no_question_takes_a_host_past_the_ceiling_on_random_clouds(seed):
    spelt_out = as_instance(resolve(parse_instance(random_cloud(seed)[0])), {"hosts", "servers"})
    document, rng = spelt_out.to_dict(), np.random.default_rng(seed)
    today = resolve(parse_instance(document))
    steps = {server.name: rng.integers(0, 120, 24) for server in today.servers}
    for server in document["servers"]:
        server["usage"] = {"cpu": encode(steps[server["name"]].astype(np.uint8))}
    document["usage"] = {"start": 0, "step": HOUR, "intervals": 24}
    use = {s.name: steps[s.name] * s.resources.get("VCPU", 0) / 200 for s in today.servers}
    for question in {"reclaim": True}, {"waves": 2}, {"empty": today.servers[0].placement.host}:
        report = planner.moves(document, **question, ceiling=0.6, time_limit=2, workers=1)
        homes = {server.name: server.placement.host for server in today.servers}
        for move in (move for move in report.moves if use[move.server].any()):
            homes[move.server] = move.target
            load = sum(use[name] for name, host in homes.items() if host == move.target)
            cpus = today.host_named[move.target].hardware.root.inventories["VCPU"].total
            assert load[use[move.server] > 0].max() <= 0.6 * cpus + 1e-9


@pytest.mark.parametrize("option", ["ceiling", "memory_ceiling"])
@pytest.mark.parametrize("ask", [reclaimed, reported])
def test_a_ceiling_is_refused_where_no_load_is_measured(ask, option):
    with pytest.raises(InputError, match=f"--{option.replace('_', '-')} needs measured load"):
        ask(cloud([None], [None]), **{option: "50%"})


def test_no_ceiling_needs_no_load():
    assert reclaimed(cloud([None], [None]), ceiling="none", reserve="none").emptied


def test_a_written_instance_counts_each_copy_of_a_server(tmp_path, capsys):
    document = cloud([None])
    document["servers"][0]["count"] = 3
    deliver_instance(parse_instance(document), tmp_path / "cloud.json")
    assert "3 running servers" in capsys.readouterr().err
