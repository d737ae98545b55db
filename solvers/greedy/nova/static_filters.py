"""What refuses a request whatever is free: the API, the prefilters and filters on fixed facts."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from instances.model.capabilities import asked, names_hosts
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.node_affinity import strict_refusal
from instances.nova import metadata
from instances.nova.catalogue import GROUP_FILTERS
from instances.nova.config import NovaConfig
from instances.nova.host_filters import HOST_FILTERS, aggregate_specs
from instances.nova.prefilters import listed_tenants, prefilter_refusal, prefilter_rejection
from instances.nova.stages import PLACEMENT
from solvers.greedy.decision import Blocker
from solvers.greedy.nova.arrays import Mask

GROUP_NEEDS = GROUP_FILTERS | {
    "soft-affinity": "ServerGroupSoftAffinityWeigher",
    "soft-anti-affinity": "ServerGroupSoftAntiAffinityWeigher",
}


def _specs_read(keys: Callable[[Any], Iterator[tuple[str, str]]]) -> Callable[[Request], Hashable]:
    def read(request: Request) -> Hashable:
        specs = request.demand.flavor.extra_specs
        return tuple((key, specs[key]) for key, _ in keys(specs))

    return read


# All that these filters read of a request. Many kinds of request are alike in that.
_READ_BY: dict[str, Callable[[Request], Hashable]] = {
    "AggregateInstanceExtraSpecsFilter": _specs_read(aggregate_specs),
    "ComputeCapabilitiesFilter": _specs_read(asked),
    "ComputeFilter": lambda request: (),
    "ImagePropertiesFilter": lambda request: tuple(request.demand.image_properties.items()),
}


class _Verdicts(NamedTuple):
    """What the checks make of one kind of request."""

    by_stage: dict[str, Mask]
    """The hosts that pass, for each stage that refuses any."""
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
        self._passing: dict[Hashable, Mask] = {}
        self._distinct: dict[bytes, Mask] = {}

    def rejection(self, request: Request) -> str | None:
        """Why Placement is never asked."""
        if request.zone is not None and request.zone not in self._zones:
            return f"no enabled host is in the availability zone {request.zone!r}"
        if request.group and (needed := GROUP_NEEDS[request.group.policy]) not in self._enabled:
            return f"the {request.group.policy} group {request.group.name} needs {needed}"
        return prefilter_rejection(request, self._config, self._tenants)

    def refusals(self, request: Request, host: Host) -> Iterator[Blocker]:
        """A blocker for every stage that refuses the host."""
        yield from self._placement_refusals(request, host)
        for name, host_filter in self._filters.items():
            if reason := host_filter(request, host, self._config):
                yield Blocker(name, "filter", reason)

    def _placement_refusals(self, request: Request, host: Host) -> Iterator[Blocker]:
        if not host.enabled:
            yield Blocker(PLACEMENT, "disabled", "the host is disabled")
        if request.zone not in (None, host.zone):
            yield Blocker(PLACEMENT, "zone", f"the host is not in the zone {request.zone!r}")
        if reason := strict_refusal(request.demand, host):
            yield Blocker(PLACEMENT, "node_affinity", reason)
        if reason := prefilter_refusal(request, host, self._config, self._tenants):
            yield Blocker(PLACEMENT, "prefilter", reason)

    def masks(self, request: Request) -> Mapping[str, Mask]:
        """The hosts that pass, for each stage that refuses any."""
        return self._verdicts(request).by_stage

    def allowed(self, request: Request) -> Mask:
        """The hosts that pass every stage."""
        return self._verdicts(request).allowed

    def key(self, request: Request) -> Hashable:
        """Requests with the same key get the same verdicts."""
        # Projects that no aggregate names are all alike.
        project = request.project in self._projects and request.project
        return request.demand, request.zone, request.names_default_zone, project

    def _verdicts(self, request: Request) -> _Verdicts:
        key = self.key(request)
        if (known := self._known.get(key)) is None:
            masks = {stage: self._mask(stage, request) for stage in (PLACEMENT, *self._filters)}
            allowed = self._shared(np.logical_and.reduce([*masks.values()]))
            by_stage = {stage: mask for stage, mask in masks.items() if not mask.all()}
            known = self._known[key] = _Verdicts(by_stage, allowed)
        return known

    def _mask(self, stage: str, request: Request) -> Mask:
        """The hosts that pass one stage."""
        if (key := (stage, self._read_by(stage, request))) not in self._passing:
            # No two hosts are alike to a flavor that picks them by name.
            by_name = names_hosts(request.demand.flavor.extra_specs)
            hosts = self._hosts if by_name else self._samples
            if stage == PLACEMENT:
                passes = [not any(self._placement_refusals(request, host)) for host in hosts]
            else:
                passes = [not self._filters[stage](request, host, self._config) for host in hosts]
            mask = np.array(passes, np.bool_)
            self._passing[key] = self._shared(mask if by_name else mask[self._class_of])
        return self._passing[key]

    def _read_by(self, stage: str, request: Request) -> Hashable:
        config = self._config
        prefilters = config.enable_isolated_aggregate_filtering or config.image_metadata_prefilter
        if stage != PLACEMENT or prefilters or request.demand.flavor.node_affinity:
            return _READ_BY.get(stage, self.key)(request)
        return request.zone, request.project in self._projects and request.project

    def _shared(self, mask: Mask) -> Mask:
        return self._distinct.setdefault(mask.tobytes(), mask)
