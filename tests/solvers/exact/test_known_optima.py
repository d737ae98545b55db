import json
import random

import pytest

from instances.examples import example_path
from instances.formats.result_file import parse_result
from instances.formats.schema import parse_instance
from instances.resolve import read_cloud, resolve
from solvers.budget import Budget
from solvers.exact.driver import solve
from solvers.verify import check
from tests.paths import TESTS

CASES = TESTS / "nova" / "cases"
FILTERS_OFF = {"mixed-1", "mixed-7", "mixed-16", "quirks-2", "retries-1"}


@pytest.mark.parametrize("case", sorted({path.name for path in CASES.iterdir()} - FILTERS_OFF))
def test_solve_is_never_worse_than_the_real_nova(case):
    cloud = read_cloud(CASES / case / "instance.json")
    nova = check(
        cloud, parse_result(json.loads((CASES / case / "expected.json").read_text())).placements
    )
    admitted, misses, cost = (o.value for o in solve(cloud, Budget(5)).objectives.values())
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
    result = solve(read_cloud(example_path(example)), Budget())
    assert (result.status, result.objectives[objective].value) == ("optimal", by_arithmetic)


def test_a_planted_packing_of_full_triples_with_no_two_guests_alike_is_found():
    dice, sizes = random.Random(1), []
    for _ in range(30):
        pair = [(dice.randint(250, 370), dice.randint(250, 370)) for _ in range(2)]
        sizes += [*pair, tuple(1000 - first - second for first, second in zip(*pair, strict=True))]
    document = {
        "hosts": [{"name": "h", "count": 40, "inventories": {"VCPU": 1000, "MEMORY_MB": 1000}}],
        "flavors": [{"name": n, "vcpus": cpus, "ram": ram} for n, (cpus, ram) in enumerate(sizes)],
        "requests": [{"name": n, "flavor": n} for n in range(len(sizes))],
    }
    result = solve(resolve(parse_instance(document)), Budget())
    assert (result.status, result.objectives["host_cost"].value) == ("optimal", 30)
