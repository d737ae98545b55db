"""Use from saved replies, and from a stand-in for Prometheus on loopback."""

import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import planner
from instances.importers.usage.replies import CPU, DELAY, INFO, RSS
from tests.instances.importers.usage.clouds import (
    CLOUD,
    DB,
    GAP,
    T0,
    WEB,
    attached,
    reply,
    samples,
    series,
)

ON_A, ON_B = ({"domain": "instance-1", "instance": host} for host in "ab")
OWNER = series(INFO, [1], **ON_A, instance_id=WEB, instance_name="old name")


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ([series(CPU, [900, 1200, 600, 900], **ON_A)], [50, 100, 50]),
        ([series(CPU, [9e6 + 300 * n for n in (0, 1, 0, 1, 2)], **ON_A)], [50, GAP, 50, 50]),
        ([series(CPU, [0, 300, 600, 600, None, 9000, 9600], **ON_A)], [50, 50, GAP, GAP, GAP, 100]),
        ([series(CPU, [0, 300, 300, 600, 900], **ON_A)], [50, 0, 50, 50]),
        (
            [series(CPU, [0, 300, 330], **ON_A), series(CPU, [None, 0, 600, 1500], **ON_B)],
            [50, 100, 150],
        ),
        (
            [series(CPU, [0, 300, 600], **ON_A)]
            + [series(DELAY, [0, 150, 180], **ON_A, vcpu=vcpu) for vcpu in "01"],
            [100, 60],
        ),
    ],
    ids=["reset", "slip", "gap", "idle", "migration", "delay"],
)
def test_libvirt_counters(saved, result, expected):
    assert samples(attached(saved(reply(*result, OWNER)))) == expected


def test_a_folder_of_overlapping_replies(saved, tmp_path):
    saved(reply(series(CPU, [None, 300, 900, 1800], **ON_A)), "a.json")
    saved(reply(series(CPU, [0, 300, 900], **ON_A)), "b.json")
    saved(reply(series(RSS, [1000 * 2**20] * 4, **ON_A), OWNER), "c.json")
    found = attached(tmp_path)
    assert (samples(found), samples(found, resource="memory")) == ([50, 100, 150], [50] * 3)


def test_two_cells_may_have_a_domain_of_one_name(saved):
    other = series(INFO, [1], **ON_B, instance_id=DB)
    counters = series(CPU, [0, 300], **ON_A), series(CPU, [0, 600], **ON_B)
    found = attached(saved(reply(OWNER, other, *counters)))
    assert (samples(found), samples(found, "db")) == ([50], [100])


def test_ceilometer_that_polls_every_ten_minutes(saved):
    cpu = series("ceilometer_cpu", [n * 600e9 for n in (0, 0, 1, 1, 3, 3, 4)], resource=WEB)
    memory = series("ceilometer_memory_usage", [2000] * 7, resource=WEB)
    deleted = series("ceilometer_cpu", [0, 900e9], resource="gone", resource_name="web:instance-9")
    found = attached(saved(reply(cpu, memory, deleted)))
    assert found["usage"]["step"] == 600
    assert (samples(found), samples(found, resource="memory")) == ([50, 100, 50], [100] * 3)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"status": "error", "error": "exceeded maximum resolution"}, "maximum resolution"),
        (reply(OWNER) | {"warnings": ["a store is down"]}, "may lack samples.*store is down"),
        (reply(series(CPU, [0, 300], **ON_A)), f"instance-1 .which has no {INFO}"),
        (reply({"metric": ON_A, "values": []}), "without rate"),
        (reply(series(CPU, ["x"], **ON_A)), r"result\[0\].values"),
        (reply(), "no samples"),
    ],
)
def test_bad_replies(saved, document, cause):
    with pytest.raises(planner.InputError, match=cause):
        attached(saved(document))


@pytest.fixture
def serve():
    """Starts a server whose `answer(path, authorization)` gives a status, headers and a body."""
    servers = []

    def serve(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, body = answer(self.path, self.headers["Authorization"])
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        servers.append(server := HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        return f"127.0.0.1:{server.server_port}"

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_redirect_gets_no_credentials(serve):
    first, second = set(), set()

    def final(path, authorization):
        second.add(authorization)
        return 200, {}, reply(OWNER, series(CPU, [0, 300], **ON_A))

    def redirect(path, authorization):
        first.add(authorization)
        return 302, {"Location": f"http://{target}{path}"}, ""

    target = serve(final)
    url = f"http://admin:p%2Fw@{serve(redirect)}"
    assert samples(attached(url, usage_days=1, usage_until=str(T0 + 600))) == [50]
    assert (first, second) == ({"Basic " + b64encode(b"admin:p/w").decode()}, {None})


@pytest.mark.parametrize("status", [200, 401, 422])
@pytest.mark.parametrize(
    "url",
    [
        "http://admin:hunter2@{}",
        "http://admin:hunter2/x@{}",
        "http://{}/?key=hunter2",
        "http://admin@{}",
        "http://{}",
        "admin:hunter2@{}",
    ],
)
def test_no_error_holds_a_credential(serve, run, saved, monkeypatch, url, status):
    monkeypatch.setenv("PLANNER_PROMETHEUS_PASSWORD", "hunter2")
    monkeypatch.setenv("PLANNER_PROMETHEUS_TOKEN", "hunter2-token")
    address = serve(lambda *request: (status, {}, {"status": "error", "error": str(request)}))
    done = run("reshape", saved(CLOUD), "--usage", url.format(address))
    assert done.code == 2
    assert "hunter2" not in done.err and b64encode(b"admin:hunter2").decode() not in done.err
