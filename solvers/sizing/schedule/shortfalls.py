"""What a pool lacks whatever is bought, and why the hosts on sale do not help."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from math import ceil

from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud, Request
from instances.model.names import some_of
from instances.purchases import Cause, Shortfall
from solvers.budget import Budget
from solvers.exact.rejections import RejectionCauses
from solvers.sizing.free_capacity import FreeCapacity
from solvers.sizing.schedule.checks import Failure, ScheduleCheck
from solvers.sizing.schedule.needs import Needs
from solvers.sizing.schedule.pools import PoolDemand
from solvers.sizing.schedule.problem import Schedule, ScheduleProblem
from solvers.sizing.schedule.search import ScheduleSearch

_SECONDS_FOR_A_REASON = 1
_COUNT_OF_HOSTS = re.compile(r" \(on [0-9,]+ of [0-9,]+ hosts\)")  # It means nothing for types.


class Shortfalls:
    """Finds those of one pool of the cloud, and remembers the new guests that were given up."""

    def __init__(self, cloud: Cloud, pool: PoolDemand, problem: ScheduleProblem) -> None:
        self._cloud, self._pool, self._problem = cloud, pool, problem
        self._given_up: dict[Hashable, Shortfall] = {}

    def stuck(self) -> Iterator[Shortfall]:
        """The servers that can reach no host that stays, whatever is bought."""
        problem, mobility = self._problem, self._problem.mobility
        cases: list[tuple[int, Cause]] = [(r.month, "move") for r in problem.terms.retirements]
        for month, cause in dict.fromkeys(cases + [(0, "failure")] * problem.terms.survive_failure):
            gone, tied = self._gone_by(month), []
            for server in problem.owned.servers:
                if cause == "failure":
                    hosts = mobility.targets(server, "restart", doubtful=True)
                    is_tied = hosts is not None and hosts <= {server.placement.host}
                elif is_tied := server.placement.host in gone - self._gone_by(month - 1):
                    hosts = mobility.targets(server, "move")
                    is_tied = hosts is not None and hosts <= gone
                if is_tied:
                    tied.append(server)
            if tied:
                others = sorted(mobility.cloud.host_index.keys() - gone - {tied[0].placement.host})
                why = mobility.why_confined(
                    tied[0], "move" if cause == "move" else "restart", others
                )
                flavor, names = tied[0].demand.flavor.name, tuple(server.name for server in tied)
                yield Shortfall(self._pool.name, month, cause, flavor, names, reason=why or None)

    def beyond_help(self, problem: ScheduleProblem, failure: Failure) -> list[Request]:
        """The new guests left without a host, which no host that can be had by then would take."""
        start = problem.periods[failure.period].start
        new = (guest for guest in failure.homeless if guest.name in problem.new_guests)
        helps = ((guest, problem.first_help(guest)) for guest in new)
        return [guest for guest, month in helps if month is None or month > start]

    def give_up(self, problem: ScheduleProblem, failure: Failure) -> ScheduleProblem:
        """Those guests, and later ones like them, wait for a host or are left out if none comes."""
        arrivals = [list(month) for month in problem.terms.arrivals]
        month_of = {guest.name: month for month, own in enumerate(arrivals) for guest in own}
        homeless = sorted(self.beyond_help(problem, failure), key=lambda g: month_of[g.name])
        names, start = {guest.name for guest in homeless}, problem.periods[failure.period].start
        for kind, guest in {problem.kind_of(guest): guest for guest in homeless[::-1]}.items():
            first, helped = max(start, month_of[guest.name]), problem.first_help(guest)
            until = len(arrivals) if helped is None else min(helped, len(arrivals))
            taken = {
                other.name: other
                for month in range(until)
                for other in arrivals[month]
                if (other.name in names or month > first) and problem.kind_of(other) == kind
            }
            arrivals = [[other for other in own if other.name not in taken] for own in arrivals]
            cause: Cause = "failure" if failure.after_a_loss else "boot"
            lack = self._lack(problem, first, cause, guest, ())
            known = self._given_up.get(key := (lack.flavor, helped), lack)
            zone = known.zone if known.zone == lack.zone else None
            lack = replace(known, month=min(known.month, first), zone=zone)
            if until < len(arrivals):
                arrivals[until][:0] = taken.values()
                self._given_up[key] = replace(lack, delayed=lack.delayed + len(taken))
            else:
                self._given_up[key] = replace(lack, left_out=lack.left_out + len(taken))
        return problem.with_arrivals(arrivals)

    def of(
        self, problem: ScheduleProblem, needs: Needs, search: ScheduleSearch, budget: Budget
    ) -> tuple[Shortfall, ...]:
        """What the search's best schedule lacks, or what kept it from finding one."""
        monthly, check = problem.by_month(), type(search.check)(problem.by_month())
        if not search.best:
            failure = ample_failure(monthly, needs, check, budget)
            found = [*self._failed(monthly, failure if failure and failure.proven else None)]
            return *found, *(replace(s, left_out=0, delayed=0) for s in self._given_up.values())
        found = [*self._given_up.values(), *self._stopped_guests(problem, search.best)]
        for month, margin in needs.missed(search.best):
            found.append(Shortfall(self._pool.name, month, margin.cause, zone=margin.zone))
        if problem.terms.survive_failure:
            # A loss may not be survived in the months before any new host can have arrived.
            periods = enumerate(zip(problem.periods, search.best, strict=True))
            early = (f for n, (months, f) in periods if not problem.must_survive(n) for _ in months)
            failure = check.failure(tuple(early), budget)
            found += self._failed(monthly, failure)
            if failure and not failure.homeless:
                why = "there was no time to check it"
                found.append(Shortfall(self._pool.name, failure.period, "failure", reason=why))
        return tuple(found)

    def _gone_by(self, month: int) -> set[str]:
        return {h for r in self._pool.terms.retirements if r.month <= month for h in r.hosts}

    def _stopped_guests(self, problem: ScheduleProblem, schedule: Schedule) -> Iterator[Shortfall]:
        """Those of retired hosts need no room, but must be able to reach some other host."""
        for retirement in problem.terms.retirements:
            if guests := [g for g in self._cloud.stopped_guests if g.host in retirement.hosts]:
                period = next(n for n, own in enumerate(problem.periods) if retirement.month in own)
                bought = zip(problem.offers, schedule[period], strict=False)
                cloud = self._cloud.add_hosts(h for offer, n in bought for h in offer.copies(n))
                mobility = Mobility(cloud, problem.policy.nova_config)
                gone = self._gone_by(retirement.month)
                if tied := [
                    guest for guest in guests if gone.issuperset(mobility.homes_for(guest))
                ]:
                    why = "; ".join(entry.reason for entry in tied[0].restrictions) or None
                    names = tuple(guest.name for guest in tied)
                    yield Shortfall(
                        self._pool.name, retirement.month, "move", None, names, None, why
                    )

    def _failed(self, monthly: ScheduleProblem, failure: Failure | None) -> Iterator[Shortfall]:
        if failure and failure.homeless:
            running = [guest for guest in failure.homeless if guest.name in monthly.server_named]
            cause: Cause = "failure" if failure.after_a_loss else "move" if running else "boot"
            guest, names = (running or failure.homeless)[0], tuple(g.name for g in running)
            yield self._lack(monthly, failure.period, cause, guest, names)

    def _lack(
        self,
        problem: ScheduleProblem,
        month: int,
        cause: Cause,
        guest: Request,
        servers: tuple[str, ...],
    ) -> Shortfall:
        flavor, why = guest.demand.flavor.name, self._reason(problem, guest, month)
        return Shortfall(self._pool.name, month, cause, flavor, servers, guest.zone, why)

    def _reason(self, problem: ScheduleProblem, guest: Request, month: int) -> str | None:
        """Why no host on sale takes the guest in this month."""
        if (helped := problem.first_help(guest)) is not None and helped > month:
            return f"no new host for it can be in service before month {helped}"
        offers = zip(problem.offers, problem.fitting(guest), strict=False)
        if suited := [offer for offer, fit in offers if fit]:
            in_time = [offer for offer in suited if offer.lead_months <= month]
            names = some_of(dict.fromkeys(offer.name for offer in in_time or suited))
            if all(offer.limit is not None for offer in in_time):
                return f"the limit of {names} is reached"
            shared = sorted({p.name for offer in in_time for p in offer.pattern.shared_providers})
            return f"new hosts add no room to {some_of(shared)}" if shared else None
        if not (samples := [o.copies(1)[0] for o in (*problem.offers, *self._pool.unsuited)]):
            return "every type has a limit of 0"
        hosts = [host.name for host in samples]
        on_sale = self._cloud.add_hosts(samples).only_hosts(hosts).under(problem.policy.rules)
        alone = replace(guest, group=None, only_hosts=None)
        free = FreeCapacity(on_sale.with_requests([alone]))
        if not free.most(alone).any():
            causes = RejectionCauses(free.problem, Budget(_SECONDS_FOR_A_REASON, 1, 0))
            why = _COUNT_OF_HOSTS.sub("", next(iter(causes.rejections([alone]))).reason)
            return f"no type on sale suits it: {why}"
        if server := problem.server_named.get(guest.name):
            offered = [host.name for host in problem.samples]
            if why := problem.mobility.why_confined(server, "move", offered):
                return f"it cannot move to a new host: {why}"
        reach = problem.reach(guest)
        return f"it may run only on {some_of(sorted(reach))}" if reach else None


def ample_failure(
    problem: ScheduleProblem, needs: Needs, check: ScheduleCheck, budget: Budget
) -> Failure | None:
    """What fails first if far more is bought than the needs ask for."""
    ample, left = [], {offer.name: offer.limit for offer in problem.offers}
    for place, offer in enumerate(problem.offers):
        enough = (ceil(n.amount / n.room[place]) for n in needs.essential if n.room[place])
        count = 2 + 2 * max(0, *enough, 0)
        if (limit := left[offer.name]) is not None:
            # The zones that are still to come share what is left of the limit.
            zones = sum(other.name == offer.name for other in problem.offers[place:])
            count = min(count, ceil(limit / zones))
            left[offer.name] = limit - count
        ample.append(count)
    ample += [1] * len(problem.retiring)
    schedule = tuple(
        tuple(min(most, n) for (_, most), n in zip(problem.bounds(period), ample, strict=True))
        for period in range(len(problem.periods))
    )
    return check.failure(schedule, budget)
