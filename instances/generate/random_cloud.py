"""Seeded clouds of any size.

The hosts are packed at random, and the requests are a shuffled sample of that hidden packing. So
all of them can be placed, unless more are asked for than the packing holds.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, cycle, islice
from random import Random
from typing import NamedTuple

from instances.errors import InputError, check_range
from instances.formats import limits
from instances.formats.schema import GroupSpec, HostSpec, Instance, RequestSpec, ServerSpec
from instances.generate.hosts_and_flavors import (
    GPU_FLAVORS,
    HOST_CYCLE,
    NETWORK_FLAVORS,
    PLAIN_FLAVORS,
    POPULARITY,
    RETIRED_FLAVORS,
    hosts_and_flavors,
)
from instances.generate.random_packing import FlavorFit, HostTemplate, RandomFiller
from instances.model.names import copy_names
from instances.resolve import resolve

DEFAULT_LOAD = 0.85  # of the CPUs, for running and new guests together
MOST_LOAD = 10
_GROUP_SIZES = (2, 5)  # the least and the most members
_DEVICE_HEAD_START = 0.85  # the sample favours guests with devices, so that devices run out first


class _Guest(NamedTuple):
    fit: FlavorFit
    host: str | None
    """Its host in the hidden packing, if it is part of it."""


def generate(
    hosts: int,
    seed: int = 0,
    *,
    requests: int | None = None,
    load: float = DEFAULT_LOAD,
    running: float = 0.0,
    anti_affinity: float = 0.0,
) -> Instance:
    """A cloud with NUMA, SR-IOV and MIG; the same arguments give the same cloud.

    `requests` fixes the number of requests. Otherwise running and new guests together ask for the
    share `load` of the CPUs. Running servers take about the share `running` of each host's CPUs.
    The share `anti_affinity` of the requests is in groups of two to five.
    """
    check_range("hosts", hosts, 1, limits.HOSTS)
    check_range("requests", requests, 0, limits.GUESTS)
    check_range("load", load, 0, MOST_LOAD)
    check_range("running", running, 0, 1)
    check_range("anti-affinity", anti_affinity, 0, 1)
    random, parts = Random(seed), hosts_and_flavors(with_retired=running > 0)
    counts = Counter(islice(cycle(HOST_CYCLE), hosts))
    specs = [h.model_copy(update={"count": counts[h.name]}) for h in parts.hosts if counts[h.name]]
    cloud = resolve(parts)
    demands = [cloud.guest(flavor.name).demand for flavor in parts.flavors]
    kinds = {h.name: HostTemplate(h.hardware, demands) for h in cloud.hosts if counts[h.name]}
    servers, packed = _pack(specs, kinds, running, random)

    stream = chain(_devices_first(packed, random), _overflow(kinds, random))
    if requests is None:
        capacity = sum(kind.cpus * counts[name] for name, kind in kinds.items())
        guests = _up_to(load * capacity - sum(server.fit.vcpus for server in servers), stream)
    else:
        guests = list(islice(stream, requests))
    random.shuffle(guests)
    groups = _anti_affinity_groups(guests, anti_affinity, random)
    return Instance(
        name=f"generated-{hosts}-seed-{seed}",
        hosts=tuple(specs),
        pci_aliases=parts.pci_aliases,
        flavors=parts.flavors,
        server_groups=tuple(
            GroupSpec(name=name, policy="anti-affinity") for name in dict.fromkeys(groups.values())
        ),
        servers=tuple(_server(f"old-{n + 1}", server) for n, server in enumerate(servers)),
        requests=tuple(
            RequestSpec(name=f"vm-{n + 1}", flavor=guest.fit.flavor, group=groups.get(n))
            for n, guest in enumerate(guests)
        ),
    )


def _pack(
    specs: Sequence[HostSpec], kinds: Mapping[str, HostTemplate], running: float, random: Random
) -> tuple[list[_Guest], list[_Guest]]:
    """The running servers, and the guests that fill the rest of each host."""
    servers: list[_Guest] = []
    packed: list[_Guest] = []
    old_flavors, spread = POPULARITY | RETIRED_FLAVORS, min(running, 1 - running) / 4
    for spec in specs:
        kind = kinds[spec.name]
        for host in copy_names(spec.name, spec.count):
            filler = RandomFiller(kind, random)
            if running:
                cpus = kind.cpus * (running + random.uniform(-spread, spread))
                servers += (_Guest(fit, host) for fit in filler.fill(old_flavors, cpus))
            for flavors in (GPU_FLAVORS, NETWORK_FLAVORS, PLAIN_FLAVORS):
                packed += (_Guest(fit, host) for fit in filler.fill(flavors))
    return servers, packed


def _devices_first(packed: Sequence[_Guest], random: Random) -> list[_Guest]:
    def rank(guest: _Guest) -> float:
        return random.random() * (1 if guest.fit.flavor in PLAIN_FLAVORS else _DEVICE_HEAD_START)

    return sorted(packed, key=rank)


def _overflow(kinds: Mapping[str, HostTemplate], random: Random) -> Iterator[_Guest]:
    """Endless guests beyond the hidden packing, each of which would fit some empty host."""
    fits = {flavor: found[0] for kind in kinds.values() for flavor, found in kind.fits.items()}
    weighted = [
        _Guest(fit, None) for name, fit in fits.items() for _ in range(POPULARITY.get(name, 0))
    ]
    while True:
        yield random.choice(weighted)


def _up_to(cpus: float, stream: Iterator[_Guest]) -> list[_Guest]:
    guests = []
    for guest in stream:
        cpus -= guest.fit.vcpus
        if cpus < 0:
            break
        guests.append(guest)
        if len(guests) > limits.GUESTS:
            raise InputError(f"it needs more requests than the limit of {limits.GUESTS:,}", "load")
    return guests


def _anti_affinity_groups(guests: Sequence[_Guest], share: float, random: Random) -> dict[int, str]:
    """The group of each member, by the member's index."""
    wanted, names = round(share * len(guests)), dict[int, str]()
    for number, members in enumerate(_possible_groups(guests, random), 1):
        if wanted - len(names) < min(_GROUP_SIZES):
            break
        names |= dict.fromkeys(members[: wanted - len(names)], f"group-{number}")
    return names


def _possible_groups(guests: Sequence[_Guest], random: Random) -> Iterator[list[int]]:
    """Guests of one flavor that the hidden packing keeps apart, so that it stays valid."""
    forming: defaultdict[str, list[int]] = defaultdict(list)
    sizes = defaultdict[str, int](lambda: random.randint(*_GROUP_SIZES))
    for index, (fit, host) in enumerate(guests):
        members = forming[fit.flavor]
        if host is None or all(guests[member].host != host for member in members):
            members.append(index)
        if len(members) == sizes[fit.flavor]:
            del sizes[fit.flavor]
            yield forming.pop(fit.flavor)
    yield from (members for members in forming.values() if len(members) >= min(_GROUP_SIZES))


def _server(name: str, guest: _Guest) -> ServerSpec:
    fit = guest.fit
    held = {"cells": fit.cells, "pci": fit.pci, "providers": fit.providers}
    fields = {"name": name, "flavor": fit.flavor, "host": guest.host}
    return ServerSpec.model_validate(fields | {key: value for key, value in held.items() if value})
