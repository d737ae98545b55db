"""Where a nova.conf and an instance are at odds, so that a result would otherwise mislead."""

from collections.abc import Collection, Iterable, Iterator

from instances.formats.caveats import REPLAY, Caveat
from instances.formats.schema import AliasSpec
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.devices import needs_placement
from instances.model.names import some_of
from instances.nova import gaps
from instances.nova.config import NovaConfig
from solvers.greedy.nova.static_filters import GROUP_NEEDS


def omitted(cloud: Cloud, config: NovaConfig, demands: Collection[Demand]) -> Iterator[Caveat]:
    """What the replay leaves out of what these guests ask for."""
    yield from gaps.of_guests(demands, cloud.hosts, config)
    for device in dict.fromkeys(device for demand in demands for device in demand.devices):
        if config.pci_in_placement is False and any(map(needs_placement, device.aliases)):
            lack = "it has a resource class or traits, which need pci_in_placement"
        elif config.pci_in_placement and len(device.aliases) > 1:
            lack = "it has several entries, which pci_in_placement does not allow"
        else:
            continue
        text = f"not modelled: {device}; {lack}, so it is matched to pools only"
        yield Caveat(text, REPLAY, str(device), needs=("devices",))


def mismatches(cloud: Cloud, config: NovaConfig) -> Iterator[Caveat]:
    """What the replay leaves out of the configuration, and where the instance disagrees."""
    yield from (Caveat(str(finding)) for finding in config.findings if not finding.not_modelled)
    yield from gaps.of_settings(cloud, config)
    for name in dict.fromkeys(alias.name for alias in config.aliases):
        listed = _entries(name, cloud.pci_aliases)
        if listed and listed != _entries(name, config.aliases):
            yield Caveat(f"the nova.conf defines alias {name} differently; the instance's is used")
    groups = {request.group: None for request in cloud.requests if request.group}
    for policy, needed in GROUP_NEEDS.items():
        names = [group.name for group in groups if group.policy == policy]
        if names and needed not in (*config.filters, *config.weighers):
            yield Caveat(
                f"{needed} is off, so Nova refuses every member of {some_of(names)}; "
                "the optimum still places them, under their group's rule"
            )


def _entries(name: str, aliases: Iterable[AliasSpec]) -> set[AliasSpec]:
    """Either file may say that the alias is live-migratable, so that is no difference."""
    return {a.model_copy(update={"live_migratable": None}) for a in aliases if a.name == name}
