"""Each test runs one probe, and lists what has been removed or changed since the release."""

import pytest

from . import api, commands, policies
from .probing import RECORDINGS, breaks, observe, recorded

PROBES = commands.PROBES | api.PROBES | policies.PROBES


@pytest.mark.parametrize("name", PROBES)
def test_nothing_released_is_removed_or_changed(name):
    found = list(breaks(recorded(name), observe(PROBES[name])))
    assert not found, "\n".join(found)


def test_every_recording_has_its_probe():
    assert {path.stem for path in RECORDINGS.glob("*.json")} == set(PROBES)


def test_an_addition_is_no_break():
    assert not list(breaks({"a": 1, "has": ["x"]}, {"a": 1.0, "b": 2, "has": ["w", "x"]}))


@pytest.mark.parametrize("new", [{}, {"a": [2]}, {"a": [True]}, {"a": ["1"]}, {"a": [1, 1]}])
def test_a_removal_or_a_change_is_a_break(new):
    assert list(breaks({"a": [1]}, new))
