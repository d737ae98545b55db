"""ProxLB's solver on one cluster, balancing the CPUs that its guests use.

Run with the Python of .venv-proxlb. The input is the cluster, and the output each guest's new node.
"""

import json
import sys

from proxlb_solver.models import VM, Balancing, Cluster, Constraints, Expect, Node
from proxlb_solver.solver import solve_reachable


def main():
    given = json.load(sys.stdin)
    cluster = Cluster(
        name="cluster",
        description="",
        balancing=Balancing(method="cpu", mode="used", **given["balancing"]),
        nodes=[Node(**node) for node in given["nodes"]],
        vms=[VM(**vm) for vm in given["vms"]],
        constraints=Constraints(),
        expect=Expect(),
    )
    solution, _ = solve_reachable(cluster, given["seconds"])
    usable = solution.feasible and solution.path_feasible
    homes = {move.vm: move.target for move in solution.migrations} if usable else None
    json.dump({"homes": homes, "optimal": solution.stats.status == "OPTIMAL"}, sys.stdout)


if __name__ == "__main__":
    main()
