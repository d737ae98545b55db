"""Logs from operators' reports, which name the reason if they are read to the end."""

from pathlib import Path

import pytest

from tests.cases.conftest import words

DIAGNOSIS = Path(__file__).parent / "diagnosis"


@pytest.fixture
def explained(run):
    def explained(name):
        ended = run("explain", "--log", DIAGNOSIS / name / "scheduler.log")
        assert ended.code == 0
        return words(ended.out)

    return explained


def test_empty_cells_lack_the_pages(explained):
    said = explained("log-numa-says-why")
    assert "Main cause cmp-a, cmp-b: in cells 0, 1 it has no 1GB pages" in said
    assert "no guest uses the cell" in said and "hugepages" in said
    assert said.count("it has no 1GB pages") == 1
    assert "server list" not in said and "no room" not in said


def test_devices_that_the_alias_does_not_match(explained):
    said = explained("log-pci-mismatch")
    assert "gpu-a: it has 4 free devices that the alias or port does not match" in said
    assert "cmp-b: it has no free devices" in said


def test_extra_specs_in_an_older_wording(explained):
    said = explained("log-old-spec-wording")
    assert "cmp-a, cmp-b: its aggregates have 'fast', and the flavor asks for 'general'" in said
