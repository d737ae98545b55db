"""Runs a contender in a process of its own, within limits, and verifies what it hands in."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import psutil

from instances.formats.files import write_text
from instances.formats.json_file import read_json
from instances.formats.result_file import parse_result
from solvers.verify import check
from tests.benchmarks.peers.lap import RECORD

ROOT = Path(__file__).parents[3]
OWN, PEERS = Path(sys.executable), ROOT / ".venv-peers/bin/python"
CONTENDERS = {
    "planner": (OWN, "ours"),
    "CP-SAT": (OWN, "cp_sat"),
    "HiGHS": (PEERS, "highs"),
    "VPSolver": (PEERS, "arc_flow"),
    "Rebalancer": (PEERS, "local_search"),
}
CORES = sorted(os.sched_getaffinity(0))[:2]
MOST_BYTES = 8 * 10**9
START_UP_SECONDS = 30
NOT_RUN = "not run"


class Heat(NamedTuple):
    instance: Path
    seconds: int
    optimum: int | None = None


class Finish(NamedTuple):
    score: tuple | None
    """Admitted, soft misses and host cost, as the verifier counts them."""
    ending: str = ""
    """Why there is no score."""
    bounds: tuple = (None, None, None)
    trail: tuple = ()

    def beats(self, other):
        return bool(self.score) and (not other.score or _key(self.score) < _key(other.score))

    def seconds_to(self, score):
        return next((at for at, found in self.trail if _key(found) <= _key(score)), None)


def _key(score):
    admitted, misses, cost = score
    return -admitted, misses, cost


def chosen():
    names = {name.lower(): name for name in CONTENDERS}
    asked = os.environ.get("CONTENDERS", "").lower().replace(",", " ").split() or names
    if unknown := set(asked) - set(names):
        sys.exit(f"CONTENDERS: {', '.join(unknown)} is not one of {', '.join(CONTENDERS)}")
    return {names[name] for name in asked}


def race(name, heat, cloud, cores=CORES):
    """A peer's cached result stands in for a run, whether or not the peer is chosen."""
    cache = _cache_file(name, heat, cores)
    if cache and cache.exists():
        return _judged(name, read_json(cache), cloud)
    if name not in chosen():
        return Finish(None, NOT_RUN)
    with tempfile.TemporaryDirectory() as folder:
        record = _run(name, heat, cores, Path(folder))
    if cache and record["ending"] != "crashed":
        cache.parent.mkdir(parents=True, exist_ok=True)
        write_text(cache, json.dumps(record))
    return _judged(name, record, cloud)


def _cache_file(name, heat, cores):
    if name == "planner" or not (folder := os.environ.get("BENCHMARK_CACHE")):
        return None
    digest = sha256(heat.instance.read_bytes()).hexdigest()[:20]
    return Path(folder) / f"{name}-{digest}-{heat.seconds}s-{len(cores)}cores.json"


def _run(name, heat, cores, folder):
    python, module = CONTENDERS[name]
    command = ["taskset", "--cpu-list", ",".join(map(str, cores)), python]
    command += ["-m", "tests.benchmarks.peers", module, heat.instance, folder, str(heat.seconds)]
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, json.dumps(heat.optimum)],
            cwd=ROOT,
            env=os.environ | {"PATH": path, "TMPDIR": str(folder)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        ending = _watch(process, folder / RECORD, heat.seconds)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    output = (folder / "log").read_text(errors="replace")[-2000:]
    if not (folder / RECORD).exists():
        raise RuntimeError(f"{name} did not start; `make benchmark` installs the peers\n{output}")
    if ending == "crashed":
        print(f"{name} crashed on {heat.instance.name}:\n{output}", file=sys.stderr)
    return {"ending": ending} | read_json(folder / RECORD)


def _watch(process, record, seconds):
    """Wait for the end or a limit, and say what that means if no packing was handed in."""
    deadline, started = time.monotonic() + START_UP_SECONDS, False
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return "crashed" if process.wait(0.1) else "no answer"
        if not started and record.exists():
            deadline, started = time.monotonic() + seconds * 1.05 + 0.5, True
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            family = parent, *parent.children(recursive=True)
            if sum(member.memory_info().rss for member in family) > MOST_BYTES:
                return "out of memory"
    return "no answer"


def _judged(name, record, cloud):
    if "placements" not in record:
        return Finish(None, record["ending"])
    verdict = check(cloud, parse_result({"placements": record["placements"]}).placements)
    if verdict.violations:
        fault = f"{name} gave an invalid packing: {verdict.violations[0]}"
        if name == "planner":
            raise RuntimeError(fault)
        print(fault, file=sys.stderr)
        return Finish(None, "invalid packing")
    score = float(verdict.admitted), verdict.soft_misses, float(verdict.host_cost)
    return Finish(score, "", record.get("bounds", (None, None, None)), record["trail"])
