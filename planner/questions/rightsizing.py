"""The servers that are idle, or that a smaller flavor would serve, and what they could give up."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from instances.errors import InputError
from instances.formats.schema import FlavorSpec
from instances.formats.series import FULL_SIZE, MISSING
from instances.model.cloud import Cloud, Server
from instances.model.demand import Demand
from instances.model.ha import is_cluster
from instances.model.holdings import offered
from instances.model.measurements import DAY, Measurements, Resource
from planner.questions.usage import Usage, in_service, least_hosts
from solvers import Budget, HostPool

LEAST_DAYS = 7
"""A server is judged only on this many days of samples, so that a weekly peak is seen."""
IDLE_SHARE, IDLE_CPUS = 0.05, 0.25
"""An idle server never uses more than this share of its CPUs, nor more than this many."""
FULLEST = 0.8
"""A server's peak takes at most this share of the smaller flavor."""
_LEAST_SAMPLED = 0.9  # The share of the intervals since a server's first sample that need one.
_SIZES = "VCPU", "PCPU", "MEMORY_MB", "DISK_GB"
_DEVICE = re.compile(r"device|of its own node")  # How Proxmox's import words a passed-through one.
_UNLISTED = re.compile(r"-running(\.\d+)?$")  # An import's name for a flavor that Nova lacks.


@dataclass(frozen=True)
class SpareServer:
    """A server that is idle or oversized."""

    name: str
    flavor: str
    idle: bool
    would_do: str | None
    """The smallest flavor that leaves room above its peaks. An idle server may have none."""
    peak_cpus: float
    peak_memory_mb: int | None
    frees_cpus: int
    frees_memory_mb: int
    """What deleting an idle server frees, or resizing any other."""


@dataclass(frozen=True)
class ProjectSpare:
    """A project's idle and oversized servers. Those that free the most come first."""

    project: str
    servers: tuple[SpareServer, ...]


@dataclass(frozen=True)
class PoolSpare:
    """A pool's counts, and bounds by totals on the hosts that it needs with and without them."""

    pool: str
    idle: int
    oversized: int
    least_hosts_today: int | None
    least_hosts_after: int | None


@dataclass(frozen=True)
class Rightsizing:
    """The idle and oversized servers of a cloud."""

    judged: int
    """The servers that run, hold no device, and have enough samples."""
    projects: tuple[ProjectSpare, ...]
    pools: tuple[PoolSpare, ...]


def rightsize(cloud: Cloud, pools: Sequence[HostPool], budget: Budget) -> Rightsizing | None:
    """For a measured cloud. None if time runs out."""
    assert cloud.measured
    flavors, judged = _SmallerFlavors(cloud), 0
    found: dict[Server, tuple[SpareServer, Counter[str]]] = {}
    for server in filter(_shows_its_work, cloud.servers):
        if not budget.remaining:
            return None
        if (cpu := _peak(cloud.measured, server, "cpu")) is not None:
            judged += 1
            if spare := _spare(server, cpu, _peak(cloud.measured, server, "memory"), flavors):
                found[server] = spare
    projects = defaultdict[str, list[SpareServer]](list)
    for server, (entry, _) in found.items():
        projects[server.project].append(entry)
    ranked = sorted(projects.items(), key=lambda item: _rank(*item[1]))
    listed = (ProjectSpare(name, tuple(sorted(own, key=_rank))) for name, own in ranked)
    return Rightsizing(judged, tuple(listed), tuple(_by_pool(cloud, pools, found)))


def _rank(*servers: SpareServer) -> tuple[int, int]:
    return -sum(s.frees_memory_mb for s in servers), -sum(s.frees_cpus for s in servers)


def _shows_its_work(server: Server) -> bool:
    """A stopped server does no work, and the work of a GPU or another device is not measured."""
    demand = server.needs or server.demand
    other_classes = {*demand.resources, *server.resources}.difference(_SIZES)
    has_device = demand.devices or server.placement.pci or other_classes or demand.not_modelled
    tied = server.spec and any(_DEVICE.search(r.reason) for r in server.spec.restrictions)
    return (server.status or "ACTIVE").upper() == "ACTIVE" and not (has_device or tied)


