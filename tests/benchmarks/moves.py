"""`planner moves` and `report` on the research cloud and on a cloud of a thousand hosts."""

import lzma

from instances.formats.files import write_text
from instances.formats.json_file import read_json
from tests.benchmarks import instances
from tests.benchmarks.measure import gap, planner

COLUMNS = "Cloud", "Question", "Limit", "Value / bound", "Plan", "Time", "Memory"
QUESTIONS = (
    ("research", "--fit g.h100x8", 10),
    ("research", "--empty hw-bdw", 10),
    ("research", "--reclaim", 60),
    ("research", "--reclaim --reserve none", 60),
    ("research", "--waves 5", 60),
    ("running 1000", "--fit huge", 15),
    ("running 1000", "--reclaim --spare 0 --reserve none", 120),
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


def measured(instance, question, seconds):
    output, after = instance.with_suffix(".plan.json"), instance.with_suffix(".after.json")
    options = "--time-limit", seconds, "--workers", 2, "-o", output
    options += ("--save", after) if (spare := question in KEEP_THE_SPARE) else ()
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
    """The report with all of its parts, under its default time limit."""
    output, page = instance.with_suffix(".report.json"), instance.with_suffix(".html")
    options += "--growth", 2, "--workers", 2, "-o", output, "--html", page
    run = planner("report", instance, *options)
    report = read_json(output)
    plan, late = report["reclaim"], ", ".join(report["unfinished"]) or "none"
    freed = gap({"value": plan["cost_freed"], "bound": plan["most_cost_freed"]})
    said = f"moves: {len(plan['moves']):,}, hosts emptied: {plan['hosts']:,}, unfinished: {late}"
    return f"`cost_freed` {freed}", said, *run.cells()


def rows(data, scratch):
    clouds = {
        "research": research_cloud(data, scratch),
        "running 1000": instances.fleet(scratch, "running", 1000, 1),
    }
    for cloud, question, seconds in QUESTIONS:
        yield cloud, f"`{question}`", f"{seconds} s", *measured(clouds[cloud], question, seconds)
    policy = "--policy", data / "research-cloud" / "nova.conf"
    yield "research", "`report`", "default", *reported(clouds["research"], *policy)
    yield "running 1000", "`report`", "default", *reported(clouds["running 1000"])
