"""From each host's blockers to the few causes behind them, and the commands that show these."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from instances.model.guests import Request
from instances.model.host import Host
from instances.model.units import resource_noun
from instances.nova import commands, stages
from instances.nova.commands import Command
from planner.commands.explain.report import Cause, LikeHosts
from planner.report.words import counted
from solvers import Blocker

_Key = tuple[str, str, str]

_MOST_COMMANDS = 2  # an operator starts with the first, so more would be noise
_SUMMARIES = {
    "disabled": "the host is disabled",
    "node_affinity": "outside its strict node-affinity rule",
    "zone": "outside the availability zone",
    "prefilter": "left out by a prefilter",
    "inventory": "no {} at all",
    "capacity": "too little free {}",
    "min_unit": "less {} than min_unit",
    "max_unit": "more {} than max_unit, the most for one guest",
    "step_size": "{} is not a multiple of step_size",
    "power_stepping": "{} is not a power of step_size",
    "required_trait": "the required trait {} is missing",
    "forbidden_trait": "the forbidden trait {} is present",
    "groups": "too few providers with free {}",
    "cells": "too few NUMA cells",
    "pages": "too few free {} pages in a NUMA cell",
    "page_multiple": "the memory is not a whole number of {} pages",
    "cell_size": "the NUMA cells have too few shared CPUs",
    "dedicated_cpus": "too few free dedicated CPUs in a NUMA cell",
    "thread_policy": "too few cores suit the thread policy {}",
    "shared_cpus": "too few free shared CPUs in a NUMA cell",
    "memory": "too little free memory in a NUMA cell",
    "device_affinity": "too few free {} devices near a NUMA cell",
    "devices": "too few free {} devices",
    "guests": "max_instances_per_host is reached",
    "affinity": "the affinity group {} is on another host",
    "anti-affinity": "the anti-affinity group {} is already there",
}


def nearest_first(blocked: Mapping[str, tuple[Blocker, ...]]) -> list[LikeHosts]:
    hosts: defaultdict[tuple[Blocker, ...], list[str]] = defaultdict(list)
    for host, blockers in blocked.items():
        hosts[blockers].append(host)
    return [LikeHosts(tuple(hosts[found]), found) for found in sorted(hosts, key=_distance)]


def _distance(blockers: tuple[Blocker, ...]) -> tuple[object, ...]:
    """The source of a move is no candidate, however much room it has."""
    return any(blocker.kind == "source" for blocker in blockers), Blocker.distance(blockers)


def causes_of(groups: Sequence[LikeHosts]) -> tuple[Cause, ...]:
    """The main cause comes first: what stops the most hosts that were ever in the running."""
    stopped: defaultdict[_Key, list[LikeHosts]] = defaultdict(list)
    only, contenders = Counter[_Key](), Counter[_Key]()
    for group in groups:
        keys = dict.fromkeys(map(_key, group.blockers))
        for key in keys:
            stopped[key].append(group)
            if len(keys) == 1:
                only[key] += len(group.hosts)
            # A failed claim says less than the shortage behind it.
            if _contends(group) and (len(keys) == 1 or key[1] != "combination"):
                contenders[key] += len(group.hosts)
    causes = {key: _cause(key, found, only[key]) for key, found in stopped.items()}
    order = sorted(causes, key=lambda key: (-contenders[key], -only[key], -causes[key].hosts))
    return tuple(causes[key] for key in order)


def main_cause(causes: Sequence[Cause], groups: Sequence[LikeHosts]) -> str:
    cause, total = causes[0], sum(len(group.hosts) for group in groups)
    able = {host for group in groups if _contends(group) for host in group.hosts}
    if 0 < len(able) < total:
        stopped = sum(host in able for group in cause.groups for host in group.hosts)
        zoned = any(other.kind == "zone" for other in causes)
        which = f"{'in the zone ' * zoned}with the right hardware"
        noun = "other host" if any(other.kind == "source" for other in causes) else "host"
        share = f"{stopped:,} of the {counted(len(able), noun)} {which}"
    else:
        share = f"{cause.hosts:,} of {counted(total, 'host')}"
    return f"{cause.summary} ({cause.stage}), on {share}"


def _contends(group: LikeHosts) -> bool:
    return not any(
        b.lacks_hardware or b.kind in ("zone", "source", "reach") for b in group.blockers
    )


def _key(blocker: Blocker) -> _Key:
    return blocker.stage, blocker.kind, blocker.subject


def _cause(key: _Key, stopped: Sequence[LikeHosts], only: int) -> Cause:
    stage, kind, subject = key
    variants: defaultdict[tuple[Blocker, ...], list[str]] = defaultdict(list)
    for group in stopped:
        variants[tuple(b for b in group.blockers if _key(b) == key)] += group.hosts
    groups = tuple(LikeHosts(tuple(hosts), blockers) for blockers, hosts in variants.items())
    reason = groups[0].blockers[0].reason
    summary = _SUMMARIES[kind].format(resource_noun(subject)) if kind in _SUMMARIES else reason
    return Cause(stage, kind, subject, summary, sum(map(len, variants.values())), only, groups)


def commands_for(request: Request, host: Host, blockers: Sequence[Blocker]) -> list[Command]:
    found = dict.fromkeys(c for blocker in blockers for c in _showing(request, host, blocker))
    return list(found)[:_MOST_COMMANDS] or [commands.show_inventory(host)]


def _showing(request: Request, host: Host, blocker: Blocker) -> Iterator[Command]:
    flavor = commands.show_flavor(request.demand.flavor.name)
    if blocker.kind == "disabled" or blocker.stage == "ComputeFilter":
        yield commands.show_service(host)
    elif blocker.kind.endswith("_trait"):
        yield from (commands.show_traits(host), flavor)
    elif blocker.kind in ("zone", "prefilter") or blocker.stage.startswith("Aggregate"):
        yield from (commands.list_aggregates(), commands.list_servers(host))
    elif blocker.kind == "capacity":
        yield from (commands.show_inventory(host), commands.show_allocations(host))
    elif blocker.stage == stages.PLACEMENT:
        yield commands.show_inventory(host)
    else:
        yield from (commands.list_servers(host), flavor)
