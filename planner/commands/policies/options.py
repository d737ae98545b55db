"""`planner policies`."""

from planner.options import AsJson, OutputFile
from planner.outputs import check_output, deliver_document, show, warn
from planner.report.words import printable


def policies(as_json: AsJson = False, output: OutputFile = None) -> None:
    """List the policies that --policy takes."""
    from planner.policies.lookup import survey
    from planner.terminal.layout import spaced, table

    check_output(output)
    found, warnings = survey()
    listed = [{"name": policy.name, "description": policy.description} for policy in found]
    if not deliver_document(lambda: {"policies": listed, "warnings": warnings}, output, as_json):
        return
    grid = table("Policy", "Description")
    grid.columns[1].no_wrap = False
    for policy in found:
        grid.add_row(printable(policy.name), printable(policy.description))
    more = (
        "--policy also takes a nova.conf or a folder of them, and options after a colon:\n"
        "nova:ram_weight_multiplier=-1 or proxmox-static:cpu_weight=1,memory_weight=1"
    )
    show(spaced(grid, more))
    warn(warnings)
