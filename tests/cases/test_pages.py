"""Pages agree with themselves, and leave out nothing that their reader must know."""

import json
import re

import pytest

import planner
from tests.cases.conftest import QUICK, words

SIZE = {"inventories": {"VCPU": 8, "MEMORY_MB": 8192}}


def cloud(first, second):
    return {
        "hosts": [{"name": "a", **SIZE, **first}, {"name": "b", **SIZE, **second}],
        "flavors": [{"name": "m", "vcpus": 1, "ram": 1024}],
        "servers": [{"name": "s", "flavor": "m", "host": "a"}],
    }


def test_the_header_counts_the_warnings_that_are_listed(run, case, tmp_path):
    run("report", case("routed-segments"), *QUICK, "--html", page := tmp_path / "page.html")
    [linked] = re.findall(r'"#warnings">(\d+) warning', html := page.read_text())
    assert f"Warnings: {linked}<" in html and "Notes that bear on nothing" in html


def test_a_report_names_a_host_that_is_down_with_servers(run, tmp_path):
    (file := tmp_path / "cloud.json").write_text(json.dumps(cloud({"up": False}, {})))
    assert "a is down, and has 1 server" in words(run("report", file, *QUICK).out)


def test_waves_with_downtime_do_not_claim_to_stop_nobody(ask, case):
    assert "stops no guest." not in ask("moves", case("cpu-vendor-live"), "--waves", 1).said


def test_bare_metal_is_not_said_to_be_planned_as_kvm(ask, case):
    assert "KVM" not in ask("report", case("ironic")).said


@pytest.mark.parametrize(
    ("runs", "status"), [(["AARCH64"], "impossible"), (["AARCH64", "X86_64"], "optimal")]
)
def test_a_host_that_runs_only_arm_guests_takes_no_other(runs, status):
    target = {"traits": [f"COMPUTE_ARCH_{name}" for name in runs]}
    assert planner.moves(cloud({}, target), empty="a", workers=1).status == status
