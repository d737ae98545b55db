"""Nova's replay, opened up so that single hosts can be tried."""

from dataclasses import replace

from instances.model.cloud import Cloud, Request
from instances.model.demand import Demand
from instances.nova.config import NovaConfig
from solvers.greedy.decision import Blocker
from solvers.greedy.nova.diagnosis import host_blockers
from solvers.greedy.nova.filter_chain import FilterChain
from solvers.greedy.nova.fitting import Fitter
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.options import fit_options, pci_tracking
from solvers.greedy.nova.state import Holding, HostState

_BY_PROJECT_OR_IMAGE = ("AggregateMultiTenancyIsolation", "IsolatedHostsFilter")


class Bench:
    """A flavor is tried for any project and image, so what depends on those is off."""

    def __init__(self, cloud: Cloud, config: NovaConfig) -> None:
        config = replace(
            config,
            enabled_filters=tuple(f for f in config.filters if f not in _BY_PROJECT_OR_IMAGE),
            limit_tenants_to_placement_aggregate=False,
            enable_isolated_aggregate_filtering=False,
            image_properties_default_architecture="",
        )
        self.cloud, self.config = cloud, config
        self.manager = HostManager(cloud, pci_tracking(cloud, config))
        self.fitter = Fitter(fit_options(cloud, config))
        self.filters = FilterChain(cloud, config, self.manager, self.fitter)

    @classmethod
    def emptied(cls, cloud: Cloud, config: NovaConfig) -> "Bench":
        """With every host empty and in service."""
        hosts = tuple(replace(host, enabled=True, up=True) for host in cloud.hosts)
        return cls(replace(cloud.emptied(), hosts=hosts), config)

    def admits(self, demand: Demand, index: int) -> bool:
        """Whether the host would take the guest if it had room."""
        return not any(
            self.filters.static_filters.refusals(guest_of(demand), self.cloud.hosts[index])
        )

    def claim(self, demand: Demand, state: HostState, shared: tuple[int, ...]) -> Holding | None:
        if candidate := self.fitter.host_fit(demand, state, shared).candidate:
            return self.fitter.claim(demand, state, candidate).holding
        return None

    def holding(self, demand: Demand, index: int) -> Holding | None:
        state = self.manager.states[index]
        return self.claim(demand, state, self.manager.shared_room(state.layout, demand))

    def blockers(self, demand: Demand, index: int) -> tuple[Blocker, ...]:
        return host_blockers(guest_of(demand), index, self.manager, self.filters, self.fitter)


def guest_of(demand: Demand) -> Request:
    return Request(demand.flavor.name, demand)
