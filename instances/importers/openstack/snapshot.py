"""What Nova and Placement say of a cloud, whichever way it was read.

A source copies what it sees and links nothing. None means that the source does not tell.
Parents, aggregates, consumers and servers are referred to by uuid.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from instances.formats.schema import NovaList

Json = dict[str, Any]
Amounts = Mapping[str, int]
"""A resource class to an amount."""


@dataclass(frozen=True)
class ProviderInventory:
    """A provider's inventory of one resource class."""

    total: int
    reserved: int = 0
    min_unit: int = 1
    max_unit: int | None = None
    step_size: int = 1
    allocation_ratio: float = 1.0


@dataclass(frozen=True)
class ResourceProvider:
    """A resource provider of Placement."""

    uuid: str
    name: str
    parent: str | None = None
    inventories: Mapping[str, ProviderInventory] = field(default_factory=dict)
    traits: Sequence[str] = ()
    aggregates: Sequence[str] = ()
    allocations: Mapping[str, Amounts] | None = None
    """What each consumer holds."""
    usages: Amounts | None = None
    """The total in use, which is read only where `allocations` is None."""


@dataclass(frozen=True)
class Hypervisor:
    """A compute node, as Nova lists it."""

    hostname: str
    id: str | None = None
    service_host: str | None = None
    type: str | None = None
    version: int | None = None
    enabled: bool | None = None
    up: bool | None = None


@dataclass(frozen=True)
class Service:
    """A nova-compute service."""

    host: str
    zone: str | None = None
    enabled: bool = True
    up: bool = True


@dataclass(frozen=True)
class Aggregate:
    """A host aggregate of Nova."""

    name: str
    uuid: str | None = None
    hosts: Sequence[str] = ()
    """The service hosts of its members."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    """Its metadata, with `availability_zone` if it has one."""


@dataclass(frozen=True)
class Flavor:
    """A flavor, with sizes that are not yet checked."""

    name: str
    vcpus: int
    ram: int
    disk: int = 0
    ephemeral: int = 0
    swap: int = 0
    extra_specs: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Lifetime:
    """When a server was asked for, and when it gave its resources back."""

    created: datetime
    launched: bool
    ended: datetime | None


def utc(text: str) -> datetime:
    """A time as Nova writes it, which is in UTC whether or not it says so."""
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


@dataclass(frozen=True)
class NovaServer:
    """A server, in any status."""

    id: str
    name: str
    status: str = "ACTIVE"
    hypervisor_hostname: str | None = None
    """The client's column Host."""
    service_host: str | None = None
    flavor_name: str | None = None
    flavor: Flavor | None = None
    """The server's own copy, as it was at boot."""
    project: str | None = None
    boot_from_volume: bool = False
    image_properties: Mapping[str, str] = field(default_factory=dict)
    pinned_zone: str | None = None
    """The zone that it must stay in, or "" if it may move to any."""
    lifetime: Lifetime | None = None
    """Only a history reads this and the fields below."""
    zone: str | None = None
    """The zone that it ran in."""
    group: str | None = None
    """The group that its request named, or "" if it named none."""
    hinted: bool = False
    """Whether its request forced a host, or had a scheduler hint other than a group."""
    flavor_purged: bool = False
    """Whether only the sizes of its flavor are on record."""


@dataclass(frozen=True)
class ServerGroup:
    """A server group."""

    id: str
    name: str
    policy: str
    members: Sequence[str] = ()
    max_server_per_host: int | None = None


@dataclass(frozen=True)
class Migration:
    """A migration. Its uuid is the consumer that holds the source's resources."""

    id: str
    server: str
    source: str | None = None
    """A hypervisor hostname or a service host, as is the destination."""
    destination: str | None = None
    type: str | None = None
    status: str | None = None


@dataclass(frozen=True)
class Snapshot:
    """All that one source says of a cloud."""

    providers: Sequence[ResourceProvider] = ()
    hypervisors: Sequence[Hypervisor] = ()
    services: Sequence[Service] = ()
    aggregates: Sequence[Aggregate] = ()
    flavors: Sequence[Flavor] = ()
    servers: Sequence[NovaServer] = ()
    groups: Sequence[ServerGroup] = ()
    migrations: Sequence[Migration] | None = None
    """The newest comes first. Those that have ended are among them."""
    notes: Sequence[str] = ()
    """What the source lacks, and which answers that weakens."""
    name: str | None = None
    microversion: tuple[int, int] | None = None
    """The newest that the compute API serves."""
    incomplete_lists: frozenset[NovaList] = frozenset()
    """The lists of which the source may have given only a part."""
    history: Sequence[NovaServer] | None = None
    """The servers that changed since the time asked for, deleted ones too, newest first."""
    past_moves: Sequence[tuple[str, str]] = ()
    """A server and a type of migration that it went through."""


MARKER = "00000000-0000-0000-0000-000000000000"
"""The uuid under which `nova-manage db online_data_migrations` records its progress.

It is that of a deleted server in each cell, and of a request spec in clouds older than Stein.
"""
OLD_IMAGE_KEYS = "architecture", "hypervisor_type", "hypervisor_version_requires", "vm_mode"
"""The image properties that Nova's filters also read under these names, with no prefix."""
DONE_MIGRATIONS = frozenset({"completed", "confirmed", "done", "finished"})
"""The statuses of a migration after which the server is on its destination."""
