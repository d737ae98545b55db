"""What one guest asks of a host, worked out from its flavor, image and ports."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from instances.errors import InputError
from instances.formats import limits
from instances.formats.schema import ExtraSpec, FlavorSpec, PortSpec
from instances.model import names
from instances.model.devices import Aliases, DeviceRequest, device_requests
from instances.model.extra_specs import (
    DEVICE_PROFILE,
    PLACEMENT_SPEC,
    Specs,
    not_modelled,
    whole_number,
    why_ignored,
)
from instances.model.features import Listing, translated
from instances.model.hardware import Hardware
from instances.model.topology import Topology, guest_topology


@dataclass(frozen=True, slots=True)
class RequestGroup:
    """Resources asked of Placement.

    A named group takes everything from one provider, which must have its traits. The unnamed
    group takes each class from any one provider; together, those must have its required traits,
    and none may have a forbidden one.
    """

    suffix: str
    resources: tuple[tuple[str, int], ...]
    required: frozenset[str]
    forbidden: frozenset[str]


@dataclass(frozen=True, slots=True, eq=False)
class Demand:
    """What a guest asks for. Like guests share one, so its identity is a quick cache key."""

    flavor: FlavorSpec
    image_properties: Mapping[str, str]
    boot_from_volume: bool
    ports: tuple[PortSpec, ...]
    groups: tuple[RequestGroup, ...]
    """The unnamed group, then the named ones in suffix order."""
    isolate: bool
    """No two named groups may use the same provider."""
    topology: Topology | None
    devices: tuple[DeviceRequest, ...]
    resources: Mapping[str, int]
    """The sum over all groups."""
    not_modelled: tuple[str, ...]
    spelling_hints: Mapping[str, str]
    """For each thing that is not modelled, a suggestion or a cause to end a message with."""
    extras: tuple[ExtraSpec, ...] = ()
    """What it needs beyond its flavor's own. `groups`, `devices` and `resources` include it."""

    def on(self, hardware: Hardware) -> "Demand":
        """What it asks of this host's providers, which differs where no CPU sets are configured."""
        return self.without_pcpu() if "PCPU" in self.resources and hardware.pins_on_vcpu else self

    def without_pcpu(self) -> "Demand":
        """Nova's fallback: a guest that is pinned by its CPU policy asks for VCPU instead."""
        return _without_pcpu(self)


@lru_cache(maxsize=4096)
def _without_pcpu(demand: Demand) -> Demand:
    specs, (unnamed, *named) = (
        Specs(demand.flavor.extra_specs, demand.image_properties),
        demand.groups,
    )
    if "dedicated" not in specs.both("cpu_policy") or "PCPU" not in dict(unnamed.resources):
        return demand

    def swapped(amounts: Mapping[str, int]) -> dict[str, int]:
        return {r: n for r, n in amounts.items() if r != "PCPU"} | {"VCPU": demand.flavor.vcpus}

    key = f"trait:{names.HYPERTHREADING}"
    implied = set() if key in specs.flavor or key in specs.image else {names.HYPERTHREADING}
    resources = tuple(sorted(swapped(dict(unnamed.resources)).items()))
    group = RequestGroup("", resources, unnamed.required - implied, unnamed.forbidden - implied)
    return replace(demand, groups=(group, *named), resources=swapped(demand.resources))


def build_demand(
    flavor: FlavorSpec,
    aliases: Aliases,
    image_properties: Mapping[str, str],
    boot_from_volume: bool,
    ports: Sequence[PortSpec],
    listing: Listing | None = None,
) -> Demand:
    """Raises InputError, with the extra spec as its place, where Nova would refuse the boot."""
    read = {key: text for key, text in flavor.extra_specs.items() if not why_ignored(key, text)}
    specs, unlisted = translated(Specs(read, image_properties), listing or Listing())
    topology = guest_topology(flavor, specs)
    groups = _request_groups(flavor, specs, topology, boot_from_volume)
    policy = specs.flavor.get("group_policy")
    if len(groups) > 2 and not policy:
        raise InputError("Placement needs one, none or isolate, for two groups", "group_policy")
    totals: Counter[str] = Counter()
    for group in groups:
        totals.update(dict(group.resources))
    hints = dict(not_modelled(specs, len(topology.cells) if topology else 0)) | unlisted
    if flavor.extras:
        hints.pop(f"extra spec {DEVICE_PROFILE}", None)
    demand = Demand(
        flavor,
        image_properties,
        boot_from_volume,
        tuple(ports),
        groups,
        policy == "isolate",
        topology,
        tuple(device_requests(specs, aliases, ports)),
        dict(totals),
        tuple(hints),
        hints,
    )
    return replace(with_extras(demand, flavor.extras), extras=()) if flavor.extras else demand


