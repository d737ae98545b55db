"""What hosts and servers use at one moment, which is all that Proxmox's dynamic mode looks at."""

from collections.abc import Collection, Iterator
from math import fsum
from typing import NamedTuple

from instances.formats.caveats import REPLAY, Caveat
from instances.formats.series import FULL_SIZE, MISSING
from instances.model.cloud import Cloud, Host, Server
from instances.model.ha import is_running
from instances.model.measurements import Resource
from instances.model.names import some_of

UNKNOWN_LOAD = "the present load of guests"
"""The name of the caveat for guests that count at their full size."""

# Sums are rounded to these, so that equal loads stay equal and ties go by name.
_CPU_DECIMALS, _MEMORY_DECIMALS = 9, 6


class Use(NamedTuple):
    """The CPUs and the memory in use."""

    cpus: float
    memory_mb: float

    def negated(self) -> "Use":
        return Use(-self.cpus, -self.memory_mb)


def total_use(parts: Collection[Use]) -> Use:
    cpus, memory = fsum(part.cpus for part in parts), fsum(part.memory_mb for part in parts)
    return Use(round(cpus, _CPU_DECIMALS), round(memory, _MEMORY_DECIMALS))


class PresentLoad:
    """A server uses its `present_load`, or else its last sample, or else its full size."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._uses: dict[Server, Use] = {}
        self._unmeasured: list[Server] = []
        self._parts: dict[str, list[Use]] = {host.name: [] for host in cloud.hosts}
        for host in cloud.hosts:
            if own := host.spec.own_load:
                self._parts[host.name].append(Use(own.cpus, own.memory_mb))
        for server in filter(is_running, cloud.servers):
            self._uses[server] = use = self._read(server)
            self._parts[server.placement.host].append(use)
            if host_name := self._counted_in(server):
                self._parts[host_name].append(use.negated())

    def of_server(self, server: Server) -> Use:
        return self._uses[server]

    def of_host(self, host: Host) -> Use:
        """With its guests. It is below 0 if guests that report more than the host have left."""
        return total_use(self._parts[host.name])

    def caveats(self, moving: Collection[Server] = ()) -> Iterator[Caveat]:
        """What is unknown of the load of the hosts in service, and of the servers that may move."""
        named = self._cloud.host_named
        unknown = [
            server.name
            for server in self._unmeasured
            if named[server.placement.host].in_service
            and (server in moving or self._counted_in(server) != server.placement.host)
        ]
        if unknown:
            text = (
                "dynamic mode scores measured load, but these guests have none and count at their "
                f"full size: {some_of(unknown)}"
            )
            yield Caveat(text, REPLAY, UNKNOWN_LOAD)
        if bare := [h.name for h in named.values() if h.in_service and not h.spec.own_load]:
            text = "the load of these nodes is not measured, so only that of their guests counts"
            yield Caveat(f"{text}: {some_of(bare)}", REPLAY)

    def _read(self, server: Server) -> Use:
        if stated := server.spec and server.spec.present_load:
            return Use(stated.cpus, stated.memory_mb)
        flavor, host = server.demand.flavor, self._cloud.host_named[server.placement.host]
        cpu, memory = self._last_share(server, "cpu"), self._last_share(server, "memory")
        if cpu is None or memory is None:
            self._unmeasured.append(server)
        cpus = flavor.vcpus * (1 if cpu is None else cpu)
        if cpu is None and server.demand.resources.keys().isdisjoint(("VCPU", "PCPU")):
            has = host.hardware.root.inventories.get("VCPU")
            cpus = has.total if has else 0  # A container with no limit may use all of them.
        return Use(cpus, flavor.ram * (1 if memory is None else memory))

    def _last_share(self, server: Server, resource: Resource) -> float | None:
        series = self._cloud.measurements
        if not series or (samples := series.samples(server, resource)) is None:
            return None
        known = samples[samples != MISSING]
        return int(known[-1]) / FULL_SIZE if len(known) else None

    def _counted_in(self, server: Server) -> str | None:
        """The host whose `own_load` includes this server, since an import could not take it out."""
        if not (server.id and server.spec) or server.spec.present_load:
            return None
        host = self._cloud.host_named.get(server.spec.host)
        return host.name if host and host.spec.own_load else None
