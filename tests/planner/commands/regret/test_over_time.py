"""Peak hosts and the curves of a timed instance."""

import random

import planner
from instances.model.over_time import history, thinned

STAYS = {"a": (0, 10), "b": (5, 10), "c": (6, 8), "d": (10, 12)}
INSTANCE = {
    "hosts": [{"name": "h", "count": 2, "inventories": {"VCPU": 2, "MEMORY_MB": 2}}],
    "flavors": [{"name": "whole", "vcpus": 2, "ram": 2}],
    "requests": [
        {"name": name, "flavor": "whole", "arrive": arrive, "depart": depart}
        for name, (arrive, depart) in STAYS.items()
    ],
}


def test_history_frees_hosts_before_the_arrivals_of_the_same_moment():
    past = history(planner.load(INSTANCE), planner.simulate(INSTANCE))
    assert past.times == [0, 5, 6, 8, 10, 12]
    assert past.hosts_in_use == [1, 2, 2, 2, 1, 0]
    assert past.not_admitted == [0, 0, 1, 1, 1, 1]


def test_every_report_has_the_peak_and_every_page_the_charts():
    cloud, report = planner.load(INSTANCE), planner.regret(INSTANCE, "nova", time_limit=10)
    results = planner.simulate(cloud), planner.solve(cloud, time_limit=10), report.optimum
    assert [entry.to_dict()["peak_hosts"] for entry in (*results, *report.policies)] == [2] * 4
    for page in planner.render(results[0], "html", instance=cloud), planner.render(report, "html"):
        assert "Hosts in use" in page and "Rejections so far" in page


def test_a_batch_has_no_peak():
    assert "peak_hosts" not in planner.simulate("example:edge-site").to_dict()


def test_thinning_keeps_spikes_dips_and_both_ends():
    values = random.Random(1).choices(range(10, 20), k=10_000)
    values[1234], values[7777], values[4321] = 99, 60, 0
    points = dict(zip(*thinned(range(10_000), values, 20), strict=True))
    assert len(points) <= 4 * 21
    assert {0, 1234, 4321, 7777, 9999} <= points.keys()
    assert all(values[time] == value for time, value in points.items())
