"""The instance file, field for field as it is written. `resolve` turns it into a Cloud."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from instances.errors import InputError, located
from instances.formats import limits
from instances.formats.documents import read_document
from instances.formats.doubt import Figure
from instances.formats.fields import (
    Amount,
    AnyCase,
    Name,
    Numeric,
    Positive,
    Ratio,
    Record,
    ReleaseName,
    Text,
    Time,
    Worth,
    validated,
)
from instances.formats.files import FilePath
from instances.formats.json_file import json_text

FORMAT = 1

NumaPolicy = Literal["required", "legacy", "socket", "preferred"]
GroupPolicy = Literal["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"]
DeviceType = Literal["type-PCI", "type-PF", "type-VF", "vdpa"]
Operation = Literal["live", "cold", "restart"]
"""A live migration, a migration of a stopped guest, or a restart after the loss of a host."""
NovaList = Literal["servers", "migrations", "server_groups", "hypervisors", "flavors"]


def _split_at_commas(value: Any) -> Any:
    """nova.conf writes a list of traits as one string."""
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _bare_total(value: Any) -> Any:
    return value if isinstance(value, dict | Record) else {"total": value}


Traits = Annotated[tuple[Name, ...], BeforeValidator(_split_at_commas)]
HexId = Annotated[Name, AnyCase]


class InventorySpec(Record):
    """A provider's inventory of one resource class, as in Placement."""

    total: Amount
    reserved: Amount = 0
    min_unit: Positive = 1
    max_unit: Amount | None = None
    """The most that one guest may take; `total` if absent."""
    step_size: Positive = 1
    allocation_ratio: Ratio = 1.0
    power_stepping: bool = False
    """Amounts must be powers of `step_size`, not multiples."""


Inventories = dict[
    Name,
    Annotated[
        InventorySpec, BeforeValidator(_bare_total, json_schema_input_type=int | InventorySpec)
    ],
]


class CellSpec(Record):
    """A NUMA cell of a host."""

    id: Amount
    socket: Amount | None = None
    shared_cpus: Amount = 0
    dedicated_cpus: Amount = 0
    threads_per_core: Positive = 1
    memory_mb: Amount
    """All of its memory, including the huge pages."""
    hugepages: dict[Name, Amount] = {}
    """A page size, such as 2MB or 1GB, to a number of pages."""


class PoolSpec(Record):
    """Like PCI devices on one cell, or on none."""

    name: Name
    vendor_id: HexId | None = None
    product_id: HexId | None = None
    device_type: DeviceType = "type-PCI"
    cell: Amount | None = None
    count: Amount = 1
    physical_network: Name | None = None
    resource_class: Name | None = None
    traits: Traits = ()


class ProviderSpec(Record):
    """A child resource provider of a host."""

    name: Name
    inventories: Inventories = {}
    traits: Traits = ()
    parent: Name | None = None


class SharedProviderSpec(Record):
    """A resource provider that serves several hosts, such as shared storage."""

    name: Name
    inventories: Inventories = {}
    traits: Traits = ()
    hosts: tuple[Name, ...]


class GpuSpec(Record):
    """A GPU card, whole or cut into MIG partitions."""

    name: Name
    model: Name
    cell: Amount | None = None
    attach: Annotated[Literal["mdev", "pci"], AnyCase]
    partitions: dict[Name, Amount] = {}
    """A MIG profile to a number of partitions. With none, `pci` passes the whole card through."""
    product_id: HexId | None = None
    """The card's PCI id, if it is not its model's `product_id`."""


class ProfileSpec(Record):
    """A MIG profile: the memory slots that one partition takes."""

    slots: Annotated[int, Field(ge=1, le=16), Numeric]
    starts: tuple[Annotated[int, Field(ge=0, le=15), Numeric], ...]
    """The memory slots at which a partition may start."""
    engines: dict[Name, Amount] = {}
    """How many of each of the model's `engines` one partition takes."""


class GpuModelSpec(Record):
    """A GPU model and its MIG profiles."""

    name: Name
    vendor_id: HexId = "10de"
    product_id: HexId | None = None
    other_product_ids: tuple[HexId, ...] = ()
    """The PCI ids of the model's other forms, such as SXM beside PCIe."""
    engines: dict[Name, Amount] = {}
    """The media engines that limit a layout, and how many of each a card has."""
    profiles: Annotated[dict[Name, ProfileSpec], Field(max_length=16)] = {}