def _peak(found: Measurements, server: Server, resource: Resource) -> float | None:
    """Its peak as a share of its size. It takes a week of samples, few gaps, and a recent one."""
    if (samples := found.samples(server, resource)) is None:
        return None
    known = samples != MISSING
    count, lifetime = np.count_nonzero(known), len(samples) - int(known.argmax())
    recent = known[-max(1, DAY // found.step) :].any()
    if count * found.step < LEAST_DAYS * DAY or count < _LEAST_SAMPLED * lifetime or not recent:
        return None
    return int((samples * known).max()) / FULL_SIZE


def _spare(
    server: Server, cpu: float, memory: float | None, flavors: "_SmallerFlavors"
) -> tuple[SpareServer, Counter[str]] | None:
    """With what it would free, by resource class."""
    flavor = server.demand.flavor
    cpus, ram = cpu * flavor.vcpus, None if memory is None else memory * flavor.ram
    idle = cpu <= IDLE_SHARE and cpus <= IDLE_CPUS
    smaller = flavors.smallest(server.demand, cpus, ram)
    if not (idle or smaller):
        return None
    frees = Counter(server.resources)
    if smaller and not idle:
        frees = Counter(server.demand.resources)
        frees.subtract(smaller.resources)
    entry = SpareServer(
        server.name,
        flavor.name,
        idle,
        smaller.flavor.name if smaller else None,
        round(cpus, 2),
        None if ram is None else round(ram),
        frees["VCPU"] + frees["PCPU"],
        frees["MEMORY_MB"],
    )
    return entry, frees


class _SmallerFlavors:
    """Finds the flavors to which Nova can resize a server, and that differ only in size."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud, self._is_cluster = cloud, is_cluster(cloud)
        listed = (flavor for flavor in cloud.flavors if not _UNLISTED.search(flavor.name))
        self._flavors = sorted(listed, key=lambda f: (f.ram, f.vcpus, f.disk + f.ephemeral))
        self._smaller: dict[Demand, list[Demand]] = {}

    def smallest(self, demand: Demand, cpus: float, ram: float | None) -> Demand | None:
        """What is not shrunk needs no room. Memory that is not measured is not shrunk."""
        if demand not in self._smaller:
            self._smaller[demand] = list(self._resized(demand))
        old = demand.flavor
        least_cpus = min(old.vcpus, cpus / FULLEST)
        least_ram = old.ram if ram is None else min(old.ram, ram / FULLEST)
        roomy = (new for new in self._smaller[demand] if new.flavor.vcpus >= least_cpus)
        return next((new for new in roomy if new.flavor.ram >= least_ram), None)

    def _resized(self, old: Demand) -> Iterator[Demand]:
        kept = {"image_properties": old.image_properties, "boot_from_volume": old.boot_from_volume}
        is_container = old.flavor.name.startswith("ct-")
        for flavor in (new for new in self._flavors if _is_smaller(new, old.flavor)):
            if self._is_cluster and flavor.name.startswith("ct-") != is_container:
                continue
            try:
                new = self._cloud.guest(flavor.name, **kept).demand
            except InputError:  # Nova refuses this flavor with the server's image.
                continue
            same_classes = {*new.resources, "DISK_GB"} == {*old.resources, "DISK_GB"}
            # With a root disk of 0, the disk has the size of the image, which is not known.
            disk_fits = old.boot_from_volume or old.flavor.disk or not flavor.disk
            if same_classes and disk_fits and Counter(old.resources) - Counter(new.resources):
                yield new


def _is_smaller(new: FlavorSpec, old: FlavorSpec) -> bool:
    """Nova cannot shrink a disk."""
    alike = all(getattr(new, f) == getattr(old, f) for f in ("extra_specs", "node_affinity"))
    disks = new.disk >= old.disk and new.ephemeral >= old.ephemeral and new.swap >= old.swap
    return alike and disks and new.vcpus <= old.vcpus and new.ram <= old.ram


def _by_pool(
    cloud: Cloud,
    pools: Sequence[HostPool],
    found: Mapping[Server, tuple[SpareServer, Counter[str]]],
) -> Iterator[PoolSpare]:
    usage = Usage(cloud)
    for pool in pools:
        own = [found[s] for host in pool.hosts for s in cloud.servers_on(host) if s in found]
        offers = list(map(offered, in_service(cloud, pool.hosts)))
        held = usage.used(cloud.host_named[name] for name in pool.hosts)
        left, idle = held.copy(), sum(entry.idle for entry, _ in own)
        for _, frees in own:
            left.subtract(frees)
        bounds = least_hosts(offers, held), least_hosts(offers, left)
        yield PoolSpare(pool.name, idle, len(own) - idle, *bounds)
