"""The types of the lower layers that `planner` exports."""

from instances import (
    Caveat,
    Cloud,
    InputError,
    Objective,
    Placement,
    Rejection,
    Request,
    Result,
    Violation,
)
from solvers import Hosts, HostView, Policy, Progress, Scheduler, ScoringPolicy, Weigher

__all__ = [
    "Caveat",
    "Cloud",
    "HostView",
    "Hosts",
    "InputError",
    "Objective",
    "Placement",
    "Policy",
    "Progress",
    "Rejection",
    "Request",
    "Result",
    "Scheduler",
    "ScoringPolicy",
    "Violation",
    "Weigher",
]
