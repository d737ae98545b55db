"""What the replay leaves out of a configuration, and which guests that can affect.

Each caveat names the guests and hosts that it concerns, and `Relevance` sets it aside elsewhere.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from instances.formats.caveats import EVERY_FIGURE, HINTS, PACKINGS, REPLAY, Caveat, Figure, merged
from instances.model import capabilities
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.host import DEFAULT_ZONE, Host
from instances.model.names import IMAGE_TYPE, SEGMENT, VIRTIO_SOUND, some_of
from instances.nova import blazar, catalogue, images, metadata
from instances.nova.config import NovaConfig
from instances.nova.host_filters import required_platform
from instances.nova.releases import Behaviour


def of_settings(cloud: Cloud, config: NovaConfig) -> Iterator[Caveat]:
    """Caveats for the settings that read something that an instance does not hold."""
    for finding in config.findings:
        if finding.not_modelled:
            figures = REPLAY if finding.kind == "out-of-tree-weigher" else PACKINGS
            yield Caveat(str(finding), figures, finding.subject)
    for gap in _hints, _leases, _metrics, _isolated_images, _image_types, _routed_networks, _zones:
        yield from gap(cloud, config)


def _hints(cloud: Cloud, config: NovaConfig) -> Iterator[Caveat]:
    """These filters pass every host for a guest with no hint. Only an importer knows of hints."""
    classes = (path for path in config.available_filters if path in catalogue.OTHER_HINT_FILTERS)
    known = {*catalogue.HINT_FILTERS, *map(catalogue.class_name, classes)}
    if not (filters := [name for name in config.enabled_filters if name in known]):
        return
    notes = [note for note in cloud.caveats if HINTS in note.needs]
    for note in notes:
        if cloud.history_file or "history" not in note.needs:
            guests = "past boots" if "history" in note.needs else "running servers"
            for name in filters:
                text = f"{name} is not modelled, and some {guests} have scheduler hints"
                yield Caveat(text, PACKINGS, name, note.flavors, needs=note.needs)
    if not notes:
        text = f"running servers are taken to have no scheduler hints for {some_of(filters)}"
        yield Caveat(text, needs=("evacuation",))


def _leases(cloud: Cloud, config: NovaConfig) -> Iterator[Caveat]:
    """A new guest has no reservation. One that ran may have named a lease in a hint."""
    if (name := catalogue.BLAZAR_FILTER) not in config.filters:
        return
    if leases := [a.name for a in cloud.aggregates if a.hosts and blazar.is_lease(a, config)]:
        text = f"an instance does not say which servers {name} keeps to the lease {some_of(leases)}"
        yield Caveat(text, EVERY_FIGURE, name, needs=("evacuation",))
    if cloud.history_file and blazar.held_hosts(cloud, config):
        text = f"an instance does not say which past boots had a reservation for {name}"
        yield Caveat(text, EVERY_FIGURE, name, needs=("history",))


def _metrics(cloud: Cloud, config: NovaConfig) -> Iterator[Caveat]:
    if not config.metrics_weight_setting:
        return
    lack = "is not modelled: an instance does not hold host metrics"
    if "MetricsFilter" in config.filters:
        yield Caveat(f"MetricsFilter {lack}", PACKINGS, "MetricsFilter")
    overridden = any(metadata.values(host, "metrics_weight_multiplier") for host in cloud.hosts)
    if "MetricsWeigher" in config.weighers and (config.metrics_weight_multiplier or overridden):
        yield Caveat(f"MetricsWeigher {lack}", REPLAY, "MetricsWeigher")


def _isolated_images(cloud: Cloud, config: NovaConfig) -> Iterator[Caveat]:
    """A new guest names no image. One that ran may have had any, if some host is isolated."""
    if not (config.isolated_images and "IsolatedHostsFilter" in config.filters):
        return
    yield Caveat("new guests are taken to use none of the isolated_images", needs=("boot",))
    if _names(cloud.hosts, lambda host: host.name in config.isolated_hosts):
        text = "isolated_images is not modelled: an instance does not hold the images of servers"
        needs = ("evacuation", "history") if cloud.history_file else ("evacuation",)
        yield Caveat(text, EVERY_FIGURE, "isolated_images", needs=needs)


def _image_types(cloud: Cloud, config: NovaConfig) -> Iterator[Caveat]:
    """The format of an image matters only where the hosts differ in the formats that they take."""
    if not getattr(config, option := "query_placement_for_image_type_support"):
        return
    formats = {
        host: {trait for trait in host.hardware.root.traits if trait.startswith(IMAGE_TYPE)}
        for host in cloud.hosts
    }
    every = set().union(*formats.values())
    if hosts := _names(cloud.hosts, lambda host: formats[host] and formats[host] != every):
        text = (
            f"{option} is not modelled: some image formats do not boot on {some_of(hosts)}; "
            f"give a guest's format as an image property, such as trait:{IMAGE_TYPE}RAW=required"
        )
        yield Caveat(text, PACKINGS, option, hosts=hosts, needs=("image-format",))


def _routed_networks(cloud: Cloud, config: NovaConfig) -> Iterator[Caveat]:
    """`Mobility` already keeps a running server on its segment."""
    if not getattr(config, option := "query_placement_for_routed_network_aggregates"):
        return
    segments = {
        host: {
            aggregate.name for aggregate in host.aggregates if aggregate.name.startswith(SEGMENT)
        }
        for host in cloud.hosts
    }
    every = set().union(*segments.values())
    if hosts := _names(cloud.hosts, lambda host: segments[host] != every):
        text = f"{option} is not modelled: a new guest's network may not reach {some_of(hosts)}"
        yield Caveat(text, PACKINGS, option, hosts=hosts, needs=("boot",))


def _zones(cloud: Cloud, config: NovaConfig) -> Iterator[Caveat]:
    default = config.default_availability_zone or DEFAULT_ZONE
    if default != DEFAULT_ZONE and (hosts := _names(cloud.hosts, lambda host: not host.zone)):
        option = "default_availability_zone"
        text = f"{option} is not modelled: put {some_of(hosts)} in an aggregate with that zone"
        yield Caveat(text, EVERY_FIGURE, option, hosts=hosts, needs=("default-zone",))
    wanted = config.default_schedule_zone
    if wanted and (hosts := _names(cloud.hosts, lambda host: (host.zone or default) != wanted)):
        option = "default_schedule_zone"
        text = f"{option} is not modelled: name the zone in each request"
        yield Caveat(text, PACKINGS, option, hosts=hosts, needs=("no-zone",))


def of_guests(
    demands: Iterable[Demand], hosts: Sequence[Host], config: NovaConfig
) -> tuple[Caveat, ...]:
    """Caveats for what these guests ask of an enabled filter, and some host does not state."""
    filters, found = config.filters, []

    @cache
    def guessed(*wishes: tuple[str, str]) -> tuple[str, ...]:
        wanted = dict(wishes)
        return _names(hosts, lambda host: images.is_guessed(wanted, host))

    for demand in demands:
        assumed: list[tuple[str, str, tuple[Figure, ...]]] = []
        if "ComputeCapabilitiesFilter" in filters:
            for key, capability in capabilities.asked(demand.flavor.extra_specs):
                stated = (capability in host.spec.capabilities for host in hosts)
                if capabilities.is_unknown(capability) and not all(stated):
                    assumed += [(f"extra spec {key}", "every host passes it", PACKINGS)]
        wishes = required_platform(images.known_properties(demand.image_properties), config)
        if wishes and "ImagePropertiesFilter" in filters and (unsure := guessed(*wishes.items())):
            guess = f"x86 and KVM are assumed for {some_of(unsure)}"
            assumed += [("the guest types that a host supports", guess, EVERY_FIGURE)]
        if VIRTIO_SOUND in demand.groups[0].required and not config.release.has(
            Behaviour.REQUIRES_SOUND_TRAIT
        ):
            instead = f"the guest needs {VIRTIO_SOUND}, as in later releases"
            assumed += [(f"virtio sound in {config.release}", instead, EVERY_FIGURE)]
        for what, instead, figures in assumed:
            text = f"not modelled: {what}; {instead}"
            found.append(Caveat(text, figures, what, (demand.flavor.name,)))
    return merged(found)


def _names(hosts: Iterable[Host], chosen: Callable[[Host], object]) -> tuple[str, ...]:
    return tuple(host.name for host in hosts if chosen(host))
