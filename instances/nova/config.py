"""Nova's scheduling options, with the defaults of Nova 34."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Annotated, Any, Self, get_args

from instances.errors import located, unknown
from instances.formats.schema import AliasSpec
from instances.nova import catalogue, options
from instances.nova.findings import ConfigFinding, filter_findings, weigher_findings
from instances.nova.options import Opt, boolean, number, text_of, whole
from instances.nova.releases import DIFFERENCES, LATEST, RELEASES, Behaviour, Release
from room_weigher import settings as room

_FILTERING, _BLAZAR = "filter_scheduler", "blazar:physical:host"
_ROOM = room.SECTION
_PACKING = "packing_host_numa_cells_allocation_strategy"
_ZONE_OPTION = "query_placement_for_availability_zone"

Pairs = tuple[tuple[str, float], ...]
_Classes = Annotated[tuple[str, ...], Opt(_FILTERING, options.class_names)]
_Names = Annotated[tuple[str, ...], Opt(_FILTERING, options.words)]
_Word = Annotated[str, Opt(_FILTERING, options.word)]
_Switch = Annotated[bool, Opt(_FILTERING, boolean)]
_Multiplier = Annotated[float, Opt(_FILTERING, number)]
_NotNegative = Annotated[float, Opt(_FILTERING, number, least=0)]
_Prefilter = Annotated[bool, Opt("scheduler", boolean)]
_Workaround = Annotated[bool, Opt("workarounds", boolean)]


@dataclass(frozen=True)
class NovaConfig:
    """A scheduler's options, under Nova's own names. Those of `[metrics]` start `metrics_`."""

    enabled_filters: _Classes = catalogue.DEFAULT_FILTERS
    """The filters as written. `filters` has those that the release knows."""
    available_filters: Annotated[
        tuple[str, ...], Opt(_FILTERING, options.class_names, repeats=True)
    ] = (catalogue.ALL_FILTERS,)
    max_instances_per_host: Annotated[int, Opt(_FILTERING, whole, least=1)] = 50
    max_io_ops_per_host: Annotated[int, Opt(_FILTERING, whole, least=0)] = 8
    isolated_hosts: _Names = ()
    isolated_images: _Names = ()
    restrict_isolated_hosts_to_isolated_images: _Switch = True
    image_properties_default_architecture: _Word = ""
    aggregate_image_properties_isolation_namespace: _Word = ""
    aggregate_image_properties_isolation_separator: _Word = "."
    pci_in_placement: Annotated[bool | None, Opt(_FILTERING, options.boolean_or_auto)] = False
    """Nova lacks the value `auto` (None), which turns it on wherever an alias needs it."""

    weight_classes: _Classes = (catalogue.ALL_WEIGHERS,)
    """The weighers as written. `weighers` has those that the release knows."""
    ram_weight_multiplier: _Multiplier = 1.0
    cpu_weight_multiplier: _Multiplier = 1.0
    disk_weight_multiplier: _Multiplier = 1.0
    hypervisor_version_weight_multiplier: _Multiplier = 1.0
    num_instances_weight_multiplier: _Multiplier = 0.0
    io_ops_weight_multiplier: _Multiplier = -1.0
    image_props_weight_multiplier: _Multiplier = 0.0
    image_props_weight_setting: Annotated[Pairs, Opt(_FILTERING, options.weights)] = ()
    pci_weight_multiplier: _NotNegative = 1.0
    soft_affinity_weight_multiplier: _NotNegative = 1.0
    soft_anti_affinity_weight_multiplier: _NotNegative = 1.0
    build_failure_weight_multiplier: _Multiplier = 1_000_000.0
    cross_cell_move_weight_multiplier: _Multiplier = 1_000_000.0
    metrics_weight_multiplier: Annotated[float, Opt("metrics", number, key="weight_multiplier")] = (
        1.0
    )
    metrics_weight_setting: Annotated[
        Pairs, Opt("metrics", options.weights, key="weight_setting")
    ] = ()
    host_subset_size: Annotated[int, Opt(_FILTERING, whole, least=1)] = 1
    shuffle_best_same_weighed_hosts: _Switch = False
    track_instance_changes: _Switch = True
    """It bears only on speed."""

    max_attempts: Annotated[int, Opt("scheduler", whole, least=1)] = 3
    max_placement_results: Annotated[int, Opt("scheduler", whole, least=1)] = 1000
    limit_tenants_to_placement_aggregate: _Prefilter = False
    placement_aggregate_required_for_tenants: _Prefilter = False
    enable_isolated_aggregate_filtering: _Prefilter = False
    image_metadata_prefilter: _Prefilter = False
    query_placement_for_image_type_support: _Prefilter = False
    query_placement_for_routed_network_aggregates: _Prefilter = False

    default_schedule_zone: Annotated[str, Opt("DEFAULT", options.zone)] = ""
    default_availability_zone: Annotated[str, Opt("DEFAULT", options.zone)] = "nova"
    allow_resize_to_same_host: Annotated[bool, Opt("DEFAULT", boolean)] = False
    packing_host_numa_cells_allocation_strategy: Annotated[bool, Opt("compute", boolean)] = False
    consecutive_build_service_disable_threshold: Annotated[int, Opt("compute", whole)] = 10
    report_in_placement: Annotated[bool, Opt("pci", boolean)] = False
    disable_fallback_pcpu_query: _Workaround = False
    disable_group_policy_check_upcall: _Workaround = False
    skip_hypervisor_version_check_on_lm: _Workaround = False

    blazar_freepool: Annotated[str, Opt(_BLAZAR, options.word, key="aggregate_freepool_name")] = (
        "freepool"
    )
    blazar_preemptible_pool: Annotated[
        str, Opt(_BLAZAR, options.word, key="preemptible_aggregate")
    ] = "freepool"
    blazar_az_prefix: Annotated[str, Opt(_BLAZAR, options.word)] = "blazar_"

    room_weight_multiplier: Annotated[float, Opt(_ROOM, number, key="weight_multiplier")] = 1.0
    room_host: Annotated[str, Opt(_ROOM, options.json_line, key="host")] = ""
    room_devices: Annotated[
        tuple[str, ...], Opt(_ROOM, options.json_lines, key="device", repeats=True)
    ] = ()
    room_flavors: Annotated[
        tuple[str, ...], Opt(_ROOM, options.json_lines, key="flavor", repeats=True)
    ] = ()

    gpu_pci_weight_multiplier: Annotated[float, Opt(_FILTERING, number, proposed=True)] = 0.0
    """Weighs the allocated share of a host's GPUs: positive packs, negative spreads."""
    resource_class_weight_multipliers: Annotated[
        Pairs, Opt(_FILTERING, options.class_weights, proposed=True)
    ] = ()
    """(resource class, multiplier), written `VGPU=2.0,PCPU=-1.0`."""
    allocation_candidate_order: Annotated[
        str, Opt(_FILTERING, options.candidate_order, proposed=True)
    ] = "first"
    """Which of the chosen host's providers serve the guest. Nova takes the `first`."""
    keep_device_cells_free: Annotated[bool, Opt("compute", boolean, proposed=True)] = True
    """Whether guests without devices try the cells with the fewest first, as in Nova."""

    aliases: tuple[AliasSpec, ...] = ()
    """The `[pci] alias` entries of the files."""
    ignored: tuple[ConfigFinding, ...] = ()
    """What the files set to no effect."""
    from_file: bool = field(default=False, compare=False)
    """Whether it was read from a cloud's nova.conf, so that its defaults are no guess."""
    source: str = field(default="", compare=False, repr=False)
    """That file or folder, in which an operator's own classes may have more options."""
    written: frozenset[str] = field(default=frozenset(), compare=False)
    """The options that were set, if only to their default, which an older release may not share."""
    release: Release = LATEST
    """The release that runs it. `in_release` sets it."""

    def in_release(self, release: Release) -> Self:
        """What a release makes of these options. It has its own defaults, and lacks some."""
        # None is `pci_in_placement = auto`, which is the planner's own.
        changed = (name for name, value in self.changes().items() if value is not None)
        early = [name for name in changed if not release.has(name)]
        values: dict[str, Any] = {name: getattr(NovaConfig(), name) for name in early}
        ignored = [*self.ignored, *(_too_early(name, release) for name in early)]
        if release.has(Behaviour.PACKS_CELLS_BY_DEFAULT) and _PACKING not in self.written:
            values[_PACKING] = True
        if release.has(_ZONE_OPTION):
            ignored = [f for f in ignored if f.setting != ("scheduler", _ZONE_OPTION)]
        return replace(self, **values, ignored=tuple(ignored), release=release)

    @property
    def filters(self) -> tuple[str, ...]:
        """The enabled filters that the release has, in order."""
        known = {*catalogue.FILTERS, catalogue.BLAZAR_FILTER, *DIFFERENCES}
        return tuple(n for n in self.enabled_filters if n in known and self.release.has(n))

    @property
    def weighers(self) -> tuple[str, ...]:
        """The class names of Nova's own weighers, in the order in which they add up."""
        names = (
            catalogue.class_name(path)
            for listed in self.weight_classes
            for path in catalogue.WEIGHERS
            if listed in (path, catalogue.ALL_WEIGHERS)
        )
        return tuple(filter(self.release.has, names))

    @cached_property
    def room_settings(self) -> room.Settings | None:
        """Those of `RoomWeigher`. None if it is not listed, or if they are broken."""
        try:
            return self._read_room_settings()
        except ValueError:
            return None

    def _read_room_settings(self) -> room.Settings | None:
        if room.CLASS_PATH not in self.weight_classes:
            return None
        packs = self.packing_host_numa_cells_allocation_strategy
        return room.read_settings(self.room_host, self.room_flavors, self.room_devices, packs)

    @property
    def findings(self) -> tuple[ConfigFinding, ...]:
        not_yet_removed = catalogue.REMOVED_FILTERS.keys() & self.filters
        judged = [name for name in self.enabled_filters if name not in not_yet_removed]
        found = [*self.ignored, *filter_findings(judged, self.available_filters)]
        found += weigher_findings([c for c in self.weight_classes if c != room.CLASS_PATH])
        try:
            self._read_room_settings()
        except ValueError as error:
            message = f"{error}, so RoomWeigher gives every host 0"
            found.append(ConfigFinding("ignored-option", "RoomWeigher", message))
        if self.room_settings and self.room_settings.reads_providers:
            message = (
                "these weights of RoomWeigher are a proposal, which stock Nova cannot run: it "
                "hands no weigher the use of child providers, so there every host gets 0"
            )
            found.append(ConfigFinding("ignored-option", "RoomWeigher", message))
        return tuple(found)

    @property
    def not_modelled(self) -> tuple[str, ...]:
        return tuple(finding.subject for finding in self.findings if finding.not_modelled)

    def with_options(self, values: Mapping[str, object]) -> "NovaConfig":
        """A copy with these options, each a Python value or the text that nova.conf would hold."""
        parsed: dict[str, Any] = {}
        for name, value in values.items():
            if name not in OPTIONS:
                raise unknown("scheduling option", name, OPTIONS)
            with located(name):
                option = OPTIONS[name]
                if option.repeats and isinstance(value, list | tuple):
                    parsed[name] = tuple(item for one in value for item in option.parse(str(one)))
                else:
                    parsed[name] = option.parse(text_of(value))
        return replace(self, **parsed, written=self.written.union(parsed))

    def changes(self, base: "NovaConfig | None" = None) -> dict[str, Any]:
        """The options that differ from `base`, or from Nova's defaults."""
        packs = self.release.has(Behaviour.PACKS_CELLS_BY_DEFAULT)
        base = base or NovaConfig(packing_host_numa_cells_allocation_strategy=packs)
        return {n: getattr(self, n) for n in OPTIONS if getattr(self, n) != getattr(base, n)}

    def to_conf_lines(self, base: "NovaConfig | None" = None) -> list[str]:
        """The nova.conf lines for `changes`, with their section headers."""
        return self.conf_lines(self.changes(base))

    def conf_lines(self, names: Collection[str]) -> list[str]:
        """The nova.conf lines for these options, with their section headers."""
        sections: dict[str, list[str]] = {}
        for name in filter(names.__contains__, OPTIONS):
            option, value = OPTIONS[name], getattr(self, name)
            lines = sections.setdefault(option.section, [f"[{option.section}]"])
            if option.proposed or value is None:
                lines.append("# Stock Nova does not have the next setting.")
            for item in value if option.repeats else ["auto" if value is None else value]:
                lines.append(f"{option.key or name} = {text_of(item)}".rstrip())
        return [line for lines in sections.values() for line in lines]


OPTIONS: dict[str, Opt] = {
    entry.name: note
    for entry in fields(NovaConfig)
    for note in get_args(entry.type)
    if isinstance(note, Opt)
}
"""The options by field name. Nothing else of a nova.conf is kept, but for its PCI aliases."""


def _too_early(name: str, release: Release) -> ConfigFinding:
    first = next(later for later in RELEASES if later.has(name))
    subject = f"{name} in [{OPTIONS[name].section}]"
    message = f"{release} ignores {subject}: it came in {first}"
    return ConfigFinding("ignored-option", subject, message)


_NOVA_FILTERS = *NovaConfig().enabled_filters, "NUMATopologyFilter", "PciPassthroughFilter"
NOVA = NovaConfig().with_options({"enabled_filters": _NOVA_FILTERS, "pci_in_placement": "auto"})
"""The options of the policy `nova`."""
