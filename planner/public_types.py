"""The types of the lower layers that `planner` exports."""

from instances.errors import InputError
from instances.formats.caveats import Caveat
from instances.formats.result import Objective, Placement, Rejection, Result, Violation
from instances.model.cloud import Cloud
from instances.model.guests import Request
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
