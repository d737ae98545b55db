"""`planner moves` and `report` on the research cloud and on clouds of up to 10,000 hosts."""

import lzma
import subprocess
import sys
from contextlib import contextmanager

from instances.formats.files import write_text
from instances.formats.json_file import read_json
from tests.benchmarks import instances
from tests.benchmarks.measure import gap, planner

COLUMNS = "Cloud", "Question", "Limit", "Value / bound", "Plan", "Time", "Memory", "Before"
QUESTIONS = (
    ("research", "--fit g.h100x8", 10, "-"),
    ("research", "--empty hw-bdw", 10, "-"),
    ("research", "--reclaim", 60, "-"),
    ("research", "--reclaim --reserve none", 60, "-"),
    ("research", "--waves 5", 60, "25 s"),
    ("running 1000", "--fit huge", 15, "-"),
    ("running 1000", "--reclaim --spare 0 --reserve none", 120, "21.8 s"),
    ("running 10000", "--reclaim", 60, "no plan"),
    ("running 10000", "--waves 100", 60, "no plan"),
)
KEEP_THE_SPARE = "--reclaim", "--reclaim --reserve none"
ANSWERED = 0, 3  # The research cloud has an extra spec that the default policy does not apply.


def research_cloud(data, scratch):
    packed = (data / "research-cloud" / "cloud.json.xz").read_bytes()
    write_text(path := scratch / "research.json", lzma.decompress(packed).decode())
    return path


def fatal_losses(instance):
    output = instance.with_suffix(".failures.json")
    planner("failures", instance, "-o", output, exit_codes=(0, 1, 3))
    report = read_json(output)
    if report["untried"]:
        raise RuntimeError(f"{instance.name}: some losses were not tried")
    return {host for case in report["failing"] for host in case["hosts"]}


def measured(instance, question, seconds, confirm):
    output, after = instance.with_suffix(".plan.json"), instance.with_suffix(".after.json")
    options = "--time-limit", seconds, "--workers", 2, "-o", output
    options += ("--save", after) if (spare := confirm and question in KEEP_THE_SPARE) else ()
    run = planner("moves", instance, *question.split(), *options, exit_codes=ANSWERED)
    planner("verify", instance, output, exit_codes=ANSWERED)
    if spare and (new := fatal_losses(after) - fatal_losses(instance)):
        raise RuntimeError(f"the plan does not keep the spare: {sorted(new)}")
    plan = read_json(output)
    name, first = next(iter(plan["objectives"].items()))
    said = f"moves: {len(plan['moves']):,}"
    said += f", hosts emptied: {len(plan['emptied']):,}" if plan["emptied"] else ""
    if plan.get("waves"):
        waves, moves = (gap(plan["objectives"][key]) for key in ("waves", "moves"))
        said = f"waves: {waves}, moves: {moves}"
    return f"`{name}` {gap(first)}", said, *run.cells()


def reported(instance, *options):
    """The report under its default time limit."""
    output, page = instance.with_suffix(".report.json"), instance.with_suffix(".html")
    options += "--workers", 2, "-o", output, "--html", page
    run = planner("report", instance, *options)
    report = read_json(output)
    plan, late = report["reclaim"], ", ".join(report["unfinished"]) or "none"
    freed = gap({"value": plan["cost_freed"], "bound": plan["most_cost_freed"]})
    said = f"moves: {len(plan['moves']):,}, hosts emptied: {plan['hosts']:,}, unfinished: {late}"
    return f"`cost_freed` {freed}", said, *run.cells()


@contextmanager
def busy_cores(count):
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in busy:
            process.kill()
            process.wait()


def repeated(instance, *options):
    """The first of five reports, which must agree in all but their time stamps."""
    cells, answers = [], []
    for busy in (0, 0, 0, 2, 2):
        with busy_cores(busy):
            cells.append(reported(instance, *options))
        answers.append(read_json(instance.with_suffix(".report.json")) | {"time": 0, "date": 0})
    if any(answer != answers[0] for answer in answers):
        raise RuntimeError("the reports differ")
    return cells[0]


def rows(data, scratch):
    clouds = {"research": research_cloud(data, scratch)}
    clouds |= {f"running {n}": instances.fleet(scratch, "running", n, 1) for n in (1000, 10000)}
    for cloud, question, seconds, before in QUESTIONS:
        cells = measured(clouds[cloud], question, seconds, confirm=cloud != "running 10000")
        yield cloud, f"`{question}`", f"{seconds} s", *cells, before
    policy = "--policy", data / "research-cloud" / "nova.conf"
    yield "research", "`report`", "default", *repeated(clouds["research"], *policy), "44 s"
    for cloud, before in ("running 1000", "145 s"), ("running 10000", "unfinished"):
        yield cloud, "`report`", "default", *reported(clouds[cloud]), before
