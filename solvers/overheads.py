"""Compiling a cloud, starting a scheduler and verifying cannot be cut short, so we plan for them.

Each is one *pass* over the hosts and the guests.
"""

from instances.model.cloud import Cloud
from solvers.budget import Budget

_SECONDS_PER_ENTRY = 2.5e-5  # Measured for each host or guest in a pass over a generated cloud.
_NEGLIGIBLE_SECONDS = 0.2  # Work this short is done even after the time is up.


def has_time(budget: Budget, cloud: Cloud, passes: int = 1, more_guests: int = 0) -> bool:
    """Whether this many passes would end within the whole time limit, or hardly after it."""
    return _seconds(cloud, passes, more_guests) <= budget.remaining_overall + _NEGLIGIBLE_SECONDS


def keeping_back(budget: Budget, cloud: Cloud, passes: float = 1, most_share: float = 1) -> Budget:
    """The budget, less the time for this many passes after it, up to a share of what is left."""
    left = budget.seconds_left
    return budget.ending_in(left - min(_seconds(cloud, passes), most_share * left))


def work_of(cloud: Cloud, passes: float) -> float:
    """What this many passes count as in a budget of work."""
    return _seconds(cloud, passes)


def _seconds(cloud: Cloud, passes: float, more_guests: int = 0) -> float:
    entries = len(cloud.hosts) + len(cloud.servers) + len(cloud.requests) + more_guests
    return passes * entries * _SECONDS_PER_ENTRY
