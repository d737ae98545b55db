"""A user's distribution offers these policies through entry points."""

import planner


def cheapness(request, hosts):
    return -hosts.cost


def fail(request, hosts):
    raise RuntimeError("This policy always fails.")


cheapest = planner.ScoringPolicy("cheapest", cheapness)
broken = planner.ScoringPolicy("broken", fail)
