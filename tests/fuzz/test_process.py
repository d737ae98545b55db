"""Limits under a memory cap, and writes that fail or are killed, each in a process of its own."""

import json
import os
import resource
import signal
import subprocess
import sys

import pytest

from instances.formats import limits
from instances.formats.files import write_text
from tests.fuzz.readers import FLEET

MEMORY, CPU_SECONDS = 500 * 2**20, 20
HOST, FLAVOR, GUEST = FLEET["hosts"][0], FLEET["flavors"][0], {"name": "g", "flavor": "small"}
MANY_HOSTS = [HOST | {"count": limits.HOSTS}]
SIXTEEN = [{"id": n, "memory_mb": 1} for n in range(16)]


def python(*arguments, caps, **streams):
    def cap():
        for kind, most in {resource.RLIMIT_CPU: CPU_SECONDS, **caps}.items():
            resource.setrlimit(kind, (most, most))

    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    command = [sys.executable, "-B", *map(str, arguments)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, preexec_fn=cap, text=True, env=environment, **streams)


def host(**fields):
    return {"hosts": [HOST | fields]}


def asking(specs=(), **fields):
    return {
        "flavors": [FLAVOR | {"extra_specs": dict(specs)} | fields],
        "pci_aliases": [{"name": "a", "vendor_id": "10de"}],
        "requests": [GUEST | {"count": limits.GUESTS}],
    }


def named(entries, **fields):
    return [{"name": f"n{number}", **fields} for number in range(entries)]


PAST_A_LIMIT = {
    "hosts": host(count=limits.HOSTS + 1),
    "hosts in all": {"hosts": named(100, count=limits.HOSTS)},
    "requests in all": {"requests": named(100, flavor="small", count=limits.GUESTS)},
    "servers in all": {"servers": named(100, flavor="small", host="h", count=limits.GUESTS)},
    "cells": host(count=limits.HOSTS, cells=[{"id": n, "memory_mb": 1} for n in range(65)]),
    "pools": host(pci=named(limits.POOLS + 1)),
    "providers": host(providers=named(limits.PROVIDERS + 1)),
    "cards": host(gpus=named(limits.CARDS + 1, model="A100", attach="pci")),
    "amount": host(inventories={"VCPU": limits.AMOUNT + 1}),
    "ratio": host(inventories={"VCPU": {"total": 1, "allocation_ratio": limits.RATIO + 1}}),
    "cost": host(cost=limits.WORTH + 1),
    "decimals": host(cost=1e-7),
    "name": host(name="h" * (limits.NAME_LENGTH + 1)),
    "text": {"description": "d" * (limits.TEXT_LENGTH + 1)},
    "time": {"requests": [GUEST | {"arrive": limits.TIME + 1}]},
    "vcpus": asking(vcpus=limits.GUEST_CPUS + 1),
    "guest cells": asking({"hw:numa_nodes": 128}, vcpus=limits.GUEST_CPUS),
    "devices": asking({"pci_passthrough:alias": f"a:{limits.DEVICES + 1}"}),
    "aliases": asking({"pci_passthrough:alias": ",".join(["a:1"] * 65)}),
    "groups": asking({f"resources{n}:VGPU": 1 for n in range(1, 66)} | {"group_policy": "none"}),
    "ports": {"requests": [GUEST | {"ports": [{"physical_network": "p"}] * 65}]},
    "hosts times aggregates": {"hosts": MANY_HOSTS, "aggregates": named(1000, hosts=["h"])},
    "hosts times shared": {"hosts": MANY_HOSTS, "shared_providers": named(1000, hosts=["h"])},
}
# Large products within the limits: copies must share what they have in common.
WITHIN = {
    "hosts times cells": host(count=20_000, cells=SIXTEEN, pci=named(limits.POOLS)),
    "vcpus times copies": asking({"hw:cpu_policy": "dedicated"}, vcpus=limits.GUEST_CPUS)
    | {"requests": [GUEST | {"count": 20_000}]},
    "a host listed over and over": {
        "hosts": [HOST | {"count": 20_000}],
        "aggregates": named(1, hosts=["h"] * 50_000),
    },
    "servers times devices": asking({"pci_passthrough:alias": f"a:{limits.DEVICES}"})
    | host(pci=named(16, vendor_id="10de", count=1000))
    | {"requests": [], "servers": [GUEST | {"host": "h", "count": 5000}]},
}
READ_EACH = """
import sys
from instances.errors import InputError
from instances.resolve import read_cloud
for path in sys.argv[1:]:
    try:
        read_cloud(path)
        print("accepted", flush=True)
    except InputError as error:
        print(error.cause, flush=True)
"""


def outcomes(folder, texts):
    for name, text in texts.items():
        (folder / name).write_text(text)
    paths = sorted(folder.iterdir())
    done = python("-c", READ_EACH, *paths, caps={resource.RLIMIT_AS: MEMORY})
    lines = done.stdout.splitlines()
    assert done.returncode == 0, (paths[len(lines)].name, done.stderr[-600:])
    return {path.name: line for path, line in zip(paths, lines, strict=True)}


def documents(cases):
    return {name: json.dumps(FLEET | fields) for name, fields in cases.items()}


def test_input_past_a_limit_is_refused_in_little_memory(tmp_path):
    with (tmp_path / "size").open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    texts = documents(PAST_A_LIMIT) | {"nesting": "[" * 10**6, "digits": "9" * 10**6}
    words = ("limit", "at most", "too deeply", "too many")
    causes = outcomes(tmp_path, texts)
    assert {n: cause for n, cause in causes.items() if not any(w in cause for w in words)} == {}


def test_large_products_load_in_little_memory(tmp_path):
    assert outcomes(tmp_path, documents(WITHIN)) == dict.fromkeys(WITHIN, "accepted")


@pytest.fixture
def regret(tmp_path):
    cloud = tmp_path / "cloud.json"
    cloud.write_text(json.dumps(FLEET | {"requests": [GUEST]}))
    return "regret", cloud, "--policy", "first-fit"


# Python ignores SIGXFSZ, so a write past the cap fails, as on a full disk. With the handler,
# the process is killed at that point, its file half written.
KILLED_MID_WRITE = """
import os, signal
from planner.cli import main
signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
main()
"""


@pytest.mark.parametrize("option", ["-o", "--html", "--csv"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_write_that_breaks_off_leaves_the_old_file(tmp_path, regret, option, killed):
    old = tmp_path / "old"
    old.write_text("yesterday's answer")
    program = ("-c", KILLED_MID_WRITE) if killed else ("-m", "planner")
    done = python(*program, *regret, option, old, caps={resource.RLIMIT_FSIZE: 40})
    assert old.read_text() == "yesterday's answer"
    assert done.returncode == (-signal.SIGKILL if killed else 2), done.stderr
    if not killed:
        assert f"{old}: cannot write it" in done.stderr
        assert {path.name for path in tmp_path.iterdir()} == {"cloud.json", "old"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = python("-m", "planner", "schema", caps={}, stdout=full)
    assert done.returncode == 2
    assert done.stderr == "error: standard output: cannot write it: No space left on device\n"


def test_a_lone_surrogate_is_written_as_its_escape(tmp_path):
    """A file name that is not UTF-8 reaches Python as one, and reports quote file names."""
    write_text(tmp_path / "page", "caf\udce9 é")
    assert (tmp_path / "page").read_text(encoding="utf-8") == "caf\\udce9 é"
