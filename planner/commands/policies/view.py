"""The page of `planner policies`."""

from planner.commands.policies.report import PolicyList
from planner.report.blocks import Page, Table, Text


def page(report: PolicyList) -> Page:
    more = (
        "--policy also takes a nova.conf or a folder of them, and options after a colon: "
        "nova:ram_weight_multiplier=-1 or proxmox-static:cpu_weight=1,memory_weight=1"
    )
    table = Table(["Policy"], [], list(report.descriptions.items()), ["Description"])
    return Page("", Text("The policies that --policy takes"), [table], Text(more))
