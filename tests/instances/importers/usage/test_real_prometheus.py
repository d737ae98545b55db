"""A real Prometheus gives the same instance as the CSV of its series. See `make prometheus`."""

import random
import re
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from urllib.request import urlopen

import pytest

from instances.importers.usage.replies import CPU, DELAY, INFO, RSS
from tests.instances.importers.usage.clouds import CLOUD, DB, GAP, T0, WEB, attached, samples
from tests.paths import TESTS

pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="needs Prometheus"
)
INTERVALS = 40 * 288  # more than the 11,000 points of one query
RESTART, MIGRATION, OUTAGE = 500, 11_400, range(11_000, 11_020)
PERIOD = {"usage_days": 41, "usage_until": str(T0 + 300 * INTERVALS + 3600)}


def measurements():
    """The CSV's rows and the samples by series. libvirt measures `web`, and Ceilometer `db`."""
    rng, rows, points = random.Random(0), ["server,time,cpu,memory"], {}
    counters = dict.fromkeys([("a", "cpu"), ("a", 0), ("a", 1), "db"], 5000)

    def note(metric, labels, at, value):
        points.setdefault(f"{metric}{{{labels}}}", {})[T0 + 300 * at] = value

    for at in range(INTERVALS):
        host = "a" if at < MIGRATION else "b"
        labels = f'domain="instance-1",instance="{host}"'
        growth = {
            "cpu": 6 * rng.randint(0, 150),
            0: 6 * rng.randint(0, 9),
            1: 6 * rng.randint(0, 9),
        }
        memory, db = 20 * rng.randint(50, 200), 6 * rng.randint(1, 200)
        for part, seconds in growth.items():
            before = counters.get((host, part), 0)
            if at == RESTART:
                before, counters[host, part] = counters[host, part], 0
            after = counters[host, part] = counters.get((host, part), 0) + seconds
            metric, own = (CPU, labels) if part == "cpu" else (DELAY, f'{labels},vcpu="{part}"')
            if at not in OUTAGE:
                note(metric, own, at, before)
                note(metric, own, at + 1, after)
        if at not in OUTAGE:
            note(RSS, labels, at, memory * 2**20)
            note(INFO, f'{labels},instance_id="{WEB}",instance_name="web"', at, 1)
            rows.append(f"web,{T0 + 300 * at},{sum(growth.values()) / 300},{memory}")
        note("ceilometer_cpu", f'resource="{DB}"', at, counters["db"] * 10**9)
        counters["db"] += db
        note("ceilometer_cpu", f'resource="{DB}"', at + 1, counters["db"] * 10**9)
        note("ceilometer_memory_usage", f'resource="{DB}"', at, memory)
        rows.append(f"db,{T0 + 300 * at},{db / 300},{memory}")
    return rows, points


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """The server's URL, and the CSV file."""
    folder = tmp_path_factory.mktemp("prometheus")
    rows, points = measurements()
    (folder / "use.csv").write_text("\n".join(rows))
    lines = (f"{key} {v} {t}\n" for key in sorted(points) for t, v in points[key].items())
    (folder / "samples.txt").write_text("".join(lines) + "# EOF\n")
    (folder / "prometheus.yml").write_text("")
    fill = "promtool tsdb create-blocks-from openmetrics --max-block-duration=500h samples.txt data"
    subprocess.run(fill.split(), cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = (
        "--config.file=prometheus.yml --storage.tsdb.path=data --storage.tsdb.retention.time=99y"
    )
    command = ["prometheus", *options.split(), f"--web.listen-address={address}"]
    server = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with suppress(OSError), urlopen(f"http://{address}/-/ready"):
                break
            time.sleep(0.1)
        yield f"http://{address}", folder / "use.csv"
    finally:
        server.terminate()
        server.wait()


def test_its_url_gives_the_instance_of_the_csv(filled):
    url, table = filled
    expected = attached(table, CLOUD)
    assert expected["usage"]["intervals"] == INTERVALS
    assert samples(expected).count(GAP) == len(OUTAGE)
    assert attached(url, **PERIOD) == expected


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manuals_commands_save_the_same(filled, tmp_path):
    url, table = filled
    manual = (TESTS.parent / "docs/operators/usage-sources.md").read_text()
    [script] = [s for s in re.findall(r"```\w*\n(.*?)```", manual, re.DOTALL) if "curl" in s]
    script = re.sub(r"(?m)^url=.*", f"url={url}", script)
    script = script.replace("$(date +%s)", str(T0 + 300 * INTERVALS))
    subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, check=True)
    assert attached(tmp_path / "replies") == attached(table, usage_days=30)
