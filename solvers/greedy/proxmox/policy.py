"""Replays Proxmox's choice of node, as if every guest were HA-managed and scored at its start."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Literal, Self

import numpy as np
from pydantic import TypeAdapter, ValidationError

from instances.errors import InputError, unknown
from instances.formats.caveats import REPLAY, Caveat
from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud
from instances.model.guests import Request, Server
from instances.model.ha import (
    APART,
    OVERLAPPING_RULES,
    apart_rules,
    ha_state,
    is_cluster,
    is_dynamic,
    is_running,
    pve_version,
)
from instances.model.names import some_of
from instances.model.node_affinity import UNLISTED, priority
from instances.model.present_load import PresentLoad, Use
from solvers.greedy.classic.policy import best_of
from solvers.greedy.classic.scheduler import ClassicScheduler
from solvers.greedy.classic.vacancies import Mask
from solvers.greedy.policy import Policy, Scheduler
from solvers.greedy.proxmox.nodes import Nodes, Size, guest_size, listed_size, node_size
from solvers.greedy.proxmox.scoring import TOPSIS_WEIGHTS, Weights
from solvers.model.fits import Floats, Ints
from solvers.model.modes import Way
from solvers.model.rows import Limit, Row

_EMPTY_NODES = "Proxmox's failure to score a node with no CPUs or no memory"
_HOLDS_OPPONENT = "holds a guest that it must be kept apart from"
_COUNTS_ALL_GUESTS = 9, 2  # the first release whose HA manager is 5.1.2 or later


@dataclass(frozen=True)
class ProxmoxPolicy(Policy):
    """Proxmox's cluster resource scheduler, in its basic, static or dynamic mode."""

    name: str
    mode: Literal["basic", "static", "dynamic"] = "static"
    description: str = ""
    cpu_weight: float = TOPSIS_WEIGHTS.cpu
    memory_weight: float = TOPSIS_WEIGHTS.memory
    unchecked: bool = False
    """Check no capacity, as the real one, instead of keeping within the instance's limits."""
    release: str = ""
    """The version of Proxmox VE, such as 8.4. Without one, or without its minor, the newest."""

    def __post_init__(self) -> None:
        weights = self.cpu_weight, self.memory_weight
        if min(weights) < 0 or not isfinite(sum(weights)) or not any(weights):
            raise InputError("cpu_weight and memory_weight must be finite, 0 or more, not both 0")
        if self.release:
            pve_version(self.release)

    @property
    def counts_all_guests(self) -> bool:
        """Whether the guests outside HA count towards a node's usage."""
        return not self.release or pve_version(self.release) >= _COUNTS_ALL_GUESTS

    @property
    def reads_load(self) -> bool:
        return self.mode == "dynamic"

    def option_values(self) -> Mapping[str, object]:
        weights = () if self.mode == "basic" else ("cpu_weight", "memory_weight")
        return {name: getattr(self, name) for name in (*weights, "unchecked", "release")}

    def with_options(self, values: Mapping[str, object]) -> Self:
        typed: dict[str, Any] = {}
        for name, value in values.items():
            if name not in self.option_values():
                raise unknown("option", name, self.option_values())
            if name == "release":
                typed[name] = str(value)
                continue
            kind, wanted = (bool, "true or false") if name == "unchecked" else (float, "a number")
            try:
                typed[name] = TypeAdapter(kind).validate_python(value)
            except ValidationError:
                raise InputError(f"{name} must be {wanted}, not {value!r}") from None
        return replace(self, **typed)

    def tie_order(self, cloud: Cloud) -> Sequence[int]:
        return [index for _, index in sorted(cloud.host_index.items())]

    def start(self, cloud: Cloud, seed: int = 0) -> Scheduler:
        return ProxmoxScheduler(cloud, self)


