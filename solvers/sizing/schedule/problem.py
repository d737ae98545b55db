"""One pool over time: its periods, what can be had in each, and its cloud with a given fleet."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from instances.host_types import HostType
from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud, Host, Request, Server
from instances.purchases import PlanTerms
from solvers.exact.subproblems import requiring
from solvers.greedy.policy import Policy
from solvers.model.fits import Ints
from solvers.sizing.free_capacity import FreeCapacity

Fleet = tuple[int, ...]
"""The hosts bought of each offer, and then for each retirement 1 if its hosts still run."""
Schedule = tuple[Fleet, ...]
"""The fleet of each period."""


class ScheduleProblem:
    """A period is a run of months in which the fleet cannot change.

    Guests only come, so a fleet that serves the last month of its period serves them all.
    """

    def __init__(
        self,
        cloud: Cloud,
        offers: Sequence[HostType],
        terms: PlanTerms,
        policy: Policy,
        monthly: bool = False,
    ) -> None:
        """With `monthly`, each month is a period, and must survive a loss if any must.

        That shows when a schedule first fails. Hosts come no more often for it.
        """
        self._monthly = monthly
        self.owned, self.offers = cloud.with_requests(()).without_costs(), offers
        self._cloud, self.terms, self.policy = cloud, terms, policy
        months = terms.horizon + 1
        starts = {*range(0, months, 1 if monthly else terms.every)}
        starts.update(retirement.month for retirement in terms.retirements)
        self.periods = [range(*ends) for ends in pairwise((*sorted(starts), months))]
        self.retiring = [
            [host for host in self.owned.hosts if host.name in retirement.hosts]
            for retirement in terms.retirements
        ]
        paid = {
            h.name: h.cost for h in cloud.hosts if terms.counts_owned_cost and cloud.is_paid_for(h)
        }
        yearly = [sum(paid.get(name, 0) for name in entry.hosts) for entry in terms.retirements]
        self.prices = [Fraction(offer.price) for offer in offers] + [Fraction(0)] * len(yearly)
        self.monthly = [Fraction(n, 12) for n in (*(o.yearly_cost for o in offers), *yearly)]
        """By entry of a fleet, as are the `prices`, the cost of a month's service."""
        self._fitting: dict[Hashable, Ints] = {}

    def by_month(self) -> "ScheduleProblem":
        return ScheduleProblem(self._cloud, self.offers, self.terms, self.policy, monthly=True)

    def with_arrivals(self, arrivals: Sequence[Sequence[Request]]) -> "ScheduleProblem":
        terms = replace(self.terms, arrivals=arrivals)
        return ScheduleProblem(self._cloud, self.offers, terms, self.policy)

    def bounds(self, period: int) -> list[tuple[int, int]]:
        """By entry of a fleet, the least and the most that this period can have."""
        start, terms = self.periods[period].start, self.terms
        latest = start - start % terms.every
        found = [
            (
                0,
                (self._ample if offer.limit is None else offer.limit)
                * (latest >= offer.lead_months),
            )
            for offer in self.offers
        ]
        # No host goes early while nothing checks that the others survive a loss.
        may_go_early = any(most for _, most in found) or not terms.survive_failure
        for retirement, cost in zip(terms.retirements, self.monthly[len(found) :], strict=True):
            runs = int(start < retirement.month)
            found.append((0 if cost and may_go_early else runs, runs))
        return found

    def can_buy(self, period: int) -> bool:
        return self.periods[period].start % self.terms.every == 0

    def must_survive(self, period: int) -> bool:
        """Nothing can mend a lack of room for a loss before the first host can arrive."""
        arrived = any(most for _, most in self.bounds(period)[: len(self.offers)])
        return self.terms.survive_failure and (arrived or not self.offers or self._monthly)

    def cost(self, schedule: Schedule) -> Fraction:
        total = Fraction(sum(price * n for price, n in zip(self.prices, schedule[-1], strict=True)))
        for months, fleet in zip(self.periods, schedule, strict=True):
            total += len(months) * sum(c * n for c, n in zip(self.monthly, fleet, strict=True))
        return total

    def arrivals(self, months: Iterable[int]) -> list[Request]:
        return list(chain.from_iterable(self.terms.arrivals[month] for month in months))

    def with_fleet(self, cloud: Cloud, fleet: Fleet, new: Iterable[Request]) -> Cloud:
        """The cloud with the hosts that it lacks, and without those that are retired.

        Its requests are the servers of the retired hosts, and then the `new` guests.
        """
        bought = (h for offer, n in zip(self.offers, fleet, strict=False) for h in offer.copies(n))
        cloud = cloud.add_hosts(host for host in bought if host.name not in cloud.host_index)
        cloud = requiring(cloud, new)
        still_run = zip(self.retiring, fleet[len(self.offers) :], strict=True)
        gone = {host.name for hosts, runs in still_run if not runs for host in hosts}
        if gone := gone & cloud.host_index.keys():
            mobility = Mobility(cloud, self.policy.nova_config, gone)
            leaving = cloud.only_hosts(gone).servers
            cloud = cloud.evict(leaving, lambda server: self._targets(server, mobility))
            cloud = requiring(cloud.remove_hosts(gone), cloud.requests)
        return cloud.under(self.policy.rules)

    def _targets(self, server: Server, mobility: Mobility) -> frozenset[str] | None:
        """A guest that came with `only_hosts` keeps to them when its host retires."""
        targets, came_as = mobility.targets(server, "move"), self.new_guests.get(server.name)
        if not came_as or came_as.only_hosts is None:
            return targets
        return came_as.only_hosts if targets is None else came_as.only_hosts & targets

    @cached_property
    def new_guests(self) -> dict[str, Request]:
        """By name, which is never that of a server."""
        return {guest.name: guest for month in self.terms.arrivals for guest in month}

    @cached_property
    def offered(self) -> Cloud:
        """The pool with one host of each offer, which come last."""
        return self.owned.add_hosts(self.samples).under(self.policy.rules)

    @cached_property
    def samples(self) -> list[Host]:
        return [offer.copies(1)[0] for offer in self.offers]

    @cached_property
    def mobility(self) -> Mobility:
        return Mobility(self.offered, self.policy.nova_config)

    @cached_property
    def server_named(self) -> dict[str, Server]:
        return {server.name: server for server in self.owned.servers}

    def kind_of(self, guest: Request) -> Hashable:
        """Guests of one kind fit the same offers as often."""
        return guest.demand, guest.zone, self.offered.rules.guest_key(guest), self.reach(guest)

    def fitting(self, guest: Request) -> Ints:
        """By entry of a fleet, how many such guests a new host takes at most."""
        if (kind := self.kind_of(guest)) not in self._fitting:
            alone = replace(guest, group=None, only_hosts=self.reach(guest))
            hosts = self.offered.only_hosts([host.name for host in self.samples])
            most = self._fitting[kind] = np.zeros(len(self.prices), np.int64)
            if self.offers:
                most[: len(self.offers)] = FreeCapacity(hosts.with_requests([alone])).most(alone)
        return self._fitting[kind]

    def first_help(self, guest: Request) -> int | None:
        """The first month in which a new host that takes this guest can be in service."""
        offers = zip(self.offers, self.fitting(guest), strict=False)
        leads = [offer.lead_months for offer, fit in offers if fit and offer.limit != 0]
        return min(leads) + -min(leads) % self.terms.every if leads else None

    def reach(self, guest: Request) -> frozenset[str] | None:
        """The only hosts, offered ones included, to which a guest may go."""
        if guest.group and (hosts := self._affine_hosts.get(guest.group.name)):
            return hosts
        if server := self.server_named.get(guest.name):
            return self.mobility.targets(server, "move", doubtful=True)
        return self.new_guests.get(guest.name, guest).only_hosts

    @cached_property
    def _affine_hosts(self) -> dict[str, frozenset[str]]:
        """By affinity group, the hosts of its members that never retire."""
        retiring = {host.name for hosts in self.retiring for host in hosts}
        found = dict[str, frozenset[str]]()
        for server in self.owned.servers:
            group, host = server.group, server.placement.host
            if group and group.policy == "affinity" and host not in retiring:
                found[group.name] = found.get(group.name, frozenset()) | {host}
        return found

    @cached_property
    def _ample(self) -> int:
        """More hosts of one offer than any plan needs."""
        guests = len(self.owned.servers) + sum(map(len, self.terms.arrivals))
        return int((guests + 2) / (1 - (self.terms.reserve or 0))) + len(self.owned.hosts)
