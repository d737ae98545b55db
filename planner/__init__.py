"""An offline placement planner for virtual machines. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AuditReport",
    "CapacityReport",
    "Cloud",
    "CounterexampleReport",
    "Explanation",
    "FailureReport",
    "HostView",
    "Hosts",
    "InputError",
    "LayoutReport",
    "Objective",
    "Placement",
    "Policy",
    "Progress",
    "PurchaseReport",
    "RebalanceReport",
    "RegretReport",
    "Rejection",
    "Request",
    "Result",
    "Scheduler",
    "ScoringPolicy",
    "StudyReport",
    "TuningReport",
    "Verdict",
    "Violation",
    "Weigher",
    "__version__",
    "audit",
    "buy",
    "capacity",
    "counterexample",
    "explain",
    "failures",
    "find_policy",
    "generate",
    "layouts",
    "list_policies",
    "load",
    "nova_with",
    "rebalance",
    "regret",
    "simulate",
    "solve",
    "tune",
    "verify",
    "whatif",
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
    from planner.headroom.api import capacity
    from planner.headroom.report import CapacityReport
    from planner.outages.api import failures
    from planner.outages.report import FailureReport
    from planner.policies import find_policy, list_policies, nova_with
    from planner.purchases.api import buy
    from planner.purchases.report import PurchaseReport
    from planner.rebalancing.api import rebalance
    from planner.rebalancing.report import RebalanceReport
    from planner.repartition.api import layouts
    from planner.repartition.report import LayoutReport
    from planner.shrinking.api import counterexample
    from planner.shrinking.report import CounterexampleReport
    from planner.studies.api import whatif
    from planner.studies.report import StudyReport
    from planner.tuning.api import tune
    from planner.tuning.report import TuningReport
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
        "planner.shrinking.api": ("counterexample",),
        "planner.shrinking.report": ("CounterexampleReport",),
        "planner.studies.api": ("whatif",),
        "planner.studies.report": ("StudyReport",),
        "planner.headroom.api": ("capacity",),
        "planner.headroom.report": ("CapacityReport",),
        "planner.outages.api": ("failures",),
        "planner.outages.report": ("FailureReport",),
        "planner.purchases.api": ("buy",),
        "planner.purchases.report": ("PurchaseReport",),
        "planner.rebalancing.api": ("rebalance",),
        "planner.rebalancing.report": ("RebalanceReport",),
        "planner.repartition.api": ("layouts",),
        "planner.repartition.report": ("LayoutReport",),
        "planner.tuning.api": ("tune",),
        "planner.tuning.report": ("TuningReport",),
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
