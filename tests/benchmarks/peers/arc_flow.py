"""VPSolver's arc-flow model, solved by GLPK. It takes plain vector packing only."""

import re
import subprocess
from ast import literal_eval

from instances.formats.result import Placement
from tests.benchmarks.peers.lap import Inexpressible, batch_problem


def vbp_text(problem):
    [kind], capacities = problem.kinds, problem.free[0].tolist()
    lines = [[len(capacities)], capacities, [len(problem.items)]]
    for item in problem.items:
        [way] = kind.fits[item.shape].ways
        lines.append([*way.vector(len(capacities)), len(item.requests)])
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def solve(cloud, lap):
    if not lap.optimum:
        raise Inexpressible

    def run(*command):
        return subprocess.check_output(command, cwd=lap.folder, text=True)

    problem = batch_problem(cloud)
    (lap.folder / "items.vbp").write_text(vbp_text(problem))
    # The steps of vpsolver_glpk.sh, which has no way to pass a time limit on to GLPK.
    run("vbp2afg", "items.vbp", "graph.afg")
    run("afg2mps", "graph.afg", "model.mps")
    seconds = str(max(1, round(lap.remaining)))
    run("glpsol", "--mps", "model.mps", "--seed", "1234", "--tmlim", seconds, "-o", "report")
    report = (lap.folder / "report").read_text()
    if not re.search(r"Status: +INTEGER (NON-)?OPTIMAL", report):
        return
    flows = re.findall(r"^ *\d+ (X\w+)\s+\*\s+(\d+)", report, re.MULTILINE)
    (lap.folder / "flows.sol").write_text("".join(f"{arc} {flow}\n" for arc, flow in flows))
    answer = run("vbpsol", "graph.afg", "flows.sol", "0", "1").partition("PYSOL=")[2]
    _, [patterns] = literal_eval(answer.splitlines()[0])
    bins = [pattern for copies, pattern in patterns for _ in range(copies)]
    waiting = [iter(item.requests) for item in problem.items]
    lap.hand_in(
        Placement(next(waiting[item]).name, host.name)
        for host, pattern in zip(cloud.hosts, bins, strict=False)
        for item, _ in pattern
    )
