"""Checks a packing along the timeline, admitting each placement that keeps every rule."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction

from instances.formats.result import LOAD_STEPS, LoadWeights, Placement, Violation
from instances.model.cloud import Cloud
from instances.model.groups import Group
from instances.model.guests import OUT_OF_REACH, Request
from instances.model.host import Host
from instances.model.likeness import configuration_key
from instances.model.names import some_of
from solvers.verify.footprint import Footprint, footprint
from solvers.verify.limits import BrokenRule, Used, add, remove, require_room
from solvers.verify.open_pages import OpenPages
from solvers.verify.providers import inventory_limit
from solvers.verify.running import Occupancy, running_occupancy

_Verdict = tuple[tuple[str, str] | None, tuple[str, int] | None]
"""The filter that refuses a guest on a host and why, and the host's limit on guests."""


@dataclass(frozen=True)
class Evaluation:
    """What the verifier makes of a packing: the rules that it breaks, and its objectives."""

    violations: tuple[Violation, ...]
    valid: tuple[Placement, ...]
    """The placements that break no rule, in order of arrival. The objectives count only them."""
    admitted: int | Fraction
    host_cost: int | Fraction
    soft_misses: int
    peak_load: Fraction | None = None
    """It is present if there were weights."""

    def minimised(self, objective: str) -> int | Fraction:
        """The objective's figure, with the sign that makes less better."""
        figure: int | Fraction = getattr(self, objective)
        return -figure if objective == "admitted" else figure


def check(
    cloud: Cloud,
    placements: Iterable[Placement],
    weights: LoadWeights | None = None,
    held: Occupancy | None = None,
) -> Evaluation:
    """Judge and score a packing. A placement that breaks a rule is listed, and holds nothing.

    If `held` is given, it stands for the cloud's servers and allocations, and is changed.
    """
    chosen, violations = _by_request(cloud, placements)
    state, valid = CloudState(cloud, weights, held), []
    admitted: int | Fraction = 0
    for arrives, request in cloud.timeline():
        if not arrives:
            state.release(request)
        elif placement := chosen.get(request.name):
            try:
                state.admit(request, cloud.hosts[cloud.host_index[placement.host]], placement)
            except BrokenRule as fault:
                when = f" at time {request.arrive:.15g}" if request.arrive else ""
                reason = f"on {placement.host}{when}: {fault.reason}"
                violations.append(Violation(request.name, fault.rule, reason))
            else:
                valid.append(placement)
                admitted += request.value
    cost = sum(host.cost for host in state.held.guests)
    peak = Fraction(state.peak_steps, LOAD_STEPS) if weights else None
    return Evaluation(tuple(violations), tuple(valid), admitted, cost, state.soft_misses, peak)


def _by_request(
    cloud: Cloud, placements: Iterable[Placement]
) -> tuple[dict[str, Placement], list[Violation]]:
    chosen, violations = {}, []
    for placement in placements:
        name, host = placement.request, placement.host
        if name not in cloud.request_named:
            violations.append(Violation(name, "unknown-request", "no request has this name"))
        elif host not in cloud.host_index:
            violations.append(Violation(name, "unknown-host", f"no host is named {host!r}"))
        elif name in chosen:
            violations.append(Violation(name, "duplicate", f"is placed again, on {host}"))
        else:
            chosen[name] = placement
    return chosen, violations