def with_extras(demand: Demand, extras: Sequence[ExtraSpec]) -> Demand:
    """A demand that also asks for these."""
    if not extras:
        return demand
    unnamed, *named = demand.groups
    totals, devices = Counter(demand.resources), list(demand.devices)
    for extra in extras:
        amounts = Counter(
            {names.resource_class(r, "extras"): n for r, n in extra.resources.items()}
        )
        traits = frozenset(names.trait(trait, "extras") for trait in extra.traits)
        totals += amounts
        if amounts and extra.one_provider:
            resources = tuple(sorted(amounts.items()))
            named.append(RequestGroup(f"_extra{len(named) + 1}", resources, traits, frozenset()))
        else:
            resources = tuple(sorted((amounts + Counter(dict(unnamed.resources))).items()))
            unnamed = replace(unnamed, resources=resources, required=unnamed.required | traits)
        if alias := extra.device:
            devices.append(DeviceRequest(alias.name, extra.count, alias.numa_policy, (alias,)))
    return replace(
        demand,
        groups=(unnamed, *sorted(named, key=lambda group: group.suffix)),
        devices=tuple(devices),
        resources=dict(totals),
        extras=(*demand.extras, *extras),
    )


def _request_groups(
    flavor: FlavorSpec, specs: Specs, topology: Topology | None, boot_from_volume: bool
) -> tuple[RequestGroup, ...]:
    amounts: defaultdict[str, dict[str, int]] = defaultdict(dict)
    traits: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
    image_traits = {
        key: value
        for key, value in specs.image.items()
        if key.startswith("trait:") and value == "required"
    }
    for key, value in (*specs.flavor.items(), *image_traits.items()):
        if match := PLACEMENT_SPEC.fullmatch(key):
            kind, suffix, name = match.groups("")
            if kind == "resources":
                amounts[suffix][names.resource_class(name, key)] = whole_number(value, key)
            elif traits[suffix].setdefault(names.trait(name, key), value) != value:
                raise InputError("the flavor and the image disagree on this trait", key)

    overridden = {resource for group in amounts.values() for resource in group}
    if topology and topology.cpu_policy != "shared":  # Pinned CPUs cannot be waived with a 0.
        overridden -= {r for r in ("VCPU", "PCPU") if not any(g.get(r) for g in amounts.values())}
    amounts[""] |= _implied_resources(flavor, topology, boot_from_volume, overridden)
    if topology and topology.thread_policy in ("require", "isolate"):
        wish = "required" if topology.thread_policy == "require" else "forbidden"
        traits[""][names.HYPERTHREADING] = wish
    if specs.either("pci_numa_affinity_policy") == "socket":
        traits[""][names.SOCKET_AFFINITY] = "required"
    if specs.either("sound_model") == "virtio":
        traits[""][names.VIRTIO_SOUND] = "required"

    groups = []
    for suffix in sorted(amounts.keys() | traits.keys()):
        resources = tuple(sorted(item for item in amounts[suffix].items() if item[1]))
        required = frozenset(name for name, wish in traits[suffix].items() if wish == "required")
        forbidden = frozenset(traits[suffix]) - required
        if traits[suffix] and not resources:
            cause = f"Placement refuses traits in a group with no resources{suffix}:"
            raise InputError(cause, f"trait{suffix}:{min(traits[suffix])}")
        if resources or not suffix:
            groups.append(RequestGroup(suffix, resources, required, forbidden))
    if len(groups) - 1 > limits.REQUEST_GROUPS:
        raise InputError(f"more request groups than the limit of {limits.REQUEST_GROUPS}")
    return tuple(groups)


def _implied_resources(
    flavor: FlavorSpec, topology: Topology | None, boot_from_volume: bool, overridden: set[str]
) -> dict[str, int]:
    """What the flavor's own sizes ask for, unless a `resources:` spec says otherwise."""
    pinned = sum(cell.dedicated_cpus for cell in topology.cells) if topology else 0
    swap_gb = -(-flavor.swap // 1024)
    implied = {
        "VCPU": flavor.vcpus - pinned,
        "PCPU": pinned + bool(topology and topology.isolated_emulator),
        "MEMORY_MB": flavor.ram,
        "DISK_GB": flavor.ephemeral + swap_gb + (0 if boot_from_volume else flavor.disk),
    }
    if not pinned and "PCPU" in overridden:
        del implied["VCPU"]
    return {resource: amount for resource, amount in implied.items() if resource not in overridden}
