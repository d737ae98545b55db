"""What the real Nova did must verify, unless it ran with the filter for a rule switched off."""

import pytest

from instances.formats.json_file import read_json
from instances.formats.result_file import parse_result
from instances.resolve import read_cloud
from solvers.verify import check, verify_result
from tests.paths import TESTS

CASES = TESTS / "nova" / "cases"
FILTERS_OFF = {"mixed-1", "mixed-7", "mixed-16", "quirks-2", "retries-1"}


def judged(name):
    cloud = read_cloud(CASES / name / "instance.json")
    return cloud, verify_result(cloud, parse_result(read_json(CASES / name / "expected.json")))


@pytest.mark.parametrize("name", sorted({case.name for case in CASES.iterdir()} - FILTERS_OFF))
def test_nova_keeps_the_rules_when_its_filters_are_on(name):
    assert judged(name)[1].violations == ()


def test_nova_breaks_rules_with_its_filters_off_and_the_rest_is_a_valid_packing():
    cloud, verdict = judged("quirks-2")
    assert any(violation.request for violation in verdict.violations)
    assert check(cloud, verdict.valid).violations == ()