class CloudState:
    """The cloud at one moment, and the scores so far."""

    def __init__(
        self, cloud: Cloud, weights: LoadWeights | None, held: Occupancy | None = None
    ) -> None:
        self.held = held or running_occupancy(cloud)
        self.soft_misses = 0
        self.peak_steps = 0
        self._weights, self._rules = weights, cloud.rules
        self._cloud = cloud
        self._leaving: dict[Request, tuple[Host, Footprint]] = {}
        self._open: dict[Host, dict[int, OpenPages]] = {}
        self._judged, self._kinds, self._kind_of = 0, dict[Hashable, int](), dict[Host, int]()
        self._verdicts: dict[Hashable, _Verdict] = {}
        for host, usage in self.held.hosts.items():
            self._note_load(host, usage)

    def admit(self, request: Request, host: Host, placement: Placement) -> None:
        """Raises BrokenRule, and changes nothing, if the placement breaks a rule."""
        _require_eligible(request, host)
        self._require_filters(request, host)
        taken = footprint(request.demand, host, placement, self._rules)
        usage, group = self.held.hosts.get(host, {}), request.group
        require_room(usage, taken.on_host)
        if taken.on_shared:
            require_room(self.held.shared, taken.on_shared)
        missed = _group_miss(group, self.held.members[group], host) if group else False
        if taken.open_cells or self._open.get(host):
            self._open[host] = self._fit_open_pages(request, host, usage, taken)

        self.held.hosts[host] = usage
        self.held.guests[host] += 1
        add(usage, taken.on_host)
        if taken.on_shared:
            add(self.held.shared, taken.on_shared)
        if group:
            self.held.members[group][host] += 1
        if request.depart is not None:
            self._leaving[request] = host, taken
        self.soft_misses += taken.soft_misses + missed
        self.soft_misses += self._cloud.prefers_elsewhere(request.demand, host)
        self._note_load(host, usage)

    def release(self, request: Request) -> None:
        if request not in self._leaving:
            return
        host, taken = self._leaving.pop(request)
        self.held.guests[host] -= 1
        remove(self.held.hosts[host], taken.on_host)
        if taken.on_shared:
            remove(self.held.shared, taken.on_shared)
        if request.group:
            members = self.held.members[request.group]
            members[host] -= 1
            if not members[host]:
                del members[host]
        if cells := self._open.get(host):
            after = {cell: pages.left(request) for cell, pages in cells.items()}
            self._open[host] = {cell: pages for cell, pages in after.items() if pages.alive}

    def reset(self, host: Host, usage: Used) -> None:
        """From now on the host holds just this, with every page size settled."""
        self.held.hosts[host] = usage
        self._open.pop(host, None)

    def _require_filters(self, request: Request, host: Host) -> None:
        refusal, limit = self._verdict(request, host)
        if refusal:
            stage, reason = refusal
            raise BrokenRule("prefilter" if stage == "placement" else stage, reason)
        if limit and (guests := self.held.guests[host]) >= limit[1]:
            raise BrokenRule(
                limit[0], f"max_instances_per_host is {limit[1]}, and the host has {guests}"
            )

    def _verdict(self, request: Request, host: Host) -> _Verdict:
        """Once there have been more placements than hosts, it pays to remember the verdicts.

        Hosts share them only if they have the very same hardware and aggregates.
        """
        rules = self._rules
        self._judged += 1
        if self._judged <= len(self._cloud.hosts):
            return rules.refusal(request, host), rules.guest_limit(host)
        if host not in self._kind_of:
            facts = configuration_key(host), rules.host_key(host)
            self._kind_of[host] = self._kinds.setdefault(facts, len(self._kinds))
        key = request.demand, request.zone, rules.guest_key(request), self._kind_of[host]
        if (verdict := self._verdicts.get(key)) is None:
            verdict = self._verdicts[key] = rules.refusal(request, host), rules.guest_limit(host)
        return verdict if verdict[0] is None else (rules.refusal(request, host), verdict[1])

    def _fit_open_pages(
        self, request: Request, host: Host, usage: Used, taken: Footprint
    ) -> dict[int, OpenPages]:
        cells, settled = dict(self._open.get(host, {})), dict(usage)
        add(settled, taken.on_host)
        for use in taken.open_cells:
            cells[use.cell] = cells.get(use.cell, OpenPages()).joined(request, use.memory)
        return {cell: pages.fitted(settled) for cell, pages in cells.items()}

    def _note_load(self, host: Host, usage: Used) -> None:
        if self._weights:
            self.peak_steps = max(self.peak_steps, _load_steps(host, usage, self._weights))


def _require_eligible(request: Request, host: Host) -> None:
    if not host.enabled:
        raise BrokenRule("disabled", "the host is disabled")
    if not host.up:
        raise BrokenRule("down", "the host is down")
    if request.zone is not None and request.zone != host.zone:
        actual = f"zone {host.zone}" if host.zone else "no zone"
        raise BrokenRule("zone", f"asks for zone {request.zone}, but the host is in {actual}")
    if request.only_hosts is not None and host.name not in request.only_hosts:
        raise BrokenRule("only-hosts", OUT_OF_REACH)
    rule = request.demand.flavor.node_affinity
    if rule and rule.strict and rule.rule not in host.hardware.node_priorities:
        raise BrokenRule("node-affinity", f"the host is no node of the strict rule {rule.rule}")


def _group_miss(group: Group, members: Counter[Host], host: Host) -> bool:
    """Whether a new member misses a soft policy. Raises BrokenRule if it breaks a hard one."""
    here = members.get(host, 0)
    apart = bool(members) and not here
    if group.policy == "affinity" and apart:
        homes = some_of(home.name for home in members)
        raise BrokenRule("affinity", f"the live members of group {group.name} are on {homes}")
    if group.policy == "anti-affinity" and here >= group.max_per_host:
        reason = f"the host already has {here} of group {group.name}"
        raise BrokenRule("anti-affinity", f"{reason}, which allows {group.max_per_host}")
    if group.policy == "soft-affinity":
        return apart
    return group.policy == "soft-anti-affinity" and here > 0


def _load_steps(host: Host, usage: Used, weights: LoadWeights) -> int:
    """The host's load in LOAD_STEPS, rounded up."""
    cpus, all_cpus = _share(host, usage, "VCPU", "PCPU")
    memory, all_memory = _share(host, usage, "MEMORY_MB")
    weighted = weights.cpu * cpus * all_memory + weights.memory * memory * all_cpus
    return -(-weighted * LOAD_STEPS // ((weights.cpu + weights.memory) * all_cpus * all_memory))


def _share(host: Host, usage: Used, *resources: str) -> tuple[int, int]:
    """As a numerator and a denominator, which is much quicker than a Fraction."""
    used = capacity = 0
    for resource in resources:
        limit = inventory_limit(host.hardware.root, resource)
        used, capacity = used + usage.get(limit, 0), capacity + limit.capacity
    return (used, capacity) if capacity else (0, 1)