class OwnLoadSpec(Record):
    """What a host used at one moment, less the `present_load` of its servers. It may be below 0."""

    cpus: Annotated[float, Field(ge=-limits.PRESENT_LOAD, le=limits.PRESENT_LOAD), Numeric]
    memory_mb: Annotated[float, Field(ge=-limits.PRESENT_LOAD, le=limits.PRESENT_LOAD), Numeric]


class PresentLoadSpec(Record):
    """What a server used at one moment. Only Proxmox's dynamic mode reads it."""

    cpus: Annotated[float, Field(ge=0, le=limits.PRESENT_LOAD), Numeric]
    memory_mb: Annotated[float, Field(ge=0, le=limits.PRESENT_LOAD), Numeric]
    max_cpus: Annotated[float, Field(ge=0, le=limits.GUEST_CPUS), Numeric] | None = None
    """The CPUs that Proxmox lists for it, where those are not its flavor's."""


class HostSpec(Record):
    """A compute node, or several that are alike."""

    name: Name
    count: Annotated[int, Field(ge=0, le=limits.HOSTS), Numeric] | None = None
    """A number of copies, named NAME-1 to NAME-n."""
    id: Name | None = None
    """The uuid of its resource provider."""
    hypervisor_hostname: Name | None = None
    """The name of its resource provider, where that is not the host's."""
    enabled: bool = True
    up: bool = True
    """Whether its compute service is alive. A host that is down takes no guests."""
    cost: Worth = 1
    hypervisor_type: Name = "QEMU"
    """As Nova reports it. The type `ironic` is bare metal."""
    hypervisor_version: Amount = 0
    database_cell: Name | None = None
    """Its cell of a Nova deployment that has several. No server leaves its own."""
    failed_builds: Amount = 0
    """The builds that failed since the last good one. Only Nova's weighers read it."""
    capabilities: dict[Name, Text] = {}
    """What its driver reports for `capabilities:` specs, such as an Ironic node's `boot_mode`."""
    inventories: Inventories = {}
    traits: Traits = ()
    cells: Annotated[tuple[CellSpec, ...], Field(max_length=limits.CELLS)] = ()
    pci: Annotated[tuple[PoolSpec, ...], Field(max_length=limits.POOLS)] = ()
    providers: Annotated[tuple[ProviderSpec, ...], Field(max_length=limits.PROVIDERS)] = ()
    gpus: Annotated[tuple[GpuSpec, ...], Field(max_length=limits.CARDS)] = ()
    node_priorities: dict[Name, Amount] = {}
    """Each node-affinity rule that lists this host, to its priority there. The highest is best."""
    own_load: OwnLoadSpec | None = None


class AggregateSpec(Record):
    """A host aggregate. The key `availability_zone` makes it a zone."""

    name: Name
    hosts: tuple[Name, ...] = ()
    metadata: dict[Name, Text] = {}


class AliasSpec(Record):
    """A PCI alias of nova.conf, by which flavors ask for devices."""

    name: Name
    vendor_id: HexId | None = None
    product_id: HexId | None = None
    device_type: DeviceType | None = None
    numa_policy: Annotated[NumaPolicy, AnyCase] = "legacy"
    resource_class: Name | None = None
    traits: Traits = ()
    live_migratable: bool | None = None


class NodeAffinitySpec(Record):
    """A node-affinity rule. Its hosts are those that name it in their `node_priorities`."""

    rule: Name
    strict: bool = False
    """Whether other hosts are forbidden, and not merely a soft miss."""


class ExtraSpec(Record):
    """Something that a guest needs beyond its flavor: port bandwidth, say, or a Cyborg device."""

    resources: dict[Name, Positive] = {}
    one_provider: bool = False
    """Whether one provider must give all of `resources`, as for a named request group."""
    traits: Traits = ()
    """The traits that their provider must have."""
    device: AliasSpec | None = None
    """A kind of PCI device, of which it needs `count`."""
    count: Annotated[int, Field(ge=1, le=limits.DEVICES), Numeric] = 1


class FlavorSpec(Record):
    """A flavor. `ram` and `swap` are in MiB, and `disk` and `ephemeral` in GiB."""

    name: Name
    vcpus: Annotated[int, Field(ge=1, le=limits.GUEST_CPUS), Numeric]
    ram: Positive
    disk: Amount = 0
    ephemeral: Amount = 0
    swap: Amount = 0
    extra_specs: dict[Name, Text] = {}
    node_affinity: NodeAffinitySpec | None = None
    extras: Annotated[tuple[ExtraSpec, ...], Field(max_length=limits.REQUEST_GROUPS)] = ()
    """What its `accel:device_profile` asks for."""
    price: Worth | None = None
    """What each of its guests is worth under `--value price`."""


