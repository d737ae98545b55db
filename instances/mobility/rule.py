"""The one rule for where a server can go. Plans, losses, pools and the verifier all ask it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from instances.formats.caveats import PACKINGS, Caveat
from instances.formats.schema import RestrictionSpec, StoppedGuestSpec
from instances.mobility.obstacle import MIGRATION, Obstacle, Route
from instances.mobility.platform import Platform, between
from instances.mobility.ties import TieFinder, Ties, by_ties
from instances.model.cloud import Cloud, Host, Server
from instances.model.ha import is_cluster, is_pve_release
from instances.model.likeness import configuration_key
from instances.model.names import some_of
from instances.model.node_affinity import UNLISTED
from instances.nova.config import NovaConfig
from instances.nova.releases import find_release

Purpose = Literal["live", "move", "cold", "restart"]
"""How a server is to get to another host. A `move` may be live or cold."""


class _HostClass(NamedTuple):
    """Hosts that the rule does not tell apart."""

    platform: Platform
    name: str | None
    """It is set only for a host that some restriction names."""


class Mobility:
    """The routes of a cloud's servers, under a nova.conf's release and options if given.

    `leaving` names the hosts that are being taken out of service, to which HA moves nothing back.
    """

    def __init__(
        self, cloud: Cloud, config: NovaConfig | None = None, leaving: Collection[str] = ()
    ) -> None:
        self.cloud, self._config = cloud, config
        stated = None if is_pve_release(cloud.release) else cloud.release
        release = config.release if config else find_release(stated)
        live = {alias.name for alias in config.aliases if alias.live_migratable} if config else ()
        self._finder = TieFinder(release, live, is_cluster(cloud))
        self._checks_version = not (config and config.skip_hypervisor_version_check_on_lm)
        self._top = cloud.disable_hosts(leaving).top_priorities if leaving else cloud.top_priorities
        stated_for = [server.spec.restrictions for server in cloud.servers if server.spec]
        stated_for += [guest.restrictions for guest in cloud.stopped_guests]
        named = {name for entries in stated_for for entry in entries for name in entry.except_to}
        self._class_of: dict[str, _HostClass] = {}
        self._members: defaultdict[_HostClass, list[str]] = defaultdict(list)
        platforms: dict[object, Platform] = {}
        classes: dict[tuple[int, str | None], _HostClass] = {}
        for host in cloud.hosts:
            key = configuration_key(host)
            platform = platforms.get(key) or platforms.setdefault(key, Platform.of(host))
            name = host.name if host.name in named else None
            own = classes.setdefault((id(platform), name), _HostClass(platform, name))
            self._class_of[host.name] = own
            self._members[own].append(host.name)
        self._ties: dict[Server, Ties] = {}
        self._routes: dict[tuple[Ties, _HostClass, _HostClass], Route] = {}
        self._targets: dict[tuple[Ties, _HostClass, Purpose, bool], frozenset[str] | None] = {}
        self._by_identity: dict[tuple[int, int, Purpose, bool], frozenset[str] | None] = {}
        """The same by the identities of the ties and the class, which are slow to hash."""
        self._sets: dict[frozenset[str], frozenset[str]] = {}

    def while_draining(self, hosts: Collection[str]) -> "Mobility":
        return Mobility(self.cloud, self._config, hosts) if self.cloud.top_priorities else self

    def platform(self, host: Host) -> Platform:
        return self._class_of[host.name].platform

    def route(self, server: Server, target: str, source: str | None = None) -> Route:
        """The source is by default the server's own host."""
        start = self._class_of[source or server.placement.host]
        return self._route(self.ties(server), start, self._class_of[target])

    def targets(
        self, server: Server, purpose: Purpose, source: str | None = None, doubtful: bool = False
    ) -> frozenset[str] | None:
        """The hosts that it is known to reach, or None for all. Equal sets are one object.

        With `doubtful`, they include those of which that is unknown.
        """
        ties, start = self.ties(server), self._class_of[source or server.placement.host]
        if (key := (id(ties), id(start), purpose, doubtful)) not in self._by_identity:
            self._by_identity[key] = self._reached(ties, start, purpose, doubtful)
        return self._by_identity[key]

    def _reached(
        self, ties: Ties, start: _HostClass, purpose: Purpose, doubtful: bool
    ) -> frozenset[str] | None:
        if (key := (ties, start, purpose, doubtful)) not in self._targets:
            operations = MIGRATION if purpose == "move" else (purpose,)
            enough = (True, None) if doubtful else (True,)
            hosts = frozenset(
                name
                for end, names in self._members.items()
                if any(self._route(ties, start, end).allows(o) in enough for o in operations)
                for name in names
            )
            everywhere = len(hosts) == len(self._class_of)
            self._targets[key] = None if everywhere else self._sets.setdefault(hosts, hosts)
        return self._targets[key]

    def why_confined(self, server: Server, purpose: Purpose, among: Iterable[str]) -> str:
        """What keeps it from those of these hosts that it does not reach."""
        operations = MIGRATION[::-1] if purpose == "move" else (purpose,)
        routes = dict.fromkeys(self.route(server, host) for host in among)
        closed = (route for route in routes if not any(map(route.allows, operations)))
        return "; ".join(dict.fromkeys(route.why_not(*operations) for route in closed))

    def unknowns(self, purpose: Purpose) -> dict[str, str]:
        """The servers that may have more targets than are known, each with what is unknown."""
        found, reasons = {}, dict[Hashable, str]()
        for server in self.cloud.servers:
            known, more = (self.targets(server, purpose, doubtful=d) for d in (False, True))
            if known is not None and known is not more:
                if (key := (self.ties(server), known, more)) not in reasons:
                    hosts = (self.cloud.host_index.keys() if more is None else more) - known
                    reasons[key] = self.why_confined(server, purpose, sorted(hosts))
                found[server.name] = reasons[key]
        return found

    def homes_for(self, guest: StoppedGuestSpec) -> list[str]:
        """The other hosts in service to which a stopped guest is known to migrate."""
        start = self._class_of[guest.host].platform
        return [
            host.name
            for host in self.cloud.hosts
            if host.in_service and host.name != guest.host
            if Route(
                (
                    *between(start, self.platform(host), self._checks_version),
                    *_stated(guest.restrictions, host.name),
                )
            ).allows("cold")
        ]

    def ties(self, server: Server) -> Ties:
        if server not in self._ties:
            host = self.cloud.host_named[server.placement.host]
            self._ties[server] = self._finder.of(server, host)
        return self._ties[server]

    def _route(self, ties: Ties, source: _HostClass, target: _HostClass) -> Route:
        if (key := (ties, source, target)) not in self._routes:
            obstacles = (
                *ties.anywhere,
                *between(source.platform, target.platform, self._checks_version),
                *by_ties(ties, source.platform, target.platform),
                *_stated(ties.restrictions, target.name),
                *self._failback(ties, target.platform),
            )
            self._routes[key] = Route(obstacles, ties.stopped)
        return self._routes[key]

    def _failback(self, ties: Ties, target: Platform) -> Iterator[Obstacle]:
        if ties.failback:
            rule = ties.failback.rule
            if dict(target.priorities).get(rule, UNLISTED) < self._top.get(rule, UNLISTED):
                yield Obstacle(f"HA would move it back to a node that {rule} prefers", MIGRATION)


def doubted(unsure: Mapping[str, str]) -> Iterator[Caveat]:
    """The missing fact, if an answer counts on these guests. Each comes with what is unknown."""
    if unsure:
        reasons = some_of(dict.fromkeys(unsure.values()), 2)
        text = f"it is unknown whether {some_of(unsure)} can run on another host: {reasons}"
        yield Caveat(text, PACKINGS, "whether some guests can run on another host")


def _stated(restrictions: Iterable[RestrictionSpec], target: str | None) -> Iterator[Obstacle]:
    binding = (entry for entry in restrictions if target not in entry.except_to)
    return (Obstacle(entry.reason, entry.forbids, entry.certain) for entry in binding)
