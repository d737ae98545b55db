"""Nova's scheduler, decision for decision."""

from solvers.greedy.decision import Attempt, Blocker, Decision, Weighing
from solvers.greedy.nova.host_manager import HostView
from solvers.greedy.nova.policy import NovaPolicy
from solvers.greedy.nova.scheduler import NovaScheduler
from solvers.greedy.nova.weighers import Weigher

__all__ = [
    "Attempt",
    "Blocker",
    "Decision",
    "HostView",
    "NovaPolicy",
    "NovaScheduler",
    "Weigher",
    "Weighing",
]