class ProxmoxScheduler(ClassicScheduler):
    """Nodes are the enabled hosts in string order of their names, which settles ties.

    In dynamic mode a node starts at its measured load. A guest that is placed has not started
    yet, so it is charged its full size, as in static mode.
    """

    def __init__(self, cloud: Cloud, policy: ProxmoxPolicy) -> None:
        super().__init__(cloud)
        self._policy = policy
        self._scores: Floats = np.zeros(0)
        self._decisions = self._overfills = self._memory_overfills = 0
        online = [n for n in policy.tie_order(cloud) if cloud.hosts[n].in_service]
        sizes = {cloud.hosts[n].name: node_size(cloud.hosts[n]) for n in online}
        self.nodes = Nodes(list(sizes.values()))
        self._number_nodes(np.array(online, dtype=np.int64))
        if policy.reads_load:
            load = PresentLoad(cloud)
            for node, index in enumerate(online):
                self.nodes.add(node, Use(*(max(n, 0) for n in load.of_host(cloud.hosts[index]))))
            self._caveats += (*load.caveats(), *_later_arrivals(cloud))
        else:
            for server, host in _counted(cloud, policy):
                if (node := self._node_of[cloud.host_index[host]]) >= 0:
                    self.nodes.add(node, guest_size(server.demand))
            if is_dynamic(cloud):
                text = f"the cluster is in dynamic mode, but this replays {policy.mode} mode"
                self._caveats += (Caveat(text, REPLAY),)
        self._priorities: dict[str, Ints] = {}
        self._empty_nodes = [name for name, size in sizes.items() if not all(size)]
        self._zones: dict[str | None, Mask] = {}

    def _number_nodes(self, hosts: Ints) -> None:
        self._host_of, self._node_of = hosts, np.full(len(self.cloud.hosts), -1)
        self._node_of[hosts] = np.arange(len(hosts))

    def fork(self) -> Self:
        fork = super().fork()
        fork.nodes = self.nodes.only(np.arange(len(self._host_of)))
        fork._decisions = fork._overfills = fork._memory_overfills = 0
        return fork

    def _close(self, hosts: list[int]) -> None:
        super()._close(hosts)
        staying = np.flatnonzero(self.left.present[self._host_of])
        self.nodes = self.nodes.only(staying)
        self._number_nodes(self._host_of[staying])

    def fill_hosts(self, request: Request, hosts: Sequence[int]) -> Iterator[Placement | None]:
        return iter([None]) if self._policy.unchecked else super().fill_hosts(request, hosts)

    def place(self, request: Request) -> Placement | Rejection:
        online = self._in_zone(request.zone) & self.left.present
        if not online.any():
            return super().place(request)
        allowed = self._preferred(request, online) & self._apart(request)
        if request.group and request.group.must_be_apart:
            allowed = self.within_group(request, allowed)
        if not allowed.any():
            return Rejection(request.name, *self._no_node(request, online))
        self._scores = self._score(request)
        host = self.choose(request, allowed)
        if not self.cloud.mask(request.only_hosts)[host]:  # HA looks at neither disks nor devices.
            reason = f"HA picks {self.cloud.hosts[host].name}, where it cannot start"
            return Rejection(request.name, "placement", reason)
        node, fits = self._node_of[host], bool(self.fitting(request)[host])
        memory_left = self.nodes.memory_mb[node] - self.nodes.used_mb[node]
        self._decisions += 1
        self._overfills += not fits
        self._memory_overfills += bool(guest_size(request.demand).memory_mb > memory_left)
        if fits or self._policy.unchecked:
            way = self.finder.vacancies(request).way(self.left, host)
            return self.hold(request, host, way or self._forced_way(request, host))
        return super().place(request)

    def choose(self, request: Request, fitting: Mask) -> int:
        group, fitting = request.group, self._preferred(request, fitting)
        members = self.members[group.name] if group and group.must_be_together else Counter()
        if homes := [host for host in members if fitting[host]]:
            return min(homes, key=lambda host: (-members[host], self._node_of[host]))
        return int(self._host_of[best_of(self._scores, fitting[self._host_of])])

    def fitting(self, request: Request) -> Mask:
        fitting = super().fitting(request)
        return fitting & self._apart(request) if apart_rules(request) else fitting

    def account(self, request: Request, host: int, way: Way, times: int) -> None:
        super().account(request, host, way, times)
        self.nodes.add(self._node_of[host], self._size(request), times)

    def counts(self) -> Mapping[str, int]:
        return {"overfills": self._overfills, "memory_overfills": self._memory_overfills}

    def caveats(self) -> Sequence[Caveat]:
        found = [c for c in super().caveats() if c.not_modelled != OVERLAPPING_RULES]
        if self._overfills or self._memory_overfills:
            unchecked = self._policy.unchecked
            text = (
                f"Proxmox checks no capacity: in {self._overfills:,} of {self._decisions:,} "
                f"decisions it {'overfilled' if unchecked else 'would have overfilled'} a node or "
                f"ignored another of its limits, and in {self._memory_overfills:,} exceeded the "
                "node's physical memory"
                + ("" if unchecked else "; this replay takes the best node that fits, if any")
            )
            found.append(Caveat(text, () if unchecked else REPLAY))
        if self._empty_nodes and self._policy.mode != "basic":
            text = f"{_EMPTY_NODES} ({some_of(self._empty_nodes)}) is not modelled: its share is 0"
            found.append(Caveat(text, REPLAY, _EMPTY_NODES))
        return found

    def _score(self, request: Request) -> Floats:
        """Score all online nodes, since those that may not win still shape the others' scores."""
        policy = self._policy
        if policy.mode == "basic":
            return -self.nodes.guests
        weights = Weights(policy.cpu_weight, policy.memory_weight)
        return self.nodes.scores(self._size(request), weights)

    def _size(self, request: Request) -> Size:
        return listed_size(request) if self._policy.reads_load else guest_size(request.demand)

    def _preferred(self, request: Request, hosts: Mask) -> Mask:
        """Those of the hosts that have the highest priority under the guest's node rule."""
        rule = request.demand.flavor.node_affinity
        if rule is None:
            return hosts
        if rule.rule not in self._priorities:
            self._priorities[rule.rule] = np.array([priority(rule, h) for h in self.cloud.hosts])
        levels = self._priorities[rule.rule]
        preferred: Mask = levels == levels[hosts].max(initial=0 if rule.strict else UNLISTED)
        return hosts & preferred

    def _apart(self, request: Request) -> Mask:
        """The hosts with no guest that a negative rule besides its group keeps this one from."""
        group, allowed = request.group, np.ones(len(self.cloud.hosts), dtype=bool)
        own = self.members[group.name] if group and group.must_be_together else Counter()
        for rule in apart_rules(request):
            allowed[list(self.members[APART, rule] - own)] = False
        return allowed

    def _count(self, guest: Request | Server, host: int, times: int) -> None:
        super()._count(guest, host, times)
        for rule in apart_rules(guest):
            self.members.add((APART, rule), host, times)

    def _cause(self, request: Request) -> tuple[str, str]:
        if super().fitting(request).any():
            return "resource-affinity", f"every node that it fits {_HOLDS_OPPONENT}"
        return super()._cause(request)

    def _no_node(self, request: Request, online: Mask) -> tuple[str, str]:
        """The stage and the reason. Proxmox never falls back to a lower priority to keep a rule."""
        rule = request.demand.flavor.node_affinity
        if rule and not self._preferred(request, online).any():
            return "node-affinity", f"no node of the strict rule {rule.rule} is online"
        if rule or apart_rules(request):
            which = f"node of the highest priority under {rule.rule}" if rule else "online node"
            return "resource-affinity", f"every {which} {_HOLDS_OPPONENT}"
        return self._cause(request)

    def _in_zone(self, zone: str | None) -> Mask:
        if zone not in self._zones:
            inside = [host.in_service and zone in (None, host.zone) for host in self.cloud.hosts]
            self._zones[zone] = np.array(inside, dtype=bool)
        return self._zones[zone]

    def _forced_way(self, request: Request, host: int) -> Way:
        """How a guest sits on a node that has no room for it."""
        fit = self.finder.vacancies(request).fit(host)
        if fit and fit.ways:
            return fit.ways[0]
        usage = {Row(Limit.INVENTORY, 0, name): n for name, n in request.demand.resources.items()}
        way = self.left.registry.way([], usage)
        self.left.add_new_rows()
        return way


def _later_arrivals(cloud: Cloud) -> Iterator[Caveat]:
    """Once a guest runs, the real scheduler sees its load in place of its size."""
    if len({request.arrive for request in cloud.requests}) > 1:
        text = "the load of new guests is unknown, so dynamic mode counts them at their full size"
        yield Caveat(text, REPLAY, "the load of new guests")


def _counted(cloud: Cloud, policy: ProxmoxPolicy) -> Iterator[tuple[Server, str]]:
    """Each server that counts, with its host. An HA guest in migration counts on both ends."""
    marked = is_cluster(cloud)
    moves = {move.server: (move.source, move.destination) for move in cloud.migrations or ()}
    for server in filter(is_running, cloud.servers):
        if not marked or ha_state(server):
            ends = moves.get(server.id or "") or moves.get(server.name) or ()
            hosts = dict.fromkeys((server.placement.host, *ends))
            yield from ((server, host) for host in hosts if host and host in cloud.host_index)
        elif policy.counts_all_guests:
            yield server, server.placement.host
