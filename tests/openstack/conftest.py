"""Imports of the cloud that a test's fixture `recorded` names."""

import os

import pytest

from tests.openstack.front import serving


@pytest.fixture
def planner(request):
    return request.getfixturevalue("run")


@pytest.fixture
def front(recorded, monkeypatch, tmp_path):
    for key in [key for key in os.environ if key.startswith("OS_")]:
        monkeypatch.delenv(key)
    with serving(recorded.get) as front:
        for key, value in front.environment(tmp_path).items():
            monkeypatch.setenv(key, value)
        yield front


@pytest.fixture
def imported(planner, recorded, front, tmp_path):
    def imported(source, *more):
        """`source` is `sdk`, one of the client's forms, `yoga`, or a folder."""
        origin = ["--cloud", "lab"]
        if source != "sdk":
            origin = [
                "--from",
                recorded.saved(source, tmp_path) if isinstance(source, str) else source,
            ]
        out = tmp_path / "cloud.json"
        done = planner(
            "import", "openstack", *origin, "--nova-conf", recorded.conf, *more, "-o", out
        )
        assert done.code == 0, done.err
        return out

    return imported
