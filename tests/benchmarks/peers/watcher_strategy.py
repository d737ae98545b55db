"""Watcher's `vm_workload_consolidation` on snapshots of BalCon, with no OpenStack services.

Run with the Python of .venv-watcher. Each line of input is a snapshot, and each line of output is
its migrations, in the order in which the strategy lists them.
"""

import json
import logging
import sys
from uuid import UUID

from watcher.decision_engine.model import element
from watcher.decision_engine.model.model_root import ModelRoot
from watcher.decision_engine.strategy.strategies import VMWorkloadConsolidation


class NoMetrics:
    """A data source that has measured nothing, so the strategy counts each guest at its size."""

    def __getattr__(self, metric):
        return lambda *arguments, **options: None


def model_of(snapshot):
    """The snapshots have no disks. A host gets one, since the strategy takes none as full."""
    model, nodes = ModelRoot(), []
    for n, host in enumerate(snapshot["hosts"]):
        sizes = {"vcpus": host["cpu"], "memory": host["mem"], "disk": 1}
        sizes |= dict.fromkeys(("vcpu_reserved", "memory_mb_reserved", "disk_gb_reserved"), 0)
        sizes |= dict.fromkeys(("vcpu_ratio", "memory_ratio", "disk_ratio"), 1)
        nodes.append(element.ComputeNode(uuid=str(UUID(int=n)), hostname=f"h{n}", **sizes))
        model.add_node(nodes[-1])
    for n, (vm, host) in enumerate(zip(snapshot["vms"], snapshot["mapping"], strict=True)):
        sizes = {"vcpus": vm["cpu"], "memory": vm["mem"], "disk": 0}
        instance = element.Instance(uuid=str(UUID(int=len(nodes) + n)), name=f"v{n}", **sizes)
        model.add_instance(instance)
        model.map_instance(instance, nodes[host])
    return model


def migrations(snapshot):
    strategy = VMWorkloadConsolidation(config=None)
    strategy._compute_model, strategy._datasource_backend = model_of(snapshot), NoMetrics()
    strategy.do_execute()
    found = (a["input_parameters"] for a in strategy.solution.actions)
    return [
        {"server": action["resource_name"], "to": action["destination_node"]}
        for action in found
        if "destination_node" in action
    ]


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # It warns of each missing measurement.
    for line in sys.stdin:
        print(json.dumps(migrations(json.loads(line))), flush=True)
