"""Which of a cloud's caveats bear on an answer about certain guests."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import replace

from instances.formats.caveats import HINTS, Caveat
from instances.formats.doubt import Figure
from instances.formats.result import Placement
from instances.formats.schema import ServerSpec
from instances.model.cloud import DEFAULT_ZONE, Cloud, Host, Request
from instances.model.names import IMAGE_TYPE

_OF_ROOT_PROVIDERS = {"VCPU", "PCPU", "MEMORY_MB", "DISK_GB"}
# What a caveat's `needs` may name, besides a resource class.
_NEEDS: dict[str, Callable[[Request, Host], object]] = {
    "cells": lambda guest, _: guest.demand.topology,
    "devices": lambda guest, _: guest.demand.devices,
    "device-resources": lambda guest, _: (
        guest.demand.devices or guest.demand.resources.keys() - _OF_ROOT_PROVIDERS
    ),
    "local-devices": lambda guest, _: guest.demand.devices and guest.demand.topology,
    "physical-functions": lambda guest, host: any(
        pool.device_type == "type-PF" and wanted.matches(pool)
        for wanted in guest.demand.devices
        for pool in host.hardware.pools
    ),
    "evacuation": lambda guest, _: isinstance(guest.spec, ServerSpec),
    "history": lambda guest, _: not isinstance(guest.spec, ServerSpec),
    "boot": lambda guest, _: not isinstance(guest.spec, ServerSpec),
    "no-zone": lambda guest, _: (
        not (isinstance(guest.spec, ServerSpec) or guest.zone or guest.names_default_zone)
    ),
    "default-zone": lambda guest, _: guest.zone or guest.names_default_zone,
    "image-format": lambda guest, _: (
        not guest.demand.boot_from_volume
        and not any(trait.startswith(IMAGE_TYPE) for trait in guest.demand.groups[0].required)
    ),
    HINTS: lambda guest, _: False,  # A guest does not say so itself.
    "group": lambda guest, _: guest.group,
    "zone": lambda guest, _: guest.zone,
    "traits": lambda guest, _: any(g.required or g.forbidden for g in guest.demand.groups),
    "capabilities": lambda guest, _: any(
        key.startswith("capabilities:") for key in guest.demand.flavor.extra_specs
    ),
    "providers": lambda guest, host: any(
        guest.demand.resources.keys() & provider.inventories for provider in host.providers[1:]
    ),
}
NEEDS = tuple(_NEEDS)
_CPUS = {"VCPU", "PCPU"}


class Relevance:
    """Sets aside the caveats that concern none of the guests asked about, on any host."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._hosts: dict[Hashable, frozenset[str]] = {}

    def on(
        self,
        caveats: Iterable[Caveat],
        guests: Iterable[Request] | None = None,
        placed: Iterable[Placement] | None = None,
        lost: Collection[str] = (),
    ) -> tuple[Caveat, ...]:
        """The guests are by default the cloud's requests, and may use any host that is not `lost`.

        If only some were `placed`, a restriction on the others changes nothing.
        """
        guests = self._cloud.requests if guests is None else tuple(guests)
        asked = admitted = _kinds(guests)
        if placed is not None:
            names = {placement.request for placement in placed}
            admitted = _kinds(guest for guest in guests if guest.name in names)

        def judged(caveat: Caveat) -> Caveat:
            if not (caveat.is_missing_fact or caveat.needs):
                return caveat
            restricts = caveat.bears_on and Figure.BOUND not in caveat.bears_on
            concerned = (self._reach(caveat, guest) for guest in (admitted if restricts else asked))
            bears = any(host not in lost for hosts in concerned for host in hosts)
            if bears and "device-resources" in caveat.needs:
                return replace(caveat, needs=())  # Not even the inventories bound these guests.
            return caveat if bears else caveat.set_aside()

        return tuple(map(judged, caveats))

    def _reach(self, caveat: Caveat, guest: Request) -> frozenset[str]:
        """The hosts on which the caveat concerns this guest."""
        if caveat.flavors and guest.demand.flavor.name not in caveat.flavors:
            return frozenset()
        if "default-zone" in caveat.needs and guest.zone in self._cloud.zones:
            return frozenset()
        key = caveat.hosts, caveat.needs, _kind(guest)
        if key not in self._hosts:
            named, cloud = set(caveat.hosts), self._cloud
            hosts = (h for h in cloud.hosts if not named or named & {h.name, h.spec.name})
            self._hosts[key] = frozenset(h.name for h in hosts if _concerns(caveat, guest, h))
        return self._hosts[key]


def judge_caveats(
    cloud: Cloud, caveats: Iterable[Caveat], placed: Iterable[Placement] | None = None
) -> tuple[Caveat, ...]:
    """The caveats, with those set aside that concern none of the requests."""
    return Relevance(cloud).on(caveats, placed=placed)


def _kind(guest: Request) -> Hashable:
    zone = guest.zone, guest.names_default_zone
    return guest.demand, zone, guest.group is None, isinstance(guest.spec, ServerSpec)


def _kinds(guests: Iterable[Request]) -> list[Request]:
    return list({_kind(guest): guest for guest in guests}.values())


def _concerns(caveat: Caveat, guest: Request, host: Host) -> bool:
    if not caveat.needs:
        return True
    asked = guest.demand.resources
    if not any(_NEEDS[n](guest, host) if n in _NEEDS else n in asked for n in caveat.needs):
        return False
    about_zones = "zone" in caveat.needs or "default-zone" in caveat.needs
    in_zone = about_zones or guest.zone in (None, host.zone or DEFAULT_ZONE)
    stocked = {resource for provider in host.providers for resource in provider.inventories}
    stocked |= _CPUS if "VCPU" in stocked else set()  # Nova may give a pinned guest VCPU.
    if "device-resources" in caveat.needs:  # The host may have more than it is known to.
        stocked |= asked.keys() - _OF_ROOT_PROVIDERS
    return host.in_service and in_zone and asked.keys() <= stocked
