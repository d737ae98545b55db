"""What Nova asks its scheduler for when a running server is migrated, evacuated or resized.

The server keeps all that it holds until the move is over. It also stays a member of its group on
the source host, so a member of a hard affinity group cannot leave even if it is the only one.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from instances.errors import InputError, unknown
from instances.formats.caveats import PACKINGS, Caveat
from instances.formats.schema import Operation
from instances.mobility.obstacle import Route
from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud
from instances.model.demand import Demand, with_extras
from instances.model.guests import Origin, Request, Server
from instances.model.host import Host
from instances.nova.config import NovaConfig
from solvers import Blocker

MoveKind = Literal["migration", "evacuation", "resize"]

_SAME_HOST_TRAIT = "COMPUTE_SAME_HOST_COLD_MIGRATE"
_DEVICE_PROFILE = "accel:device_profile"
_OF_THE_FLAVOR = {"VCPU", "PCPU", "MEMORY_MB", "DISK_GB"}


@dataclass(frozen=True)
class ServerMove:
    """One operation on one running server."""

    kind: MoveKind
    server: Server
    flavor: str | None = None
    """The new flavor of a resize."""

    def __str__(self) -> str:
        where = f"to {self.flavor}" if self.flavor else f"from {self.server.placement.host}"
        return f"{self.kind} of {self.server.name} {where}"

    def request(self, cloud: Cloud, config: NovaConfig) -> Request:
        source = cloud.host_named[self.server.placement.host]
        mobility = Mobility(cloud, config)
        self._check_api(source, mobility)
        may_stay = {
            "migration": _SAME_HOST_TRAIT in source.hardware.root.traits,
            "evacuation": False,
            "resize": config.allow_resize_to_same_host,
        }[self.kind]
        origin = Origin(source.name, may_stay, alternates=self.kind != "evacuation")
        targets = mobility.targets(self.server, self._operation, doubtful=True)
        request = replace(self.server.as_request(0, targets), origin=origin)
        if self.flavor is None:
            return request
        return replace(request, demand=_resized(cloud, request.demand, self.flavor))

    @property
    def _operation(self) -> Operation:
        return "restart" if self.kind == "evacuation" else "cold"

    def _check_api(self, source: Host, mobility: Mobility) -> None:
        if self.kind != "evacuation" and not source.up:
            cause = f"Nova refuses a {self.kind} from {source.name}, which is down; try --evacuate"
            raise InputError(cause)
        if why := Route(mobility.ties(self.server).anywhere).why_not(self._operation):
            raise InputError(f"Nova refuses the {self.kind} of {self.server.name}: {why}")

    def with_obstacles(
        self, blocked: Mapping[str, tuple[Blocker, ...]], cloud: Cloud, config: NovaConfig | None
    ) -> dict[str, tuple[Blocker, ...]]:
        """Each host's blockers. One that the server cannot reach has the mobility rule's reason."""
        mobility = Mobility(cloud, config)

        def with_reason(blocker: Blocker, host: str) -> Blocker:
            if blocker.kind != "reach":
                return blocker
            why = mobility.route(self.server, host).why_not(self._operation)
            return replace(blocker, reason=why, subject=why)

        return {host: tuple(with_reason(b, host) for b in found) for host, found in blocked.items()}

    def remarks(
        self, cloud: Cloud, config: NovaConfig | None, destination: str | None
    ) -> Iterator[Caveat]:
        """What Nova checks outside its scheduler. A refusal has the obstacles among its causes."""
        mobility, source = Mobility(cloud, config), cloud.host_named[self.server.placement.host]
        if self.kind == "evacuation" and source.up:
            yield Caveat(f"{source.name} is up, and Nova evacuates only a host that is down")
        if destination is None:
            return
        if why := mobility.why_confined(self.server, self._operation, cloud.host_index):
            yield Caveat(f"{self.server.name} cannot go to every host: {why}")
        route = mobility.route(self.server, destination)
        if why := route.why_not(self._operation):
            yield Caveat(
                f"it may be unable to go to {destination}: {why}", PACKINGS, "where it can go"
            )
        elif self.kind == "migration" and (why := route.why_not("live")):
            yield Caveat(f"this is a cold migration; a live one to {destination} fails, as {why}")


def find_server(cloud: Cloud, name: str) -> Server:
    """The server with this name, or else with this id."""
    by_id = {server.id: server for server in cloud.servers if server.id}
    by_name = {server.name: server for server in cloud.servers}
    if not (server := by_name.get(name) or by_id.get(name)):
        raise unknown("server", name, by_name)
    return server


def _resized(cloud: Cloud, old: Demand, flavor: str) -> Demand:
    """The new flavor, with the server's image, root volume, ports and what those hold."""
    new = cloud.guest(
        flavor,
        image_properties=old.image_properties,
        boot_from_volume=old.boot_from_volume,
        ports=old.ports,
    ).demand
    if new.flavor == old.flavor:
        raise InputError(f"Nova refuses a resize to the present flavor, {flavor}; try --migrate")
    if new.flavor.disk < old.flavor.disk and not old.boot_from_volume:
        sizes = f"from {old.flavor.disk:,} GiB to the {new.flavor.disk:,} GiB of {flavor}"
        raise InputError(f"Nova cannot shrink a local root disk, {sizes}")
    if new.flavor.extra_specs.get(_DEVICE_PROFILE):
        raise InputError(f"Nova refuses a resize to a flavor with {_DEVICE_PROFILE}")
    return with_extras(new, [e for e in old.extras if _OF_THE_FLAVOR.isdisjoint(e.resources)])
