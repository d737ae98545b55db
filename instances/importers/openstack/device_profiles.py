"""What Cyborg's device profiles ask for, worked out from the servers that run with them."""

from collections import defaultdict
from collections.abc import Iterator

from instances.formats.caveats import PACKINGS
from instances.formats.schema import ExtraSpec, Instance
from instances.importers.notes import Scope, note_on, with_notes
from instances.model.cloud import Cloud, Server
from instances.model.extra_specs import DEVICE_PROFILE


def with_device_profiles(instance: Instance, cloud: Cloud) -> Instance:
    """A profile whose servers all hold the same becomes the `extras` of its flavors."""
    held: defaultdict[str, dict[str, tuple[ExtraSpec, ...]]] = defaultdict(dict)
    for server in cloud.servers:
        if profile := server.demand.flavor.extra_specs.get(DEVICE_PROFILE):
            extras = tuple(sorted(_accelerators(server), key=repr))
            held[profile][repr(extras)] = extras
    known = {name: next(iter(seen.values())) for name, seen in held.items() if len(seen) == 1}
    flavors = tuple(
        flavor.model_copy(
            update={"extras": known.get(flavor.extra_specs.get(DEVICE_PROFILE, ""), ())}
        )
        for flavor in instance.flavors
    )
    inferred = [flavor for flavor in flavors if flavor.extras]
    notes = note_on(
        "a device profile is taken to ask for what its running servers hold, in flavor",
        (flavor.name for flavor in inferred),
        Scope(),
    )
    unsure = tuple(f.name for f in inferred if any(_traits_differ(cloud, e) for e in f.extras))
    notes += note_on(
        "accelerators of one class differ in their traits, and those that a device profile asks "
        "for are not imported, in flavor",
        unsure,
        Scope("the traits of device profiles", PACKINGS, flavors=unsure),
    )
    return with_notes(instance.model_copy(update={"flavors": flavors}), notes)


def _accelerators(server: Server) -> Iterator[ExtraSpec]:
    """Cyborg's devices are child providers. So are Neutron's, whose classes start with NET_."""
    for extra in server.as_request().demand.extras:
        if extra.one_provider and not any(name.startswith("NET_") for name in extra.resources):
            yield extra


def _traits_differ(cloud: Cloud, extra: ExtraSpec) -> bool:
    providers = (provider for host in cloud.hosts for provider in host.hardware.children)
    return len({p.traits for p in providers if extra.resources.keys() <= p.inventories.keys()}) > 1
