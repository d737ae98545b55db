"""planner beside its peers, on vector packing instances with a published optimum."""

import csv
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from random import Random
from typing import NamedTuple

from instances.formats.files import read_text, write_text
from instances.importers.traces.vbp import read_vbp
from instances.resolve import read_cloud
from tests.benchmarks.peers.race import CONTENDERS, CORES, NOT_RUN, Heat, race

COLUMNS = (
    "Family",
    "Contender",
    "No answer",
    "At the optimum",
    "Excess bins",
    "planner's, on the same instances",
    "Beats planner on",
)
FAMILIES = "Panigrahy", "New", "Triplet"
EACH, SECONDS, SEED = 15, 4, 2
PUBLISHED = "Best published heuristic"
MOST_NAMED = 5


class Case(NamedTuple):
    name: str
    heat: Heat
    published: int


def sample(folder, family, scratch):
    with tarfile.open(folder / f"{family}_instances.tar.gz") as archive:
        files = {
            Path(member.name).stem: archive.extractfile(member).read()
            for member in archive
            if member.isfile() and member.name.endswith(".vbp")
        }
    summary = read_text(folder / f"{family}_summary_known.csv").splitlines()
    known = {
        line["instance_name"]: line
        for line in csv.DictReader(summary, delimiter="\t")
        if int(line["OPT"]) > 0 and b"-" not in files[line["instance_name"]]
    }
    for name in Random(SEED).sample(sorted(known), EACH):
        source = scratch / f"{family}-{name}.vbp"
        source.write_bytes(files[name])
        heat = Heat(source.with_suffix(".json"), SECONDS, int(known[name]["OPT"]))
        write_text(heat.instance, read_vbp(source).to_json())
        yield Case(name, heat, int(known[name]["best_overall"]))


def excesses(case, idle_cores):
    """By contender that ran: its bins above the optimum, or None unless it packed every item."""
    cloud, optimum = read_cloud(case.heat.instance), case.heat.optimum
    core = idle_cores.get()
    try:
        finishes = {name: race(name, case.heat, cloud, [core]) for name in CONTENDERS}
    finally:
        idle_cores.put(core)
    found = {}
    for name, finish in finishes.items():
        if finish.ending != NOT_RUN:
            whole = finish.score and finish.score[0] == len(cloud.requests)
            found[name] = int(finish.score[2]) - optimum if whole else None
    most_items, _, least_bins = finishes["planner"].bounds
    if most_items is not None and (most_items < len(cloud.requests) or least_bins > optimum):
        bounds = f"{most_items} items in {least_bins} bins"
        raise RuntimeError(f"{case.heat.instance.stem}: {bounds} denies the optimum, {optimum}")
    print(case.heat.instance.stem, f"optimum {optimum}, bound {least_bins}", found, file=sys.stderr)
    return found | {PUBLISHED: case.published - optimum}


def summary(family, results):
    """`results` pairs each case with its excesses."""
    for name in (*CONTENDERS, PUBLISHED):
        if any(name not in found for _, found in results):
            yield family, name, NOT_RUN, "", "", "", ""
        else:
            yield family, name, *figures(name, results)
        family = ""


def figures(name, results):
    answered = [(case, found) for case, found in results if found[name] is not None]
    excess = [found[name] for _, found in answered]
    own = len(results) - len(answered), excess.count(0), sum(excess) if excess else ""
    if name == "planner" or not answered or "planner" not in answered[0][1]:
        return *own, "", ""
    ours = [found["planner"] for _, found in answered]
    wins = [
        case.name
        for case, found in answered
        if found["planner"] is None or found[name] < found["planner"]
    ]
    named = f": {', '.join(wins)}" if 0 < len(wins) <= MOST_NAMED else ""
    return *own, "not all answered" if None in ours else sum(ours), f"{len(wins)}{named}"


def rows(data, scratch):
    if not data:
        sys.exit("the suite vectorpack needs --data")
    idle_cores, everything = SimpleQueue(), []
    for core in CORES:
        idle_cores.put(core)
    for family in FAMILIES:
        cases = list(sample(data / "vectorpack", family, scratch))
        with ThreadPoolExecutor(len(CORES)) as threads:
            results = list(threads.map(lambda case: (case, excesses(case, idle_cores)), cases))
        yield from summary(family, results)
        everything += results
    yield from summary("All", everything)
