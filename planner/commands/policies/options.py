"""The options of `planner policies`."""

from instances.formats.caveats import Caveat
from planner.command import Reply, command


@command
def policies() -> Reply:
    """List the policies that --policy takes."""
    from planner.commands.policies.report import PolicyList
    from planner.policies.lookup import survey

    policies, warnings = survey()
    return Reply(
        PolicyList({p.name: p.description for p in policies}, tuple(map(Caveat, warnings)))
    )
