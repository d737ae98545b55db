import json
from pathlib import Path

import pytest

from instances.examples import example_path
from instances.resolve import read_cloud
from instances.result_file import parse_result
from solvers.exact.driver import solve
from solvers.search import Search
from solvers.verify import check

CASES = Path(__file__).parents[1] / "nova" / "cases"
FILTERS_OFF = {"mixed-1", "mixed-7", "mixed-16", "quirks-2", "retries-1"}


@pytest.mark.parametrize("case", sorted({path.name for path in CASES.iterdir()} - FILTERS_OFF))
def test_solve_is_never_worse_than_the_real_nova(case):
    cloud = read_cloud(CASES / case / "instance.json")
    nova = check(
        cloud, parse_result(json.loads((CASES / case / "expected.json").read_text())).placements
    )
    admitted, misses, cost = (o.value for o in solve(cloud, Search(5)).objectives.values())
    assert (-admitted, misses, cost) <= (-nova.admitted, nova.soft_misses, nova.host_cost)


@pytest.mark.parametrize(
    ("example", "objective", "by_arithmetic"),
    [
        ("edge-site", "admitted", 26),
        ("edge-site", "host_cost", 20),
        ("numa-pinning", "admitted", 5),
        ("mig-partitions", "admitted", 17),
        ("server-groups", "host_cost", 3),
        ("mixed-hardware", "host_cost", 8),
        ("day-and-night", "host_cost", 2),
    ],
)
def test_the_examples_have_the_optimum_that_they_describe(example, objective, by_arithmetic):
    result = solve(read_cloud(example_path(example)), Search())
    assert (result.status, result.objectives[objective].value) == ("optimal", by_arithmetic)
