"""What refuses a request whatever is free: the API, the prefilters and filters on fixed facts."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from instances.model.capabilities import names_hosts
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.node_affinity import strict_refusal
from instances.nova import metadata
from instances.nova.catalogue import GROUP_FILTERS
from instances.nova.config import NovaConfig
from instances.nova.host_filters import HOST_FILTERS
from instances.nova.prefilters import listed_tenants, prefilter_refusal, prefilter_rejection
from instances.nova.stages import PLACEMENT
from solvers.greedy.decision import Blocker
from solvers.greedy.nova.host_manager import Mask

GROUP_NEEDS = GROUP_FILTERS | {
    "soft-affinity": "ServerGroupSoftAffinityWeigher",
    "soft-anti-affinity": "ServerGroupSoftAntiAffinityWeigher",
}


class _Verdicts(NamedTuple):
    """What the checks make of one kind of request."""

    by_stage: dict[str, Mask]
    """Each is by class of host, or by host if the flavor names hosts."""
    allowed: Mask
    """The hosts that pass every stage. Requests that allow the same hosts share the array."""


class StaticFilters:
    """The checks whose answers never change. Each runs once for a class of like hosts."""

    def __init__(self, cloud: Cloud, config: NovaConfig) -> None:
        self._config, self._enabled = config, {*config.filters, *config.weighers}
        self._filters = {n: HOST_FILTERS[n] for n in config.filters if n in HOST_FILTERS}
        self._tenants = listed_tenants(cloud.aggregates)
        self._projects = self._tenants.union(*map(metadata.split, self._tenants))
        self._zones = {host.zone for host in cloud.hosts if host.enabled}
        isolated = set(config.isolated_hosts)
        classes: dict[object, int] = {}
        self._samples: list[Host] = []
        numbers = []
        for host in cloud.hosts:
            service = host.enabled, host.up, frozenset(host.spec.capabilities.items())
            driver = host.spec.hypervisor_type, host.hypervisor_version
            facts = host.hardware, service, driver, host.name in isolated
            numbers.append(classes.setdefault((*facts, *map(id, host.aggregates)), len(classes)))
            if len(classes) > len(self._samples):
                self._samples.append(host)
        self._class_of = np.array(numbers, np.intp)
        self._hosts = cloud.hosts
        self._known: dict[object, _Verdicts] = {}
        self._allowed: dict[bytes, Mask] = {}

    def rejection(self, request: Request) -> str | None:
        """Why Placement is never asked."""
        if request.zone is not None and request.zone not in self._zones:
            return f"no enabled host is in the availability zone {request.zone!r}"
        if request.group and (needed := GROUP_NEEDS[request.group.policy]) not in self._enabled:
            return f"the {request.group.policy} group {request.group.name} needs {needed}"
        return prefilter_rejection(request, self._config, self._tenants)

    def refusals(self, request: Request, host: Host) -> Iterator[Blocker]:
        """A blocker for every stage that refuses the host."""
        if not host.enabled:
            yield Blocker(PLACEMENT, "disabled", "the host is disabled")
        if request.zone not in (None, host.zone):
            yield Blocker(PLACEMENT, "zone", f"the host is not in the zone {request.zone!r}")
        if reason := strict_refusal(request.demand, host):
            yield Blocker(PLACEMENT, "node_affinity", reason)
        if reason := prefilter_refusal(request, host, self._config, self._tenants):
            yield Blocker(PLACEMENT, "prefilter", reason)
        for name, host_filter in self._filters.items():
            if reason := host_filter(request, host, self._config):
                yield Blocker(name, "filter", reason)

    def masks(self, request: Request) -> Iterator[tuple[str, Mask]]:
        """The hosts that pass, for each stage that refuses any."""
        by_stage = self._verdicts(request).by_stage
        return ((stage, self._by_host(mask)) for stage, mask in by_stage.items())

    def allowed(self, request: Request) -> Mask:
        """The hosts that pass every stage."""
        return self._verdicts(request).allowed

    def _by_host(self, mask: Mask) -> Mask:
        return mask if len(mask) == len(self._hosts) else mask[self._class_of]

    def _verdicts(self, request: Request) -> _Verdicts:
        # Projects that no aggregate names are all alike.
        project = request.project in self._projects and request.project
        key = request.demand, request.zone, request.names_default_zone, project
        if (known := self._known.get(key)) is None:
            # No two hosts are alike to a flavor that picks them by name.
            by_name = names_hosts(request.demand.flavor.extra_specs)
            hosts = self._hosts if by_name else self._samples
            allowed = np.ones(len(hosts), np.bool_)
            by_stage = defaultdict[str, Mask](lambda: np.ones(len(hosts), np.bool_))
            for number, host in enumerate(hosts):
                for stage in (blocker.stage for blocker in self.refusals(request, host)):
                    allowed[number] = by_stage[stage][number] = False
            allowed = self._allowed.setdefault(allowed.tobytes(), self._by_host(allowed))
            known = self._known[key] = _Verdicts(by_stage, allowed)
        return known
