"""What holds for the report of every command."""

import csv
import json

import pytest

import planner
from planner.report import pages
from planner.report.blocks import Page, Section, Table, Text
from planner.report.terminal import terminal_text

# It is long, and has hyphens at which a careless renderer would break it.
HOST = "compute-rack-17-shelf-3-east"
CLOUD = {
    "name": "<b>[red]",
    "notes": ["=1+1 <i>"],
    "hosts": [{"name": HOST, "count": 2, "inventories": {"VCPU": 8, "MEMORY_MB": 2**21}}],
    "flavors": [
        {"name": "=half", "vcpus": 4, "ram": 4096},
        {"name": "all", "vcpus": 8, "ram": 8192},
    ],
    "servers": [{"name": "old", "flavor": "=half", "host": f"{HOST}-1"}],
    "requests": [{"name": "web", "flavor": "=half"}, {"name": "db", "flavor": "all"}],
}
STUDY = {"base": "cloud.json", "scenarios": [{"name": "more", "add_hosts": [{"like": HOST}]}]}
COMMANDS = [
    "solve cloud.json",
    "simulate cloud.json",
    "regret cloud.json --shuffles 2",
    "verify cloud.json result.json",
    "explain cloud.json",
    "audit cloud.json",
    "counterexample cloud.json",
    "tune cloud.json --trials 2 --orders 5 --workers 1",
    "rebalance cloud.json",
    "capacity cloud.json",
    "failures cloud.json",
    f"moves cloud.json --empty {HOST}-1",
    "whatif study.json --workers 1 --cache runs",
    "buy cloud.json",
    "report cloud.json",
    "layouts example:edge-site",
    "policies",
    "examples",
]


def tables(blocks):
    for block in blocks:
        if isinstance(block, Section):
            yield from tables(block.blocks)
        elif isinstance(block, Table):
            yield block


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_a_report_reaches_the_terminal_html_and_csv(command, run, saved, tmp_path, monkeypatch):
    drawn, original = [], pages.page_of

    def page_of(*arguments, **options):
        drawn.append(original(*arguments, **options))
        return drawn[-1]

    monkeypatch.setattr(pages, "page_of", page_of)
    saved(CLOUD), saved(STUDY, "study.json")
    saved({"placements": [{"request": "db", "host": f"{HOST}-1"}]}, "result.json")
    done = run(*command.split(), "--html", "page.html", "--csv", "table.csv")
    assert done.code in (0, 1), done.err
    html = (tmp_path / "page.html").read_text()
    assert "<h1>" in html
    if "cloud.json" in command or "study.json" in command:
        assert "=1+1 <i>" in done.out
        assert "=1+1 &lt;i&gt;" in html
    assert "<b>[red]" not in html
    assert done.out.count("compute-") == done.out.count(HOST)
    assert "MEMORY_MB" not in done.out
    for row in csv.reader((tmp_path / "table.csv").read_text().splitlines()):
        assert not any(cell.startswith("=") for cell in row)
    [page] = drawn
    for table in tables(page.content(html=True)):
        assert len(set(table.titles)) == len(table.titles)
        assert {len(row) for row in table.rows} == {len(table.titles)}


def test_the_api_writes_what_the_command_does(run, saved, tmp_path):
    done = run("capacity", saved(CLOUD), "--html", "page.html", "-o", "answer.json")
    report = planner.capacity(CLOUD)
    assert planner.render(report, "html") == (tmp_path / "page.html").read_text()
    assert json.loads(planner.render(report, "json")) == json.loads(
        (tmp_path / "answer.json").read_text()
    )
    assert done.out.startswith(planner.render(report))


def test_sizes_print_in_gib_and_tib():
    text = planner.render(planner.solve(CLOUD), instance=CLOUD)
    assert " ".join(text.split()).count("Memory 4 GiB 12 GiB 4 TiB") == 1


def test_figures_that_do_not_fit_continue_below_and_nothing_is_cut():
    titles = [f"Figure{n}" for n in range(12)]
    table = Table(["Host"], titles, [(HOST, *range(10**9, 10**9 + 12))])
    lines = terminal_text(Page("", Text(""), [table])).splitlines()
    assert max(map(len, lines)) <= 80
    words = [word for line in lines for word in line.split()]
    assert words.count(HOST) == words.count("Host") == 4
    assert all(f"{figure:,}" in words for figure in range(10**9, 10**9 + 12))
