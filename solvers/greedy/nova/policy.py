"""Nova under one configuration, as a policy."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from instances.errors import InputError
from instances.model.cloud import Cloud
from instances.model.rules import Rules
from instances.nova.config import OPTIONS, NovaConfig
from instances.nova.releases import Release, find_release
from instances.nova.rules import nova_rules
from solvers.greedy.nova.out_of_tree import NovaClass
from solvers.greedy.nova.scheduler import NovaScheduler
from solvers.greedy.nova.weighers import Weigher
from solvers.greedy.policy import Policy


@dataclass(unsafe_hash=True)
class NovaPolicy(Policy):
    """Nova under one nova.conf, with any weighers of a user's own."""

    name: str
    config: NovaConfig
    description: str = ""
    extra_weighers: Sequence[Weigher | NovaClass] = ()
    """Functions add up after Nova's own weighers. An operator's filter classes are here too."""
    release: Release | None = None
    """None stands for the newest, until `with_default_release` gives another."""

    def __post_init__(self) -> None:
        self.extra_weighers = tuple(self.extra_weighers)

    @property
    def rules(self) -> Rules:
        return nova_rules(self.nova_config)

    @property
    def refuses_only_without_room(self) -> bool:
        return not any(isinstance(extra, NovaClass) for extra in self.extra_weighers)

    @cached_property
    def nova_config(self) -> NovaConfig:
        return self.config.in_release(self.release) if self.release else self.config

    def with_default_release(self, release: Release) -> Self:
        return self if self.release else replace(self, release=release)

    def with_nova_config(self, config: NovaConfig) -> Self:
        return replace(self, config=config)

    def with_weighers(self, weighers: Iterable[object]) -> Self:
        added: list[Weigher | NovaClass] = []
        for weigher in weighers:
            if own := weigher if isinstance(weigher, NovaClass) else NovaClass.of(weigher):
                if any(own.name == other.name for other in (*self.extra_weighers, *added)):
                    raise InputError(f"{own.name} is given twice", f"policy {self.name}")
                added.append(own)
                continue
            if not isinstance(weigher, Weigher):
                raise InputError("wrap each function in planner.Weigher", f"policy {self.name}")
            name = weigher.name or getattr(weigher.weigh, "__name__", self.name)
            added.append(replace(weigher, name=name))
        return replace(self, extra_weighers=(*self.extra_weighers, *added))

    def option_values(self) -> Mapping[str, object]:
        values = {name: getattr(self.nova_config, name) for name in OPTIONS}
        return values | {"release": find_release(self.release).label}

    def with_options(self, values: Mapping[str, object]) -> Self:
        options = dict(values)
        release = find_release(str(options.pop("release"))) if "release" in options else None
        config = self.config.with_options(options)
        return replace(self, config=config, release=release or self.release)

    def start(self, cloud: Cloud, seed: int = 0) -> NovaScheduler:
        return NovaScheduler(cloud, self.nova_config, self.extra_weighers, seed)
