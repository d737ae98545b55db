"""Use from CSV files, and what the commands do with any use."""

import json
import random

import pytest

import planner
from instances.importers.usage import csv_blocks
from tests.instances.importers.usage.clouds import CLOUD, DB, GAP, T0, WEB, attached, samples

HEADER = "server,time,cpu,memory\n"


@pytest.fixture
def table(tmp_path):
    def table(text, encoding="utf-8"):
        (path := tmp_path / "use.csv").write_bytes(text.encode(encoding))
        return path

    return table


def rows(points, name="web"):
    return "".join(f"{name},{T0 + time},{cpu},2000\n" for time, cpu in points)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}web,{T0},1,1000\nweb,{T0 + 300},2.5,2000",
        f"{HEADER}{WEB.upper()},2026-01-01,1,1000\r\nweb,2026-01-01T02:05:00+02:00,2.5,2000\r\n",
        f"Relevé\n\nCPU;Server;Memory;Time\n1;web;1000;{T0}\n;;;\n2,5; web ;2000,0;{T0 + 300}\n",
        f'server,time,cpu (cores),memory_kb\n"web",{T0},1,1024000\n\nweb,{T0 + 300},2.5,2048000\n',
        f"{HEADER}web,2026-01-01 00:00 UTC,1000m,1000 MiB\nweb,{T0 + 300},2.5,1.953125GB\n,,,\n",
    ],
)
def test_spellings(table, text, encoding):
    found = attached(table(text, encoding))
    assert found["usage"] == {"start": T0, "step": 300, "intervals": 2}
    assert (samples(found), samples(found, resource="memory")) == ([50, 125], [50, 100])


@pytest.mark.parametrize(
    ("points", "step", "expected"),
    [
        ([(600, 3), (0, 1), (300, 2), (0, 1), (300, 0)], 300, [50, 100, 150]),
        ([(-3, 1), (304, 2), (598, 3), (901, 4)], 300, [50, 100, 150, 200]),
        ([(147, 1), (452, 2), (746, 3), (1051, 4)], 300, [50, 100, 150, 200]),
        ([(60 * n, n % 5) for n in range(10)], 300, [100, 100]),
        ([(0, 1), (300, 1), (1200, 2), (1500, 2)], 300, [50, 50, GAP, GAP, 100, 100]),
        ([(0, 1), (3600, 2), (7200, "")], 3600, [50, 100]),
        (
            [(0, 1), (900, 2), (1800, 3), *((2700 + 300 * n, 4) for n in range(6))],
            300,
            None,
        ),
    ],
    ids=["repeats", "jitter", "halfway", "minutes", "gap", "hours", "uneven"],
)
def test_times(table, points, step, expected):
    found = attached(table(HEADER + rows(points)))
    assert (found["usage"]["start"], found["usage"]["step"]) == (T0, step)
    assert samples(found) == (expected or [50] * 3 + [100] * 3 + [150] * 3 + [200] * 6)


def test_two_samples_far_apart_measure_no_day(table):
    cloud = planner.load(attached(table(HEADER + rows([(0, 0.1), (9 * 86_400, 0.1)]))))
    assert not cloud.measured


