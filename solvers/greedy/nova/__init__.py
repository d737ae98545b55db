"""Nova's scheduler, decision for decision."""

from solvers.greedy.nova.host_manager import HostView
from solvers.greedy.nova.out_of_tree import NovaClass
from solvers.greedy.nova.policy import NovaPolicy
from solvers.greedy.nova.weighers import Weigher

__all__ = ["HostView", "NovaClass", "NovaPolicy", "Weigher"]
