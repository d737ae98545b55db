"""Growth from the history, in `report`, `moves` and `buy`."""

import json

import pytest

import planner
from instances.errors import InputError
from tests.benchmarks.forecast import outcomes
from tests.growing_years import growing_year

QUICK = {"time_limit": 30, "workers": 1}
DAYS_IN_A_MONTH = 365.25 / 12


def history(weeks=20, day=1, web=2, db=0, hosts=12):
    """Two pools of hosts for 20 guests each, with 60 web and 40 db servers from before.

    So many servers come to each pool in the middle of each week, or leave if it is negative.
    """
    servers, requests = [], []
    for pool, before, weekly in ("web", 60, web), ("db", 40, db):
        for n in range(before + max(weekly, 0) * weeks):
            guest = {"name": f"{pool}{n}", "flavor": pool}
            if n < -weekly * weeks:
                requests.append(guest | {"arrive": 0, "depart": (n // -weekly + 0.5) * 7 * day})
                continue
            if n >= before:
                requests.append(guest | {"arrive": ((n - before) // weekly + 0.5) * 7 * day})
                guest |= {"request": guest["name"]}
            servers.append(guest | {"host": f"{pool}-{n % hosts + 1}"})
    for week in range(weeks):  # One passing guest runs at all times.
        stay = {"arrive": week * 7 * day, "depart": (week + 1) * 7 * day}
        requests.append({"name": f"job{week}", "flavor": "tiny", **stay})
    traits = {pool: f"CUSTOM_{pool.upper()}" for pool in ("web", "db")}
    needs = {pool: {"extra_specs": {f"trait:{t}": "required"}} for pool, t in traits.items()}
    sizes = {"VCPU": 200, "MEMORY_MB": 20 * 1024}
    return {
        "hosts": [
            {"name": pool, "count": hosts, "traits": [trait], "inventories": sizes}
            for pool, trait in traits.items()
        ],
        "aggregates": [{"name": f"{pool}-pool", "hosts": [pool]} for pool in traits],
        "flavors": [
            *({"name": pool, "vcpus": 1, "ram": 1024} | needs[pool] for pool in traits),
            {"name": "tiny", "vcpus": 1, "ram": 1} | needs["web"],
        ],
        "servers": servers,
        "requests": requests,
        "history": {"requests": len(requests), "end": weeks * 7 * day, "day": day}
        | {"flavors": ["tiny"]},
    }


def by_pool(report):
    return {pool.name.removesuffix("-pool"): pool for pool in report.pools}


@pytest.mark.parametrize("day", [1, 86_400])
def test_growth_that_is_steady_in_guests_does_not_compound(day):
    # 100 servers gain 2 a week, and the 141st new one is refused in week 70.5, in month 17.
    pools = by_pool(planner.cloud_report(history(day=day), **QUICK))
    web, db = pools["web"].growth, pools["db"].growth
    real = 1 + 2 * 12 * DAYS_IN_A_MONTH / 7 / 100
    assert web.forecast.by_month["expected"][12] == pytest.approx(real, abs=0.01)
    assert real - 0.2 < web.forecast.by_month["low"][12] < real
    assert (web.forecast.resource, web.forecast.days) == ("MEMORY_MB", 140)
    assert 14 <= web.earliest.scheduler <= 17 <= web.latest.scheduler <= 20
    assert db.forecast.low < db.forecast.percent == 0 < db.forecast.high
    assert db.earliest.scheduler is None


def test_a_shrinking_pool_never_runs_out():
    db = by_pool(planner.cloud_report(history(db=-1), **QUICK))["db"].growth
    assert db.forecast.high < 0 and db.earliest.lasts == 36


def test_months_keep_room_in_the_pool_that_grows():
    # In a year 100 web servers become 204, which need 11 hosts. The db pool needs 3 as before.
    plain = by_pool(planner.cloud_report(history(), **QUICK))
    assert [len(plain[pool].switch_off) for pool in ("web", "db")] == [5, 9]
    careful = by_pool(planner.cloud_report(history(), months=12, **QUICK))
    assert [len(careful[pool].switch_off) for pool in ("web", "db")] == [1, 9]
    assert len(planner.moves(history(), reclaim=True, months=12, **QUICK).plan.emptied) == 10


def test_given_growth_comes_first():
    report = planner.cloud_report(history(), growth=50, **QUICK)
    assert [(pool.growth, pool.runs_out.scheduler) for pool in report.pools] == [
        (None, 3),
        (None, 5),
    ]


def test_a_short_history_is_named_and_gives_no_growth():
    report = planner.cloud_report(history(weeks=4), **QUICK)
    assert all(pool.growth.forecast.percent is pool.runs_out is None for pool in report.pools)
    assert not report.unfinished
    for answer in report, planner.buy(history(weeks=4), **QUICK):
        assert any("too short, with 28 usable days" in caveat.text for caveat in answer.caveats)
    for ask in planner.cloud_report, planner.buy:
        with pytest.raises(InputError, match="too short"):
            ask(history(weeks=4), months=6, **QUICK)


def test_the_weeks_whose_deleted_servers_are_purged_are_left_out():
    # Without the deletions of the first ten weeks, the pool would seem to have been flat then.
    cloud = history(db=-1)
    cloud["requests"] = [r for r in cloud["requests"] if r.get("depart", 99) > 70]
    cloud["history"]["requests"] = len(cloud["requests"])
    db = by_pool(planner.cloud_report(cloud, **QUICK))["db"].growth.forecast
    assert db.days == 66
    assert db.by_month["expected"][1] == pytest.approx(1 - DAYS_IN_A_MONTH / 7 / 20, abs=0.01)


def test_the_ramp_up_of_a_pool_that_starts_empty_is_no_growth():
    # The db pool's 40 servers come in the first 40 days, and none after them.
    cloud = history()
    for n, server in enumerate(s for s in cloud["servers"] if s["flavor"] == "db"):
        server["request"] = server["name"]
        cloud["requests"].append({"name": server["name"], "flavor": "db", "arrive": n + 1})
    cloud["history"]["requests"] = len(cloud["requests"])
    pools = by_pool(planner.cloud_report(cloud, **QUICK))
    assert (pools["db"].growth.forecast.percent, pools["web"].growth.forecast.days) == (0, 140)


def test_a_pool_with_few_servers_has_no_estimate_and_the_others_do():
    cloud = history()
    cloud["servers"] = cloud["servers"][:-37]
    report = planner.cloud_report(cloud, months=3, **QUICK)
    assert [pool.growth.forecast.percent is None for pool in report.pools] == [False, True]
    assert any("db-pool: fewer than 5 servers" in caveat.text for caveat in report.caveats)


def test_every_form_of_the_report_has_the_forecast():
    report = planner.cloud_report(history(), **QUICK)
    assert "Growth, from the history" in planner.render(report, "html")
    assert "planner_pool_full_months{" in planner.render(report, "prometheus")
    hidden = planner.cloud_report(history(), since=report.to_dict(), anonymize=True, **QUICK)
    assert not hidden.since.changes
    assert hidden.pools[0].growth.forecast == report.pools[0].growth.forecast
    assert "web" not in json.dumps(hidden.to_dict())


def test_buy_plans_for_the_high_end_of_each_pool():
    # Six hosts hold 120. In a year there are 204 web servers or a few more, and no more of db.
    report = planner.buy(history(hosts=6), reserve="none", **QUICK)
    assert {order.pool for order in report.scheduler.schedule} == {"web-pool"}
    assert sum(report.scheduler.hosts.values()) == 5
    assert "Growth, from the history" in planner.render(report, "html")
    assert planner.buy(history(hosts=6), **QUICK).plan.months == 12


def test_month_12_is_within_the_interval_of_month_8():
    found = [outcomes(growing_year(seed, scale=0.3))["general"] for seed in range(2001, 2011)]
    assert sum(low <= real <= high for low, high, real in found) >= 8
    assert sorted(high - low for low, high, _ in found)[5] < 0.8