class GroupSpec(Record):
    """A server group."""

    name: Name
    policy: Annotated[GroupPolicy, AnyCase]
    max_server_per_host: Positive | None = None


class PortSpec(Record):
    """SR-IOV ports: devices on a physical network."""

    physical_network: Name
    count: Annotated[int, Field(ge=1, le=limits.DEVICES), Numeric] = 1
    numa_policy: Annotated[NumaPolicy, AnyCase] | None = None
    """The flavor's `hw:pci_numa_affinity_policy` if absent, or else `legacy`."""
    device_type: DeviceType | None = None
    """`type-PF` for a `direct-physical` port and `vdpa` for a vDPA port; a VF if absent."""


class GuestSpec(Record):
    """What requests and running servers have in common."""

    name: Name
    flavor: Name
    count: Annotated[int, Field(ge=0, le=limits.GUESTS), Numeric] | None = None
    """A number of copies, named NAME-1 to NAME-n."""
    group: Name | None = None
    availability_zone: Name | None = None
    project: Name = "default"
    image_properties: dict[Name, Text] = Field(default_factory=dict)
    boot_from_volume: bool = False
    ports: Annotated[tuple[PortSpec, ...], Field(max_length=limits.REQUEST_GROUPS)] = ()
    extras: Annotated[tuple[ExtraSpec, ...], Field(max_length=limits.REQUEST_GROUPS)] = ()
    value: Worth = 1
    arrive: Time = 0
    depart: Time | None = None


class RequestSpec(GuestSpec):
    """A guest to place."""

    only_hosts: tuple[Name, ...] | None = None
    """The only hosts that may take it, such as those on which an evacuated server can restart."""


class RestrictionSpec(Record):
    """Something that keeps a guest from moving or restarting, such as a disk on local storage."""

    reason: Text
    """A clause for reports, such as "its disk is on local-lvm"."""
    forbids: tuple[Annotated[Operation, AnyCase], ...] = ("live", "cold", "restart")
    except_to: tuple[Name, ...] = ()
    """The hosts to which these operations are still possible."""
    certain: bool = True
    """It is false if the guest only may have this restriction."""


class StoppedGuestSpec(Record):
    """A stopped guest or a template of Proxmox. It holds no CPUs or memory, but is on a host."""

    name: Name
    host: Name
    template: bool = False
    restrictions: tuple[RestrictionSpec, ...] = ()


class SeriesSpec(Record):
    """A server's measured use. Each series is a byte for each interval, deflated and in base64.

    A byte counts half percents of the flavor's size, and 255 stands for no sample.
    """

    cpu: str | None = None
    memory: str | None = None


class UsageSpec(Record):
    """The intervals in which the servers' use was measured."""

    start: Annotated[int, Field(ge=0, le=limits.LAST_SECOND), Numeric]
    """When the first interval begins, in Unix seconds."""
    step: Annotated[int, Field(ge=1, le=limits.STEP), Numeric]
    """The length of an interval, in seconds."""
    intervals: Annotated[int, Field(ge=1, le=limits.INTERVALS), Numeric]


class ServerSpec(GuestSpec):
    """A running guest. It holds its resources throughout a replay."""

    host: Name
    id: Name | None = None
    status: Name | None = None
    """Nova's status, which limits how it can move. A stopped server holds its resources too."""
    restrictions: tuple[RestrictionSpec, ...] = ()
    request: Name | None = None
    """The request of the `history` that booted it. A replay starts without such a server."""
    resources: dict[Name, Amount] | None = None
    """What it holds of the host's own inventories, in place of what the flavor implies."""
    cells: tuple[Amount, ...] | None = None
    """The host cell of each guest cell."""
    page_sizes_kb: tuple[Positive, ...] | None = None
    """The page size of each guest cell, where the flavor says `large` or `any`."""
    pci: dict[Name, Amount] | None = None
    providers: dict[Name, dict[Name, Amount]] | None = None
    usage: SeriesSpec | None = None
    present_load: PresentLoadSpec | None = None


