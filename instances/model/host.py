"""A compute host, with its aggregates and shared providers looked up."""

from dataclasses import dataclass
from fractions import Fraction

from instances.formats.schema import AggregateSpec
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
    failed_builds: int = 0
    up: bool = True
    hypervisor_hostname: str | None = None
    id: str | None = None

    @property
    def in_service(self) -> bool:
        """Whether it takes new guests."""
        return self.enabled and self.up

    @property
    def providers(self) -> tuple[Provider, ...]:
        """All that can serve a guest here, in file order: the host, its children, the shared."""
        return (self.hardware.root, *self.hardware.children, *self.shared_providers)
