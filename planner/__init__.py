"""An offline placement planner for virtual machines. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AuditReport",
    "Cloud",
    "Explanation",
    "HostView",
    "Hosts",
    "InputError",
    "Objective",
    "Placement",
    "Policy",
    "Progress",
    "RegretReport",
    "Rejection",
    "Request",
    "Result",
    "Scheduler",
    "ScoringPolicy",
    "Verdict",
    "Violation",
    "Weigher",
    "__version__",
    "audit",
    "explain",
    "find_policy",
    "generate",
    "list_policies",
    "load",
    "nova_with",
    "regret",
    "simulate",
    "solve",
    "verify",
]

if TYPE_CHECKING:
    from instances.cloud import Cloud, Request
    from instances.errors import InputError
    from instances.result import Objective, Placement, Rejection, Result, Violation
    from planner.api import audit, generate, load, regret, simulate, solve, verify
    from planner.auditing.report import AuditReport
    from planner.comparison.report import RegretReport
    from planner.explanation.api import explain
    from planner.explanation.report import Explanation
    from planner.policies import find_policy, list_policies, nova_with
    from planner.verdict import Verdict
    from solvers.greedy.fitting.hosts import Hosts
    from solvers.greedy.nova import HostView, Weigher
    from solvers.greedy.policy import Policy, Scheduler
    from solvers.greedy.scoring import ScoringPolicy
    from solvers.search import Progress

    __version__: str
else:
    # Imported on first use: the command line passes through here, and must start quickly.
    _HOMES = {
        "instances.cloud": ("Cloud", "Request"),
        "instances.errors": ("InputError",),
        "instances.result": ("Objective", "Placement", "Rejection", "Result", "Violation"),
        "planner.api": ("audit", "generate", "load", "regret", "simulate", "solve", "verify"),
        "planner.auditing.report": ("AuditReport",),
        "planner.comparison.report": ("RegretReport",),
        "planner.explanation.api": ("explain",),
        "planner.explanation.report": ("Explanation",),
        "planner.verdict": ("Verdict",),
        "planner.policies": ("find_policy", "list_policies", "nova_with"),
        "solvers.greedy.fitting.hosts": ("Hosts",),
        "solvers.greedy.nova": ("HostView", "Weigher"),
        "solvers.greedy.policy": ("Policy", "Scheduler"),
        "solvers.greedy.scoring": ("ScoringPolicy",),
        "solvers.search": ("Progress",),
    }

    def __getattr__(name):
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
