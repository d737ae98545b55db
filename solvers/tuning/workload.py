"""A cloud's requests by type of guest, with the hosts that suit each type."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from instances.model.cloud import Cloud
from instances.model.guests import Request
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.pci import pci_tracking
from solvers.greedy.nova.policy import NovaPolicy
from solvers.greedy.nova.state import PciTracking
from solvers.sizing.free_capacity import FreeCapacity


class Workload:
    """Requests are of one type if they take the same of the same hosts, whatever their groups."""

    def __init__(self, cloud: Cloud, policy: NovaPolicy) -> None:
        self.cloud = cloud = cloud.under(policy.rules)
        firsts: dict[Hashable, Request] = {}
        keys = ((r.demand, r.zone, r.only_hosts, cloud.rules.guest_key(r)) for r in cloud.requests)
        alike = [firsts.setdefault(key, r) for key, r in zip(keys, cloud.requests, strict=True)]
        self.counts = Counter(alike)
        """The first request of each type, with the number of that type."""
        numbers = {request: number for number, request in enumerate(self.counts)}
        self.type_of = np.array([numbers[request] for request in alike], np.int64)
        alone = [replace(request, group=None) for request in self.counts]
        empty = FreeCapacity(cloud.emptied().with_requests(alone))
        self.allowed = np.array([empty.most(request) > 0 for request in alone])
        """By type and host, whether the guest fits there when the host is empty."""
        tracking = pci_tracking(cloud, policy.nova_config)
        self.pci_in_placement = tracking is not PciTracking.OFF
        self.manager = HostManager(cloud, tracking, policy.nova_config)
