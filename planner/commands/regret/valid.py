"""What counts of a replay: a real scheduler may place a guest against a rule."""

from instances.formats.result import Placement, Result


def valid_placements(outcome: Result) -> tuple[Placement, ...]:
    broken = {violation.request for violation in outcome.violations}
    return tuple(placement for placement in outcome.placements if placement.request not in broken)
