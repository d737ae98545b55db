"""An offline placement planner for virtual machines. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Cloud",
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
    from planner.api import generate, load, regret, simulate, solve, verify
    from planner.comparison.report import RegretReport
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
        "planner.api": ("generate", "load", "regret", "simulate", "solve", "verify"),
        "planner.comparison.report": ("RegretReport",),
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
