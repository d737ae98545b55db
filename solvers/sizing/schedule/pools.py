"""Divides the hosts, the offers and the new guests of a dated plan among the pools."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from instances.formats.result import Rejection
from instances.host_types import HostType, in_each_zone
from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud, Request
from instances.model.ha import is_cluster
from instances.model.likeness import inventory_key
from instances.model.names import FreeNames
from instances.purchases import PlanTerms
from solvers.budget import Budget
from solvers.exact.rejections import RejectionCauses
from solvers.greedy.policy import Policy
from solvers.sizing.free_capacity import FreeCapacity
from solvers.sizing.host_pools import host_pools, linked_sets


class PoolDemand(NamedTuple):
    """The pools between which a new guest or a new host can choose, which are planned as one."""

    name: str
    hosts: frozenset[str]
    offers: Sequence[HostType]
    terms: PlanTerms
    unsuited: Sequence[HostType]
    """The offers that take none of its guests."""


def divided(
    cloud: Cloud, types: Sequence[HostType], terms: PlanTerms, policy: Policy, budget: Budget
) -> tuple[list[PoolDemand], tuple[Rejection, ...]]:
    """The pools, and the requests that suit no host and no offer."""
    terms = replace(
        terms, arrivals=_named_apart(cloud, terms), least_majority=_majority(cloud, terms)
    )
    offers = _distinct(in_each_zone(types, cloud), cloud, policy)
    samples = [offer.copies(1)[0] for offer in offers]
    offered = cloud.add_hosts(samples).under(policy.rules)
    pools, guests = host_pools(cloud, policy), [g for month in terms.arrivals for g in month]

    def kind_of(guest: Request) -> Hashable:
        return guest.demand, guest.zone, guest.only_hosts, offered.rules.guest_key(guest)

    running = [server.as_request() for server in cloud.servers]
    kinds = {kind_of(guest): replace(guest, group=None) for guest in (*running, *guests)}
    hosts = tuple(replace(host, enabled=True, up=True) for host in offered.hosts)
    empty = FreeCapacity(replace(offered.emptied(), hosts=hosts).with_requests(kinds.values()))
    homes = {kind: {*empty.most(guest).nonzero()[0].tolist()} for kind, guest in kinds.items()}
    for server, guest in zip(cloud.servers, running, strict=True):
        homes[kind_of(guest)].add(cloud.host_index[server.placement.host])
    members = ({cloud.host_index[name] for name in pool.hosts} for pool in pools)
    together = defaultdict[str | None, set[int]](set)
    for guest in (*running, *guests):
        if guest.group and guest.group.policy == "affinity":
            together[guest.group.name] |= homes[kind_of(guest)]
    if terms.least_majority:  # Any node's vote counts.
        together[None] = set(range(len(hosts)))
    found, first = [], len(cloud.hosts)
    for linked in linked_sets([*members, *homes.values(), *together.values()]):
        names = frozenset(cloud.hosts[index].name for index in linked if index < first)
        own = [offers[index - first] for index in sorted(linked) if index >= first]
        suited = {kind for kind, indices in homes.items() if indices and indices <= linked}
        arrivals = [[g for g in month if kind_of(g) in suited] for month in terms.arrivals]
        retiring = [r._replace(hosts=r.hosts & names) for r in terms.retirements if r.hosts & names]
        name = "+".join(pool.name for pool in pools if pool.hosts[0] in names)
        own_terms = replace(terms, arrivals=arrivals, retirements=retiring)
        others = [offer for offer in offers if offer not in own]
        found.append(PoolDemand(name or f"hosts like {own[0].name}", names, own, own_terms, others))
    hopeless = [guest for guest in guests if not homes[kind_of(guest)]]
    if not hopeless:
        return found, ()
    causes = RejectionCauses(FreeCapacity(offered.with_requests(hopeless)).problem, budget)
    return found, tuple(causes.rejections(hopeless))


def _named_apart(cloud: Cloud, terms: PlanTerms) -> list[list[Request]]:
    """A new guest that has a server's name becomes NAME.2, as it would once it runs."""
    taken = {server.name for server in cloud.servers}
    free = FreeNames((*taken, *(guest.name for month in terms.arrivals for guest in month)))
    return [
        [
            replace(guest, name=free.take(guest.name)) if guest.name in taken else guest
            for guest in month
        ]
        for month in terms.arrivals
    ]


def _majority(cloud: Cloud, terms: PlanTerms) -> int:
    """What keeps a cluster's quorum when a node is lost, or 0 if the nodes that stay are enough."""
    if not (terms.survive_failure and is_cluster(cloud)):
        return 0
    least = 2 if cloud.file_remainder.qdevice else 3
    retiring = {name for retirement in terms.retirements for name in retirement.hosts}
    staying = sum(host.up and host.name not in retiring for host in cloud.hosts)
    return least if staying - sum(not host.up for host in cloud.hosts) < least else 0


def _distinct(offers: Sequence[HostType], cloud: Cloud, policy: Policy) -> list[HostType]:
    """Of the offers that differ only in an aggregate that no rule reads, such as a rack, one."""
    offered = cloud.add_hosts(offer.pattern for offer in offers).under(policy.rules)
    mobility, firsts = Mobility(offered, policy.nova_config), dict[Hashable, HostType]()
    guests = [*{(s.demand, s.project): s.as_request() for s in cloud.servers}.values()]
    guests += *cloud.usual_guests(), *{(r.demand, r.project): r for r in cloud.requests}.values()
    for offer in offers:
        host = offer.pattern
        admitted = tuple(offered.rules.refusal(guest, host) is None for guest in guests)
        alike = inventory_key(host), host.zone, mobility.platform(host), admitted
        terms = offer.price, offer.lead_months, offer.yearly_cost, offer.limit and offer.name
        firsts.setdefault((*alike, *terms, offered.rules.guest_limit(host)), offer)
    return list(firsts.values())
