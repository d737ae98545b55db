"""Node-affinity rules: a flavor names one, and each of its hosts states a priority under it."""

from instances.formats.schema import NodeAffinitySpec
from instances.model.demand import Demand
from instances.model.host import Host

UNLISTED = -1
"""The priority of a host that a rule leaves out."""


def priority(rule: NodeAffinitySpec, host: Host) -> int:
    return host.hardware.node_priorities.get(rule.rule, UNLISTED)


def strict_refusal(demand: Demand, host: Host) -> str | None:
    """The reason, if a strict rule keeps the guest off this host."""
    rule = demand.flavor.node_affinity
    if rule and rule.strict and priority(rule, host) == UNLISTED:
        return f"the host is no node of the strict rule {rule.rule}"
    return None
