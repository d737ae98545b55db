"""Replays Proxmox's choice of node, as if every guest were HA-managed and scored at its start."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Literal, Self

import numpy as np
from pydantic import TypeAdapter, ValidationError

from instances import (
    REPLAY,
    Caveat,
    Cloud,
    InputError,
    Placement,
    Rejection,
    Request,
    some_of,
    unknown,
)
from solvers.greedy.classic.policy import best_of
from solvers.greedy.classic.scheduler import ClassicScheduler
from solvers.greedy.classic.vacancies import Mask
from solvers.greedy.policy import Policy, Scheduler
from solvers.greedy.proxmox.nodes import Nodes, guest_size, node_size
from solvers.greedy.proxmox.scoring import TOPSIS_WEIGHTS, Weights
from solvers.model.fits import Floats, Ints
from solvers.model.modes import Way
from solvers.model.rows import Limit, Row

_EMPTY_NODES = "Proxmox's failure to score a node with no CPUs or no memory"


@dataclass(frozen=True)
class ProxmoxPolicy(Policy):
    """Proxmox's cluster resource scheduler, in its basic or its static mode."""

    name: str
    mode: Literal["basic", "static"] = "static"
    description: str = ""
    cpu_weight: float = TOPSIS_WEIGHTS.cpu
    memory_weight: float = TOPSIS_WEIGHTS.memory
    unchecked: bool = False
    """Check no capacity, as the real one, instead of keeping within the instance's limits."""

    def __post_init__(self) -> None:
        weights = self.cpu_weight, self.memory_weight
        if min(weights) < 0 or not isfinite(sum(weights)) or not any(weights):
            raise InputError("cpu_weight and memory_weight must be finite, 0 or more, not both 0")

    def option_values(self) -> Mapping[str, object]:
        weights = ("cpu_weight", "memory_weight") if self.mode == "static" else ()
        return {name: getattr(self, name) for name in (*weights, "unchecked")}

    def with_options(self, values: Mapping[str, object]) -> Self:
        typed: dict[str, Any] = {}
        for name, value in values.items():
            if name not in self.option_values():
                raise unknown("option", name, self.option_values())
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
    """Nodes are the enabled hosts in string order of their names, which settles ties."""

    def __init__(self, cloud: Cloud, policy: ProxmoxPolicy) -> None:
        super().__init__(cloud)
        self._policy = policy
        self._scores: Floats = np.zeros(0)
        self._decisions = self._overfills = self._memory_overfills = 0
        online = [n for n in policy.tie_order(cloud) if cloud.hosts[n].in_service]
        sizes = {cloud.hosts[n].name: node_size(cloud.hosts[n]) for n in online}
        self.nodes = Nodes(list(sizes.values()))
        self._number_nodes(np.array(online, dtype=np.int64))
        for server in cloud.servers:
            if (node := self._node_of[cloud.host_index[server.placement.host]]) >= 0:
                self.nodes.add(node, guest_size(server.demand))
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
        allowed = self.within_group(request, self._in_zone(request.zone) & self.left.present)
        if not allowed.any():
            return super().place(request)
        self._scores = self._score(request)
        host = self.choose(request, allowed)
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
        group = request.group
        if group and group.must_be_together and (members := self.members[group.name]):
            homes = [host for host in members if fitting[host]]
            return min(homes, key=lambda host: (-members[host], self._node_of[host]))
        return int(self._host_of[best_of(self._scores, fitting[self._host_of])])

    def account(self, request: Request, host: int, way: Way, times: int) -> None:
        super().account(request, host, way, times)
        self.nodes.add(self._node_of[host], guest_size(request.demand), times)

    def counts(self) -> Mapping[str, int]:
        return {"overfills": self._overfills, "memory_overfills": self._memory_overfills}

    def caveats(self) -> Sequence[Caveat]:
        found = list(super().caveats())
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
        if self._empty_nodes and self._policy.mode == "static":
            text = f"{_EMPTY_NODES} ({some_of(self._empty_nodes)}) is not modelled: its share is 0"
            found.append(Caveat(text, REPLAY, _EMPTY_NODES))
        return found

    def _score(self, request: Request) -> Floats:
        """Score all online nodes, since those that may not win still shape the others' scores."""
        policy = self._policy
        if policy.mode == "basic":
            return -self.guests[self._host_of].astype(float)
        weights = Weights(policy.cpu_weight, policy.memory_weight)
        return self.nodes.scores(guest_size(request.demand), weights)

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
