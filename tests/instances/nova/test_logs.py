"""The log reader, on logs that Nova 34 wrote and on the forms in which people paste them."""

import gzip
import json
import re
import textwrap
from dataclasses import asdict
from itertools import zip_longest

import pytest

from instances.errors import InputError
from instances.nova.logs import read_log
from tests.paths import TESTS

RECORDED = TESTS / "openstack/recordings/logs"
STAGES = {
    "filter": "NUMATopologyFilter",
    "placement": "placement",
    "retries": "retries",
    "lands": "selected",
}
ID = "req-11111111-2222-3333-4444-555555555555"
GUEST = "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"


def logs(case, level="debug"):
    return sorted((RECORDED / case).glob(f"*-{level}.log"))


def lines_of(case):
    return [line for path in logs(case) for line in path.read_text().splitlines()]


def truth(case):
    return json.loads((RECORDED / case / "truth.json").read_text())


def facts(request):
    return asdict(request) | {"meaning": request.meaning}


@pytest.fixture
def read(tmp_path):
    def read(text, request_id=None):
        (tmp_path / "pasted.log").write_bytes(text.encode())
        return read_log(tmp_path / "pasted.log", request_id)

    return read


@pytest.mark.parametrize("case", STAGES)
@pytest.mark.parametrize("order", [list, reversed])
def test_a_recorded_log_tells_what_nova_did(case, order):
    real = truth(case)
    [request] = read_log(order(logs(case)), real["request_id"])
    assert request.stage == STAGES[case]
    counts = [("placement", real["placement"]), *real["filters"].items()]
    assert [step[:2] for step in request.funnel] == [(name, len(left)) for name, left in counts]
    assert request.selected_hosts == real["attempts"]
    builds = {r.host: r.reason for r in request.refusals if r.kind == "build"}
    assert builds == real["failed_claims"]


@pytest.mark.parametrize("case", ["filter", "placement", "retries"])
def test_info_level_is_enough_for_the_stage(case):
    [request] = read_log(logs(case, "info"), truth(case)["instance_id"])
    assert request.stage == STAGES[case]


def test_hosts_resources_and_traits():
    [request] = read_log(logs("filter"), truth("filter")["request_id"])
    assert {s.stage: sorted(s.hosts) for s in request.funnel[1:]} == truth("filter")["filters"]
    assert request.resources == {"DISK_GB": 10, "MEMORY_MB": 4096, "PCPU": 6}
    assert request.required_traits == ["OWNER_NOVA"]
    assert request.forbidden_traits == ["COMPUTE_STATUS_DISABLED"]


def as_json(line):
    ids = re.findall(r"req-[-\w]+", line[:200])
    context = dict(zip(("request_id", "global_request_id"), reversed(ids), strict=False))
    return json.dumps({"message": line.partition("] ")[2] if ids else line, "context": context})


PASTES = {
    "crlf": lambda line: line + "\r",
    "grep": lambda line: f"/var/log/nova/nova.log:812:{line}",
    "journald": lambda line: f"Dec 25 13:51:17 ctl nova[7]: {line[30:]} {{{{(pid=7) f a.py:1}}}}",
    "colour": lambda line: line.replace(" [", " \x1b[01;36m[", 1) + "\x1b[00m",
    "literal colour": lambda line: line.replace("] ", "] \\x1b[01;35m", 1) + "\\x1b[00m",
    "python 2": lambda line: re.sub(r"(\(|, |\[)'", r"\1u'", line),
    "mail": lambda line: textwrap.fill(line, 72, initial_indent="> ", subsequent_indent="> "),
    "terminal": lambda line: "\n".join(line[n : n + 80] for n in range(0, len(line), 80)),
    "curly quotes": lambda line: line.replace("'", "\u2019"),
    "json": as_json,
    "docker": lambda line: json.dumps({"log": line + "\n", "stream": "stderr"}),
}


@pytest.mark.parametrize("paste", PASTES)
@pytest.mark.parametrize("case", STAGES)
def test_a_pasted_log_reads_like_the_original(read, case, paste):
    wanted = truth(case)["request_id"]
    [pasted] = read("\n".join(map(PASTES[paste], lines_of(case))), wanted)
    assert facts(pasted) == facts(read_log(logs(case), wanted)[0])


def test_interleaved_requests_stay_apart(read):
    cases = ("filter", "placement", "retries")
    each = [[line for line in lines_of(case) if "req-" in line] for case in cases]
    found = read("\n".join(line for row in zip_longest(*each, fillvalue="") for line in row))
    stages = {request.request_id: request.stage for request in found}
    assert [stages[truth(case)["request_id"]] for case in cases] == [STAGES[c] for c in cases]


@pytest.mark.parametrize(
    ("text", "stage"),
    [
        ("No valid host was found. ", "placement"),
        ("No valid host was found. There are not enough hosts available.", "filters-or-claim"),
        ("Filter RamFilter returned 0 hosts", "RamFilter"),
        ("Unable to successfully claim against any host.", "claim"),
        ("Exhausted all hosts available for retrying build failures for instance x.", "retries"),
        ("Starting with 4 host(s)", "unknown"),
    ],
)
def test_a_bare_message_names_the_stage(read, text, stage):
    assert [request.stage for request in read(text)] == [stage]


def test_the_rest_of_a_line_is_never_kept(read):
    [request] = read(
        f"INFO placement.requestlog [{ID} gAAAAsecret] X-Auth-Token: gAAAAsecret "
        '"GET /allocation_candidates?token=gAAAAsecret&resources=VCPU:2&resources1=VCPU:1"\n'
        f"WARNING nova.scheduler.utils [{ID}] Exceeded max scheduling attempts 3 for instance "
        f"{GUEST}. Last exception: mysql://nova:secret@db"
    )
    assert (request.resources, request.instance_ids) == ({"VCPU": 3}, [GUEST])
    assert "secret" not in json.dumps(facts(request))


def test_a_rotated_log_is_read(tmp_path):
    packed = gzip.compress(b"Filter ComputeFilter returned 0 hosts")
    (tmp_path / "log.gz").write_bytes(packed)
    assert read_log(tmp_path / "log.gz")[0].stage == "ComputeFilter"
    (tmp_path / "log.gz").write_bytes(packed[:-12])
    with pytest.raises(InputError, match="not a whole gzip file"):
        read_log(tmp_path / "log.gz")


def test_errors_name_the_cause(read, tmp_path):
    with pytest.raises(InputError, match="no line is about scheduling"):
        read("hello")
    with pytest.raises(InputError, match=f"there are {ID}"):
        read(f"INFO nova.filters [{ID}] Filter X returned 0 hosts", "req-other")
    with pytest.raises(InputError, match="cannot read it"):
        read_log(tmp_path / "absent.log")
