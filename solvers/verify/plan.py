"""Checks a plan move by move. Each must fit while the server still holds its source."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from instances.formats.fields import exact, plain
from instances.formats.plan import Move, Plan, Wave
from instances.formats.result import Objective, Placement, Violation
from instances.mobility.obstacle import Route
from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud
from instances.model.guests import Request, Server
from instances.model.ha import Quorum, apart_rules, are_kept_apart, is_cluster
from instances.model.host import Host
from instances.model.names import some_of
from instances.model.rules import Rules
from instances.model.running import ServerFactory
from solvers.verify.limits import BrokenRule, remove
from solvers.verify.load import MovingLoad
from solvers.verify.packing import CloudState
from solvers.verify.providers import inventory_limit
from solvers.verify.running import held_alone, running_occupancy


def check_plan(
    mobility: Mobility, plan: Plan, rules: Rules, new: Sequence[Request] = ()
) -> tuple[Violation, ...]:
    """The first move that breaks a rule, or else what does not hold after the last move.

    The plan's `new` guests, one for each placement, are by default plain guests of its flavor.
    """
    cloud = mobility.cloud
    guests = new or [
        cloud.guest(plan.flavor or "", name=p.request, boot_from_volume=plan.boot_from_volume)
        for p in plan.placements
    ]
    asked = (*(server.as_request() for server in cloud.servers), *guests)
    state = _MovingCloud(cloud.with_requests(asked).under(rules), plan.max_fill)
    load = MovingLoad(cloud, plan.ceilings)
    if malformed := tuple(_malformed_waves(cloud, plan)) or tuple(_lost_quorum(cloud, plan)):
        return malformed
    for number, wave in enumerate(plan.waves or [Wave((), range(len(plan.moves)))], 1):
        routes = mobility.while_draining({*wave.hosts, *plan.emptied})
        for turn in wave.moves:
            move, later = plan.moves[turn], range(turn + 1, wave.moves.stop)
            try:
                state.move(move, (plan.moves[n] for n in later), routes)
                load.move(move)
            except BrokenRule as fault:
                reason = f"move {turn + 1:,}, to {move.target}: {fault.reason}"
                return (Violation(move.server, fault.rule, reason),)
        if undrained := tuple(_undrained(state, wave, number)):
            return undrained
    unrelieved = load.unrelieved(plan.relieved)
    return (*_unmet(state, plan, guests), *_left_behind(mobility, plan), *unrelieved)


def verify_plan(
    mobility: Mobility, plan: Plan, stated: Mapping[str, Objective], rules: Rules
) -> tuple[tuple[Violation, ...], dict[str, int | Fraction]]:
    """What a plan from any source breaks, its own figures included, and those figures."""
    cloud = mobility.cloud
    memory = {server.name: server.demand.flavor.ram for server in cloud.servers}
    homes = {server.name: server.placement.host for server in cloud.servers}
    homes |= {move.server: move.target for move in plan.moves}
    used = set(homes.values())
    if plan.switches_off:  # A host that is kept as the spare is empty, but is paid for.
        used = {host.name for host in cloud.hosts if cloud.is_paid_for(host)} - {*plan.emptied}
    values = {
        "moves": len(plan.moves),
        "memory_mb": sum(memory.get(move.server, 0) for move in plan.moves),
        "host_cost": sum(host.cost for host in cloud.hosts if host.name in used),
    }
    if plan.waves:
        values |= {"stopped": sum(len(w.stopped) for w in plan.waves), "waves": len(plan.waves)}
    wrong = (
        Violation(None, "objective", f"it states {name} {stated[name].value}, but has {plain(n)}")
        for name, n in values.items()
        if name in stated and stated[name].value not in (None, plain(n))
    )
    return (*check_plan(mobility, plan, rules), *wrong), values


def _malformed_waves(cloud: Cloud, plan: Plan) -> Iterator[Violation]:
    """Every host is in one wave, and the waves share out the moves in order."""
    if not (plan.waves or plan.wave_size):
        return
    listed, end = Counter(host for wave in plan.waves for host in wave.hosts), 0
    for name in (name for name in listed if name not in cloud.host_named):
        yield Violation(None, "unknown-host", f"no host is named {name!r}")
    if missed := [host.name for host in cloud.hosts if not listed[host.name]]:
        yield Violation(None, "waves", f"no wave has {some_of(missed)}")
    if repeated := [name for name, times in listed.items() if times > 1]:
        yield Violation(None, "waves", f"the waves list {some_of(repeated)} more than once")
    for number, wave in enumerate(plan.waves, 1):
        if plan.wave_size and len(wave.hosts) > plan.wave_size:
            many = f"{len(wave.hosts):,} hosts, of at most {plan.wave_size:,}"
            yield Violation(None, "waves", f"wave {number:,} has {many}")
        if not end == wave.moves.start <= wave.moves.stop:
            yield Violation(None, "waves", f"the moves of wave {number:,} must go on from {end:,}")
        end = wave.moves.stop
    if end != len(plan.moves):
        yield Violation(None, "waves", f"the waves hold {end:,} of {len(plan.moves):,} moves")


def _lost_quorum(cloud: Cloud, plan: Plan) -> Iterator[Violation]:
    together = [wave.hosts for wave in plan.waves] + [plan.emptied] * plan.switches_off
    for hosts in together if is_cluster(cloud) else ():
        voting = [name for name in hosts if name in cloud.host_named and cloud.host_named[name].up]
        if voting and (lack := Quorum.of(cloud).lack(len(voting))):
            yield Violation(None, "quorum", f"with {some_of(voting)} off, there is {lack}")


def _left_behind(mobility: Mobility, plan: Plan) -> Iterator[Violation]:
    targets = {(move.server, move.source): move.target for move in plan.stopped_guests}
    for guest in (guest for guest in mobility.cloud.stopped_guests if guest.host in plan.emptied):
        target = targets.get((guest.name, guest.host), guest.host)
        if target in plan.emptied:
            yield Violation(guest.name, "emptied", f"it is stopped, and left behind on {target}")
        elif target not in mobility.homes_for(guest):
            yield Violation(guest.name, "mobility", f"it cannot move to {target}")


def _undrained(state: "_MovingCloud", wave: Wave, number: int) -> Iterator[Violation]:
    left = {server: host for host in wave.hosts for server in state.on_host[host]}
    stopped = set(wave.stopped)
    for server in (server for server in left if server not in stopped):
        yield Violation(server, "drained", f"it still runs on {left[server]} in wave {number:,}")
    for server in (server for server in wave.stopped if server not in left):
        yield Violation(server, "stopped", f"it is on no host of wave {number:,}, which stops it")


def _unmet(state: "_MovingCloud", plan: Plan, guests: Sequence[Request]) -> Iterator[Violation]:
    for name in plan.emptied:
        if name not in state.on_host:
            yield Violation(None, "unknown-host", f"no host is named {name!r}")
        elif left := [
            *state.on_host[name],
            *(p.request for p in plan.placements if p.host == name),
        ]:
            yield Violation(None, "emptied", f"{name} still has {some_of(left)}")
    for guest, placed in zip(guests, plan.placements, strict=True):
        try:
            state.arrive(guest, placed)
        except BrokenRule as fault:
            yield Violation(guest.name, fault.rule, f"on {placed.host}: {fault.reason}")


def _require_route(route: Route, move: Move) -> None:
    if route.verdict in ("never", "unknown"):
        can = "cannot" if route.verdict == "never" else "may be unable to"
        raise BrokenRule("mobility", f"it {can} move there: {route.why_not('cold', 'live')}")
    if route.verdict == "downtime" and not move.downtime:
        raise BrokenRule("downtime", f"the plan states no downtime, but {route.why_not('live')}")


class _MovingCloud:
    """The cloud between two moves."""

    def __init__(self, cloud: Cloud, max_fill: float) -> None:
        self._cloud, self._max_fill = cloud, exact(max_fill)
        self._state = CloudState(cloud, None)
        self._servers = {server.name: server for server in cloud.servers}
        self.on_host = {h.name: {s.name: s for s in cloud.servers_on(h.name)} for h in cloud.hosts}
        self._migrating = {migration.server for migration in cloud.migrations or ()}
        self._following: dict[str, str] = {}
        """The members of an affinity group that must move next, and the host to which."""

    def move(self, move: Move, later: Iterator[Move], routes: Mobility) -> None:
        if move.server not in self._servers:
            raise BrokenRule("unknown-server", "no server has this name")
        server = self._servers[move.server]
        if move.source != server.placement.host:
            raise BrokenRule("source", f"it is on {server.placement.host}, not {move.source}")
        source, request = self._cloud.host_named[move.source], server.as_request()
        if move.target == move.source:
            raise BrokenRule("source", "it is already there")
        if not source.up:
            raise BrokenRule("down", f"its host {source.name} is down, so it cannot be migrated")
        if not self._migrating.isdisjoint((server.name, server.id)):
            raise BrokenRule("migrating", "it is already being migrated")
        if move.target in self.on_host:
            _require_route(routes.route(server, move.target), move)
            self._require_no_opponent(server, move.target)
        if together := server.group and server.group.policy == "affinity":
            self._require_group_follows(server, move, later)
        target = self.arrive(replace(request, group=None) if together else request, move.placement)
        self._depart(server, source, counted=not together)
        factory = ServerFactory()
        for other in self.on_host[target.name].values() if request.demand.topology else ():
            factory.hold(other, target)
        arrived = factory.moved(server, move.placement, target)
        self._servers[server.name] = self.on_host[target.name][server.name] = arrived
        if request.demand.topology:
            self._recount(source)
            self._recount(target)

    def arrive(self, request: Request, placement: Placement) -> Host:
        if not (host := self._cloud.host_named.get(placement.host)):
            raise BrokenRule("unknown-host", f"no host is named {placement.host!r}")
        capped = ("VCPU", "PCPU", "MEMORY_MB") if self._max_fill < 1 else ()
        limits = [inventory_limit(host.hardware.root, resource) for resource in capped]
        before = [self._state.held.hosts.get(host, {}).get(limit, 0) for limit in limits]
        self._state.admit(request, host, placement)
        for limit, earlier in zip(limits, before, strict=True):
            used = self._state.held.hosts[host].get(limit, 0)
            if used > earlier and used > self._max_fill * limit.capacity:
                share = f"{float(self._max_fill):.0%}"
                raise BrokenRule("max-fill", f"{limit.describe(used)} would be past {share}")
        return host

    def _require_no_opponent(self, server: Server, host: str) -> None:
        for other in self.on_host[host].values() if apart_rules(server) else ():
            if are_kept_apart(server, other):
                raise BrokenRule("anti-affinity", f"a rule keeps it apart from {other.name}")

    def _require_group_follows(self, server: Server, move: Move, later: Iterator[Move]) -> None:
        """The members of an affinity group move one right after another, to the same host."""
        if self._following.pop(server.name, None):
            return
        members = (s for s in self._servers.values() if s.group is server.group and s is not server)
        self._following = {s.name: move.target for s in members if s.placement.host != move.target}
        upcoming = {m.server: m.target for _, m in zip(self._following, later, strict=False)}
        if upcoming != self._following:
            raise BrokenRule("affinity", f"{some_of(self._following)} must follow it at once")

    def _depart(self, server: Server, source: Host, counted: bool) -> None:
        held = self._state.held
        freed = held_alone(server, source)
        remove(held.hosts[source], tuple(freed.hosts[source].items()))
        remove(held.shared, tuple(freed.shared.items()))
        held.guests[source] -= 1
        if server.group and counted:
            held.members[server.group][source] -= 1
        del self.on_host[source.name][server.name]

    def _recount(self, host: Host) -> None:
        """Whole cores and pages do not simply add up, so a host is counted again from scratch."""
        servers = tuple(self.on_host[host.name].values())
        held = tuple(entry for entry in self._cloud.allocations if entry.host == host.name)
        alone = replace(self._cloud, hosts=(host,), servers=servers, allocations=held)
        self._state.reset(host, running_occupancy(alone).hosts.get(host, {}))
