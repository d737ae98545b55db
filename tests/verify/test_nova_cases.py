"""What the real Nova did must verify, unless it ran with the filter for a rule switched off."""

from pathlib import Path

import pytest

from instances.resolve import read_cloud
from instances.result_file import read_result
from solvers.verify import check, verify

CASES = sorted((Path(__file__).parents[1] / "nova" / "cases").iterdir())
FILTERS_OFF = {"mixed-1", "quirks-2", "retries-1"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_nova_keeps_the_rules_when_its_filters_are_on(case):
    cloud = read_cloud(case / "instance.json")
    verdict = verify(cloud, read_result(case / "expected.json"))
    if case.name in FILTERS_OFF:
        assert verdict.violations
        assert check(cloud, verdict.valid).violations == ()
    else:
        assert verdict.violations == ()
