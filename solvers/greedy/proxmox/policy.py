"""Replays Proxmox's choice of node, as if every guest were HA-managed and scored at its start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Literal

import numpy as np

from instances.errors import InputError
from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud, Request
from instances.model.names import some_of
from solvers.greedy.fitting.scheduler import FittingScheduler
from solvers.greedy.fitting.vacancies import Mask
from solvers.greedy.policy import Policy, Scheduler
from solvers.greedy.proxmox.nodes import Nodes, guest_size, node_size
from solvers.greedy.proxmox.scoring import TOPSIS_WEIGHTS, Weights
from solvers.greedy.scoring import best_of
from solvers.model.fits import Floats
from solvers.model.modes import Way
from solvers.model.rows import Limit, Row

_EMPTY_NODES = "Proxmox's failure to score a node with no CPUs or no memory"


@dataclass(frozen=True)
class ProxmoxPolicy(Policy):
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

    def start(self, cloud: Cloud, seed: int = 0) -> Scheduler:
        return ProxmoxScheduler(cloud, self)


class ProxmoxScheduler(FittingScheduler):
    """Nodes are the enabled hosts in string order of their names, which settles ties."""

    def __init__(self, cloud: Cloud, policy: ProxmoxPolicy) -> None:
        super().__init__(cloud)
        self._policy = policy
        online = sorted((host for host in cloud.hosts if host.in_service), key=lambda h: h.name)
        self._online = online
        self._host_of = np.array([cloud.host_index[host.name] for host in online], dtype=np.int64)
        self._node_of = {host: node for node, host in enumerate(self._host_of.tolist())}
        self.nodes = Nodes([node_size(host) for host in online])
        for server in cloud.servers:
            if (host := cloud.host_index[server.placement.host]) in self._node_of:
                self.nodes.add(self._node_of[host], guest_size(server.demand))
        self._zones: dict[str | None, Mask] = {}
        self._scores: Floats = np.zeros(0)
        self._decisions = self._overfills = self._memory_overfills = 0

    def place(self, request: Request) -> Placement | Rejection:
        allowed = self.within_group(request, self._in_zone(request.zone))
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
            way = self.sieve.vacancies(request).way(host) or self._forced_way(request, host)
            return self.seat(request, host, way)
        return super().place(request)

    def choose(self, request: Request, fitting: Mask) -> int:
        if request.group and request.group.policy == "affinity" and self.members[request.group]:
            members = self.members[request.group]
            homes = [host for host in members if fitting[host]]
            return min(homes, key=lambda host: (-members[host], self._node_of[host]))
        return int(self._host_of[best_of(self._scores, fitting[self._host_of])])

    def account(self, request: Request, host: int, way: Way, times: int) -> None:
        super().account(request, host, way, times)
        self.nodes.add(self._node_of[host], guest_size(request.demand), times)

    def counts(self) -> Mapping[str, int]:
        return {"overfills": self._overfills, "memory_overfills": self._memory_overfills}

    def warnings(self) -> Sequence[str]:
        found = list(super().warnings())
        if self._overfills or self._memory_overfills:
            unchecked = self._policy.unchecked
            found.append(
                f"Proxmox checks no capacity: in {self._overfills:,} of {self._decisions:,} "
                f"decisions it {'overfilled' if unchecked else 'would have overfilled'} a node or "
                f"ignored another of its limits, and in {self._memory_overfills:,} exceeded the "
                "node's physical memory"
                + ("" if unchecked else "; this replay takes the best node that fits, if any")
            )
        if empty := self._empty_nodes():
            found.append(f"{_EMPTY_NODES} ({some_of(empty)}) is not modelled: its share is 0")
        return found

    def not_modelled(self) -> Sequence[str]:
        return [*super().not_modelled(), *([_EMPTY_NODES] if self._empty_nodes() else [])]

    def _empty_nodes(self) -> list[str]:
        scored = self._online if self._policy.mode == "static" else []
        return [host.name for host in scored if not all(node_size(host))]

    def _score(self, request: Request) -> Floats:
        """Of all online nodes: those that may not win still shape the others' scores."""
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
        fit = self.sieve.vacancies(request).fit(host)
        if fit and fit.ways:
            return fit.ways[0]
        usage = {Row(Limit.INVENTORY, 0, name): n for name, n in request.demand.resources.items()}
        way = self.stock.compiler.ledger.way([], usage)
        self.stock.add_new_rows()
        return way