def test_blocks_in_any_order(table, monkeypatch):
    monkeypatch.setattr(csv_blocks, "BLOCK_CHARACTERS", 2000)
    points = [(300 * n, n % 200 / 50) for n in range(400)]
    lines = (rows(points) + rows(points[::-1][:100], DB)).splitlines(keepends=True)
    random.Random(0).shuffle(lines)
    found = attached(table(HEADER + "".join(lines)))
    assert samples(found) == [*range(200)] * 2
    assert samples(found, "db") == [GAP] * 300 + [*range(100, 200)]
    with pytest.raises(planner.InputError, match="line 502, column cpu"):
        attached(table(HEADER + "".join(lines) + rows([(0, -1)])))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{HEADER}web,{T0},45,1000", "line 2, column cpu: web cannot use 45 CPUs.*percent"),
        (f"{HEADER}web,{T0},3%,1000", "percentage"),
        (f"server,time,cpu %\nweb,{T0},3", "line 1: a percentage"),
        (f"{HEADER}web,{T0},1,2147483648", "column memory.*bytes"),
        (f"{HEADER}web,{T0},1,3.5", "looks like GiB or percent"),
        (f'{HEADER}web,{T0},1,"2,048"', "ambiguous"),
        (f"server;time;cpu;memory\nweb;{T0};1;2.048", "ambiguous"),
        (f"{HEADER}web,{T0},1,5,1000", "5 cells, but the header has 4"),
        (f"{HEADER}web,{T0},1,1000\nweb,17", "line 3: only 2"),
        (f"{HEADER}web,{T0}000,1,1000", "milliseconds"),
        (f"{HEADER}web,46023.5,1,1000", "day number"),
        (f"{HEADER}web,01/02/2026,1,1000", "ISO date"),
        (f"{HEADER}web,,1,1000", "column time: it is empty"),
        (f"{HEADER},{T0},1,1000", "column server: it is empty"),
        (f"{HEADER}web,{T0},inf,1000", "should be a number"),
        (HEADER + rows([(-T0, 1), (0, 1), (300, 1)]), "from 1970-01-01.*--usage-days"),
        (f"{HEADER}www,{T0},1,1000", "no series of CPU use matches a server. It has www"),
        (f"server,time,cpu,memroy_\nweb,{T0},1,1000".replace("memroy_", "memor"), "misspelt"),
        (HEADER, "no rows"),
    ],
)
def test_refusals(table, text, cause):
    with pytest.raises(planner.InputError, match=cause):
        attached(table(text))


def test_a_name_that_two_servers_had_is_refused(table):
    twins = [server | {"name": f"web-{server['id'][:8]}"} for server in CLOUD["servers"]]
    with pytest.raises(planner.InputError, match="line 2, column server: 'web' is ambiguous"):
        attached(table(HEADER + rows([(0, 1)])), CLOUD | {"servers": twins})


def test_an_accent_may_be_a_character_of_its_own(table):
    cloud = CLOUD | {"servers": [{"name": "caf\u00e9", "flavor": "m", "host": "h"}]}
    found = attached(table(HEADER + rows([(0, 1)], "cafe\u0301")), cloud)
    assert samples(found, "caf\u00e9") == [50]


def test_copies_are_spelt_out_and_old_use_is_replaced(table):
    copies = [{"name": name, "count": 2, "flavor": "m", "host": "h"} for name in "ab"]
    first = attached(table(HEADER + rows([(0, 1)], "a-2")), CLOUD | {"servers": copies})
    assert [s["name"] for s in first["servers"]] == ["a-1", "a-2", "b"]
    assert samples(first, "a-2") == [50]
    second = attached(table(HEADER + rows([(0, 2), (300, 2)], "b-1")), first)
    assert [s["name"] for s in second["servers"] if "usage" in s] == ["b-1"]
    planner.load(second)


def test_the_period_can_be_chosen(table):
    path = table(HEADER + rows((3600 * n, n // 24) for n in range(96)))
    assert samples(attached(path, usage_days=1)) == [150] * 24
    assert samples(attached(path, usage_days=1, usage_until="2026-01-03")) == [50] * 24


def test_the_command_says_what_was_measured(run, saved, table):
    path = table(HEADER + rows((300 * n, 1) for n in range(576)) + rows([(0, 1)], "gone"))
    done = run("reshape", saved(CLOUD), "--usage", path, "-o", "used.json")
    assert "Measured 1 of 2 servers for 2 days, from 2026-01-01 00:00 to 2026-01-03" in done.err
    assert "match no running server: gone" in done.err
    assert "under a day of CPU samples: db" in done.err
    hidden = run("reshape", saved(CLOUD), "--usage", path, "--anonymize")
    assert samples(json.loads(hidden.out), "server-2") == [50] * 576
    assert "gone" not in hidden.out + hidden.err
    repacked = run("reshape", "used.json", "--servers-as-requests")
    assert "measured use is dropped" in repacked.err and '"usage"' not in repacked.out
    assert "input" in run("reshape", saved(CLOUD), "--usage", path, "-o", path).err
