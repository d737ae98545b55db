"""A compute host, with its aggregates and shared providers looked up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from instances.formats.fields import exact
from instances.formats.schema import AggregateSpec, HostSpec
from instances.model.hardware import Hardware, Provider

DEFAULT_ZONE = "nova"


@dataclass(frozen=True, slots=True, eq=False)
class Host:
    """One machine. It compares by identity."""

    name: str
    hardware: Hardware
    enabled: bool
    cost: int | Fraction
    hypervisor_version: int
    aggregates: tuple[AggregateSpec, ...]
    zone: str | None
    shared_providers: tuple[Provider, ...]
    failed_builds: int
    up: bool
    hypervisor_hostname: str | None
    id: str | None
    spec: HostSpec = field(repr=False)
    """The entry that it was made from. An edit of cells, pools or children must change it too."""

    @classmethod
    def of(
        cls,
        name: str,
        spec: HostSpec,
        hardware: Hardware,
        aggregates: Sequence[AggregateSpec],
        shared_providers: Sequence[Provider],
    ) -> "Host":
        zones = (aggregate.metadata.get("availability_zone") for aggregate in aggregates)
        return cls(
            name,
            hardware,
            spec.enabled,
            exact(spec.cost),
            spec.hypervisor_version,
            tuple(aggregates),
            next(filter(None, zones), None),
            tuple(shared_providers),
            spec.failed_builds,
            spec.up,
            spec.hypervisor_hostname,
            spec.id,
            spec,
        )

    @property
    def in_service(self) -> bool:
        """Whether it takes new guests."""
        return self.enabled and self.up

    @property
    def providers(self) -> tuple[Provider, ...]:
        """All that can serve a guest here, in file order: the host, its children, the shared."""
        return (self.hardware.root, *self.hardware.children, *self.shared_providers)
