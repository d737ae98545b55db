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
    from instances.errors import InputError
    from instances.formats.result import Objective, Placement, Rejection, Result, Violation
    from instances.model.cloud import Cloud, Request
    from planner.api import audit, generate, load, regret, simulate, solve, verify
    from planner.commands.audit.report import AuditReport
    from planner.commands.buy.analysis import buy
    from planner.commands.buy.report import PurchaseReport
    from planner.commands.capacity.analysis import capacity
    from planner.commands.capacity.report import CapacityReport
    from planner.commands.counterexample.analysis import counterexample
    from planner.commands.counterexample.report import CounterexampleReport
    from planner.commands.explain.analysis import explain
    from planner.commands.explain.report import Explanation
    from planner.commands.failures.analysis import failures
    from planner.commands.failures.report import FailureReport
    from planner.commands.layouts.analysis import layouts
    from planner.commands.layouts.report import LayoutReport
    from planner.commands.rebalance.analysis import rebalance
    from planner.commands.rebalance.report import RebalanceReport
    from planner.commands.regret.report import RegretReport
    from planner.commands.tune.analysis import tune
    from planner.commands.tune.report import TuningReport
    from planner.commands.verify.report import Verdict
    from planner.commands.whatif.analysis import whatif
    from planner.commands.whatif.report import StudyReport
    from planner.policies.lookup import find_policy, list_policies, nova_with
    from solvers import Hosts, HostView, Policy, Progress, Scheduler, ScoringPolicy, Weigher

    __version__: str
else:
    # Imported on first use: the command line passes through here, and must start quickly.
    _HOMES = {
        "instances.model.cloud": ("Cloud", "Request"),
        "instances.errors": ("InputError",),
        "instances.formats.result": ("Objective", "Placement", "Rejection", "Result", "Violation"),
        "planner.api": ("audit", "generate", "load", "regret", "simulate", "solve", "verify"),
        "planner.commands.audit.report": ("AuditReport",),
        "planner.commands.regret.report": ("RegretReport",),
        "planner.commands.explain.analysis": ("explain",),
        "planner.commands.explain.report": ("Explanation",),
        "planner.commands.counterexample.analysis": ("counterexample",),
        "planner.commands.counterexample.report": ("CounterexampleReport",),
        "planner.commands.whatif.analysis": ("whatif",),
        "planner.commands.whatif.report": ("StudyReport",),
        "planner.commands.capacity.analysis": ("capacity",),
        "planner.commands.capacity.report": ("CapacityReport",),
        "planner.commands.failures.analysis": ("failures",),
        "planner.commands.failures.report": ("FailureReport",),
        "planner.commands.buy.analysis": ("buy",),
        "planner.commands.buy.report": ("PurchaseReport",),
        "planner.commands.rebalance.analysis": ("rebalance",),
        "planner.commands.rebalance.report": ("RebalanceReport",),
        "planner.commands.layouts.analysis": ("layouts",),
        "planner.commands.layouts.report": ("LayoutReport",),
        "planner.commands.tune.analysis": ("tune",),
        "planner.commands.tune.report": ("TuningReport",),
        "planner.commands.verify.report": ("Verdict",),
        "planner.policies.lookup": ("find_policy", "list_policies", "nova_with"),
        "solvers.greedy.fitting.hosts": ("Hosts",),
        "solvers.greedy.nova": ("HostView", "Weigher"),
        "solvers.greedy.policy": ("Policy", "Scheduler"),
        "solvers.greedy.scoring": ("ScoringPolicy",),
        "solvers.budget": ("Progress",),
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
