"""Nova under one configuration, as a policy."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from instances import Cloud, InputError, Rules
from instances.nova.config import OPTIONS, NovaConfig
from instances.nova.rules import nova_rules
from solvers.greedy.nova.scheduler import NovaScheduler
from solvers.greedy.nova.weighers import Weigher
from solvers.greedy.policy import Policy


@dataclass(unsafe_hash=True)
class NovaPolicy(Policy):
    """Nova under one nova.conf, with any weighers of a user's own."""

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

    @property
    def nova_config(self) -> NovaConfig:
        return self.config

    def with_nova_config(self, config: NovaConfig) -> Self:
        return replace(self, config=config)

    def with_weighers(self, weighers: Iterable[object]) -> Self:
        added = []
        for weigher in weighers:
            if not isinstance(weigher, Weigher):
                raise InputError("wrap each function in planner.Weigher", f"policy {self.name}")
            name = weigher.name or getattr(weigher.weigh, "__name__", self.name)
            added.append(replace(weigher, name=name))
        return replace(self, extra_weighers=(*self.extra_weighers, *added))

    def option_values(self) -> Mapping[str, object]:
        return {name: getattr(self.config, name) for name in OPTIONS}

    def with_options(self, values: Mapping[str, object]) -> Self:
        return replace(self, config=self.config.with_options(values))

    def start(self, cloud: Cloud, seed: int = 0) -> NovaScheduler:
        return NovaScheduler(cloud, self.config, self.extra_weighers, seed)
