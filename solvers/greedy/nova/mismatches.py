"""Where a nova.conf and an instance are at odds, so that a result would otherwise mislead."""

from collections.abc import Iterator

from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.nova.config import NovaConfig
from solvers.greedy.nova.static_filters import GROUP_NEEDS


def mismatches(cloud: Cloud, config: NovaConfig) -> Iterator[str]:
    for name in dict.fromkeys(alias.name for alias in config.aliases):
        listed = {alias for alias in cloud.pci_aliases if alias.name == name}
        if listed and listed != {alias for alias in config.aliases if alias.name == name}:
            yield f"the nova.conf defines alias {name} differently; the instance's is used"
    groups = {request.group: None for request in cloud.requests if request.group}
    for policy, needed in GROUP_NEEDS.items():
        names = [group.name for group in groups if group.policy == policy]
        if names and needed not in (*config.filters, *config.weighers):
            yield (
                f"{needed} is off, so Nova refuses every member of {some_of(names)}; "
                "the optimum still places them, under their group's rule"
            )
