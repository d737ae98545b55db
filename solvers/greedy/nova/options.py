"""What a configuration means for fitting guests to the hosts of one cloud."""

from collections.abc import Callable

from instances.formats.schema import AliasSpec
from instances.model.cloud import Cloud
from instances.model.devices import DeviceRequest
from instances.nova.catalogue import NUMA_FILTER, PCI_FILTER
from instances.nova.config import NovaConfig
from solvers.greedy.nova.fitting import PLACEMENT, FitOptions
from solvers.greedy.nova.query import device_part
from solvers.greedy.nova.state import PciTracking


def needs_placement(alias: AliasSpec) -> bool:
    return bool(alias.resource_class or alias.traits)


def pci_tracking(cloud: Cloud, config: NovaConfig) -> PciTracking:
    if config.pci_in_placement is None and any(map(needs_placement, cloud.pci_aliases)):
        return PciTracking.SOUND
    return PciTracking.ON if config.pci_in_placement else PciTracking.OFF


def fit_options(cloud: Cloud, config: NovaConfig) -> FitOptions:
    filters = [name for name in dict.fromkeys(config.filters) if name in (NUMA_FILTER, PCI_FILTER)]
    return FitOptions(
        (PLACEMENT, *filters),
        config.packing_host_numa_cells_allocation_strategy,
        config.keep_device_cells_free,
        not config.disable_fallback_pcpu_query,
        {"first": 0, "pack": 1, "spread": -1}[config.allocation_candidate_order],
        _tracked(cloud, config),
    )


def _tracked(cloud: Cloud, config: NovaConfig) -> Callable[[DeviceRequest], bool]:
    """Nova's switch is for all aliases. `auto` spares those whose devices it would hide."""
    enabled = pci_tracking(cloud, config) is not PciTracking.OFF
    pools = {pool for kind in {host.hardware for host in cloud.hosts} for pool in kind.pools}

    def tracked(request: DeviceRequest) -> bool:
        if not enabled or len(request.aliases) > 1:
            return False
        if config.pci_in_placement:
            return True
        resource = device_part(request, 0).resources[0][0]
        matching = filter(request.matches, pools)
        return all(not p.physical_network and p.resource_class == resource for p in matching)

    return tracked
