"""The log of a boot that the real Nova refused gives the cause that a replay gives."""

import json
import lzma
import os
from functools import cache
from pathlib import Path

import pytest

import planner
from tests.nova.refusals.clouds import CLOUDS

RECORDINGS = Path(os.environ.get("REFUSAL_RECORDINGS", Path(__file__).parent))
BOOTS = {r["name"]: (cloud, r) for cloud in CLOUDS.values() for r in cloud.instance["requests"]}
# Placement has one message for a class that is short, absent, or above max_unit.
LOGGED_AS = {"max_unit": "capacity", "inventory": "capacity"}
# A log has no alias's name, knows a group by its UUID, and has `large` as it was asked for.
UNNAMED = ("devices", "device_affinity", "affinity", "anti-affinity")
# The figures follow from the clouds by arithmetic.
SAYS = {
    "no-memory": "no provider can give 12 GiB of memory",
    "zone": "the aggregates of the zone east",
    "project-without-aggregate": "for the project stranger",
    "group-without-filter": "needs ServerGroupAntiAffinityFilter",
    "aggregate-key": "a, b: none of its aggregates has the key ssd",
    "aggregate-value": "have 'fast', and the flavor asks for 'general'",
    "capability-value": "a, b: it has 'QEMU', and the flavor asks for 'Xen'",
    "image-isolation": "allow 'ubuntu', and the image has 'windows'",
    "flavor-not-listed": "a, b: its aggregates' instance_type",
    "affinity": "b: the group's members are on a",
    "guests": "c: its guest count is 2, and max_instances_per_host is 2",
    "isolated-host": "d: only one of the host and the image is isolated",
    "too-few-cells": "a: it has 2 NUMA cells of the 4 needed",
    "few-2mb-pages": "in cells 0, 1 it has no 2MB pages, or fewer free than the 1024 needed",
    "dedicated-cpus-taken": "in cell 0 it has 2 free dedicated CPUs of the 4 needed; "
    "in cell 1 it has 3 free dedicated CPUs of the 4 needed",
    "device-mismatch": "a: it has 2 free devices that the alias or port does not match",
    "unrequested-pf": "1 free device of type-PF",
    "device-on-other-cell": "1 free device too far from the guest's NUMA cells",
    "shared-cpus-taken": "it would use 5 shared vCPUs, and may use 4",
    "cell-memory-taken": "it would use 9216 MiB of memory, and may use 8192 MiB",
    "pci-claim": "a: Claim pci failed",
}

pytestmark = pytest.mark.parametrize("release", ["2026.2", "2024.1"])


@cache
def recorded(release):
    return json.loads(lzma.decompress((RECORDINGS / f"{release}.json.xz").read_bytes()))


@pytest.fixture
def logs(tmp_path, release, name):
    for service, text in recorded(release)[name]["logs"].items():
        (tmp_path / f"{service}.log").write_text(text)
    return sorted(tmp_path.glob("*.log"))


def named(cause):
    sized = cause.kind == "pages" and cause.subject == "large"
    subject = "" if cause.kind in UNNAMED else "2MB" if sized else cause.subject
    return cause.stage, LOGGED_AS.get(cause.kind, cause.kind), subject


def hosts(cause):
    return {host for group in cause.groups for host in group.hosts}


@pytest.mark.parametrize("name", BOOTS)
def test_the_log_and_the_instance_give_one_cause(release, name, logs, tmp_path):
    cloud, request = BOOTS[name]
    (tmp_path / "nova.conf").write_text(cloud.conf)
    replayed = planner.explain(
        cloud.instance | {"requests": [request], "release": release},
        policy=tmp_path / "nova.conf",
        request=name,
    )
    logged = planner.explain(log=logs)
    entry, stage = logged.log[-1], recorded(release)[name]["stage"]
    assert replayed.stage == stage
    assert logged.stage == ("retries" if stage == "claim" else stage)
    assert SAYS.get(name, "") in logged.main_cause and not entry.unknown_lines
    causes = [cause for cause in entry.causes if cause.stage == stage and cause.kind != "build"]
    assert causes
    if stage != "prefilter":  # there the replay gives a reason, and asks no host
        expected = {named(cause): hosts(cause) for cause in replayed.causes}
        for cause in causes:
            assert hosts(cause) <= expected[named(cause)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("forced-host-full", "can give 6 VCPU"), ("forced-host-lacks-trait", "has the traits")],
)
def test_a_forced_host_is_named_by_its_provider(logs, cause):
    report = planner.explain(log=logs)
    provider = "".join(path.read_text() for path in logs).partition("in_tree=")[2][:36]
    assert cause in report.main_cause
    assert f"so only {provider} was considered" in "".join(report.log[-1].details)


@pytest.mark.parametrize("name", ["forced-host-full"])
def test_an_instance_gives_the_forced_provider_its_name(logs):
    provider = "".join(path.read_text() for path in logs).partition("in_tree=")[2][:36]
    instance = CLOUDS["placement"].instance
    forced = instance["hosts"][0] | {"id": provider}
    empty = {"hosts": [forced], "flavors": instance["flavors"]}
    report = planner.explain(empty, log=logs, flavor="no-vcpus")
    assert report.summary.startswith("The log is about a alone.")
