"""Nova under one configuration, as a policy."""

from collections.abc import Sequence
from dataclasses import dataclass

from instances.model.cloud import Cloud
from instances.model.rules import Rules
from instances.nova.config import NovaConfig
from instances.nova.rules import nova_rules
from solvers.greedy.nova.scheduler import NovaScheduler
from solvers.greedy.nova.weighers import Weigher
from solvers.greedy.policy import Policy


@dataclass(unsafe_hash=True)
class NovaPolicy(Policy):
    name: str
    config: NovaConfig
    description: str = ""
    extra_weighers: Sequence[Weigher] = ()
    """They add up after Nova's own and the proposed ones."""

    def __post_init__(self) -> None:
        self.extra_weighers = tuple(self.extra_weighers)

    @property
    def rules(self) -> Rules:
        return nova_rules(self.config)

    def start(self, cloud: Cloud, seed: int = 0) -> NovaScheduler:
        return NovaScheduler(cloud, self.config, self.extra_weighers, seed)