class AllocationSpec(Record):
    """Usage in Placement that is not a server's own on its host, such as a leak."""

    consumer: Name
    host: Name
    resources: dict[Name, Amount] = {}
    providers: dict[Name, dict[Name, Amount]] = {}
    pci: dict[Name, Amount] = {}
    """The devices that it holds of the pools that Placement tracks."""


class MigrationSpec(Record):
    """A move of a server. Its `id` is the consumer that holds the source's resources."""

    id: Name
    server: Name
    source: Name | None = None
    destination: Name | None = None
    type: Name | None = None
    status: Name | None = None
    """Nova's own word, as is the type."""


class NoteScope(Record):
    """What one of the notes bears on. With no figures and no `needs`, it changes no answer."""

    note: Text
    """The note's text."""
    fact: Name | None = None
    """A short name for what is missing, which headlines use."""
    bears_on: tuple[Annotated[Figure, AnyCase], ...] = ()
    flavors: tuple[Name, ...] = ()
    hosts: tuple[Name, ...] = ()
    needs: tuple[Name, ...] = ()
    """It concerns only the guests that need one of these, such as `cells` or a resource class."""


class HistorySpec(Record):
    """It says that the first requests are the cloud's past, which ends with today's servers."""

    requests: Amount
    """How many entries of `requests` belong to the history. Any others are pending."""
    end: Time
    """The time of the import."""
    day: Annotated[float, Field(gt=0), Numeric] = 86_400
    """The length of a day, in the unit of the requests' times."""
    flavors: tuple[Name, ...] = ()
    """The flavors that only the history has, since they were deleted or changed."""


class Instance(Record):
    """A cloud and the guests to place on it."""

    json_schema: Text | None = Field(None, alias="$schema")
    format: Literal[1] = 1
    name: Name | None = None
    description: Text | None = None
    notes: tuple[Text, ...] = ()
    """What an importer could not carry over. Every result repeats them as warnings."""
    policy: Text | None = None
    """The built-in policy, with any options, that commands use unless they are given one."""
    release: ReleaseName | None = None
    """The OpenStack release, such as 2024.1, that commands use unless they are given one."""
    cost_unit: Name | None = None
    """What the hosts' costs count, as it reads after a number: "EUR a year", say."""
    note_scopes: tuple[NoteScope, ...] = ()
    """What the notes bear on. A note that has no entry is shown, and changes no figure."""
    qdevice: bool = False
    """Whether a Proxmox cluster has a QDevice, which votes towards its quorum."""
    history: HistorySpec | None = None
    usage: UsageSpec | None = None
    hosts: tuple[HostSpec, ...]
    shared_providers: tuple[SharedProviderSpec, ...] = ()
    gpu_models: tuple[GpuModelSpec, ...] = ()
    aggregates: tuple[AggregateSpec, ...] = ()
    pci_aliases: tuple[AliasSpec, ...] = ()
    flavors: tuple[FlavorSpec, ...] = ()
    server_groups: tuple[GroupSpec, ...] = ()
    servers: tuple[ServerSpec, ...] = ()
    stopped_guests: Annotated[tuple[StoppedGuestSpec, ...], Field(max_length=limits.GUESTS)] = ()
    allocations: Annotated[tuple[AllocationSpec, ...], Field(max_length=limits.GUESTS)] = ()
    migrations: tuple[MigrationSpec, ...] | None = None
    """The migrations in flight, or null if they are unknown."""
    ended_migrations: tuple[MigrationSpec, ...] = ()
    """Those that have ended and may explain one of the `allocations`, newest first."""
    incomplete_lists: tuple[NovaList, ...] = ()
    """Nova's lists of which the import may have seen only a part."""
    requests: tuple[RequestSpec, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The file's content, without the fields that have their default."""
        fields = self.model_dump(mode="json", by_alias=True, exclude_defaults=True, warnings=False)
        return {"format": self.format} | fields

    def to_json(self) -> str:
        """The file's text, with a line for each host, flavor and guest."""
        return json_text(self.to_dict())


def parse_instance(document: Any) -> Instance:
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, str) and version.isdecimal() and len(version) < 9:
        version = int(version)  # as every other number may be quoted
        document = document | {"format": version}
    if isinstance(version, int) and version > FORMAT:
        cause = f"format {version} is newer than this planner reads ({FORMAT}); upgrade planner"
        raise InputError(cause, "format")
    return validated(Instance, document)


def read_instance(path: FilePath) -> Instance:
    with located(file=path):
        return parse_instance(read_document(path))
