"""The parts of a report. Each is another command's analysis, and says if it ran out of time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import ceil, log, log1p

from instances import Caveat, Cloud, Figure, Move, Plan, bearing, doubt_of, merged, some_of
from instances.nova.releases import Release
from planner.boot_options import BootOptions, local_disk_caveats
from planner.commands.audit.analysis import audit_cloud
from planner.commands.audit.report import Finding
from planner.commands.buy.growth import grown, run_out
from planner.commands.buy.report import RunOut
from planner.commands.capacity.measure import measure_headroom
from planner.commands.capacity.report import Headroom
from planner.commands.failures.cases import HostLoss
from planner.commands.failures.measure import measure_failures
from planner.commands.failures.report import Case
from planner.commands.moves.missing_facts import judged
from planner.commands.report.report import Remedy, Resource, Step
from planner.report.words import counted
from solvers import Budget, HostPool, MoveLimits, MoveOutcome, Policy, has_time, make_room, reclaim

_PASSES_TO_START_MOVES = 4  # Compiling every server for a search costs so many passes.


@dataclass
class Parts:
    """Runs the analyses on one cloud, and gathers their caveats and what they left unfinished."""

    cloud: Cloud
    policy: Policy
    caveats: list[Caveat] = field(default_factory=list)
    unfinished: dict[str, str] = field(default_factory=dict)
    _on_volumes: list[str] = field(default_factory=list)

    def audit(self, configured: bool, release: Release, budget: Budget) -> list[Finding]:
        """The errors. The policy is audited too if it is the cloud's `configured` one."""
        if not budget.remaining:
            self.unfinished["audit"] = "The audit was not run."
            return []
        report = audit_cloud(self.cloud, self.policy if configured else None, release, budget)
        self.caveats += [Caveat(f"the audit did not check {what}") for what in report.not_checked]
        if report.cut_short:
            self.unfinished["audit"] = "The audit did not finish, and may have missed errors."
        return [finding for finding in report.findings if finding.severity == "error"]

    def headroom(self, flavors: Sequence[str], budget: Budget) -> dict[str, Headroom]:
        """A flavor is booted from a volume if most of its running servers are."""
        usual = local_disk_caveats(self.cloud, map(self.cloud.guest, flavors))
        self._on_volumes = [flavor for caveat in usual for flavor in caveat.flavors]
        if names := some_of(self._on_volumes):
            said = f"new guests of {names} boot from a volume, as most of their servers do"
            self.caveats.append(Caveat(said))
        # The smallest take longest, and the last flavors get the time that the first did not need.
        flavors = sorted(flavors, key=lambda flavor: -self.cloud.guest(flavor).demand.flavor.ram)
        found: list[Headroom] = []
        for volume in (False, True):
            mixes = [{flavor: 1} for flavor in flavors if (flavor in self._on_volumes) == volume]
            if mixes and budget.remaining:
                turn, boot = (
                    budget.part(len(mixes) / (len(flavors) - len(found))),
                    BootOptions(volume),
                )
                found += measure_headroom(self.cloud, mixes, self.policy, turn, boot=boot)
        self.caveats += [caveat for answer in found for caveat in answer.caveats]
        counted_fully = {answer.flavor for answer in found if answer.policy_complete}
        if late := [flavor for flavor in flavors if flavor not in counted_fully]:
            self.unfinished["capacity"] = f"The room for {some_of(late)} was not fully counted."
        return {answer.flavor: answer for answer in found}

    def losses(self, budget: Budget) -> dict[str, Case]:
        """The loss of each host that there was time for."""
        cases = self._lose_each(self.cloud, self.cloud.host_index, budget)
        if untried := len(self.cloud.hosts) - len(cases):
            self.unfinished["failures"] = f"The loss of {counted(untried, 'host')} was not tried."
        return cases

    def losses_after(self, plan: Plan, hosts: Collection[str], budget: Budget) -> dict[str, Case]:
        """The same for these hosts, once the plan is carried out."""
        after = self.cloud.move(plan.moves).switch_off_hosts(set(plan.emptied))
        cases = self._lose_each(after, hosts, budget, remarks=False)
        if len(cases) < len(hosts):
            self.unfinished["spare"] = "N+1 with the hosts switched off was not fully checked."
        return cases

    def _lose_each(
        self, cloud: Cloud, hosts: Collection[str], budget: Budget, remarks: bool = True
    ) -> dict[str, Case]:
        if not budget.remaining or not hosts:
            return {}
        fullest = sorted(
            hosts, key=lambda h: -sum(s.demand.flavor.ram for s in cloud.servers_on(h))
        )
        losses = [HostLoss(host, (host,)) for host in fullest]
        report = measure_failures(cloud, losses, self.policy, budget, "losing any 1 host")
        self.caveats += [caveat for caveat in report.caveats if remarks or caveat.is_missing_fact]
        return {case.hosts[0]: case for case in report.cases}

    def remedies(self, flavors: Sequence[str], budget: Budget) -> dict[str, Remedy]:
        """Each is judged as `planner moves --fit` is, so none is proven on a missing fact."""
        found, decided = dict.fromkeys(flavors, Remedy("unknown")), set[str]()
        for done, flavor in enumerate(flavors):
            budget.count("flavors that cannot boot", done, len(flavors), flavor)
            if self._may_start_moves(budget):
                turn = budget.part(min(1, 2 / (len(flavors) - done)))
                new = self.cloud.guest(flavor, boot_from_volume=flavor in self._on_volumes)
                outcome = make_room(self.cloud, self.policy.rules, MoveLimits(), turn, [new])
                answer = judged(self.cloud, self.policy, f"room for {flavor}", outcome, flavor)
                self.caveats += outcome.caveats
                self.caveats += [caveat for caveat in answer.caveats if caveat.is_missing_fact]
                bound = answer.objectives["moves"].bound
                found[flavor] = Remedy(answer.status, steps(answer.moves), bound)
                if outcome.status != "unknown":
                    decided.add(flavor)
        if late := [flavor for flavor in flavors if flavor not in decided]:
            self.unfinished["moves"] = f"No moves for {some_of(late)} were found or ruled out."
        return found

    def run_out(
        self,
        pool: HostPool,
        resources: Sequence[Resource],
        growth: float,
        months: int,
        budget: Budget,
    ) -> RunOut | None:
        """When the pool is full, if its servers grow in their present mix."""
        own, found = self.cloud.only_hosts(pool.hosts), None
        if not own.servers:
            return None
        # Growth is first tried only up to the month in which the scarcest resource must be gone.
        shares = [r.capacity / (r.capacity - r.free) for r in resources if r.free < r.capacity]
        horizon = ceil(min(months, log(min(shares, default=1)) / log1p(growth / 100))) + 1
        while budget.remaining and not (found and (found.best or found.months == months)):
            by_month = grown(own, growth, min(horizon, months))
            found, horizon = run_out(self.cloud, by_month, self.policy, budget), 2 * horizon
        if not (found and found.scheduler_complete and (found.scheduler or found.months == months)):
            self.unfinished["growth"] = "The month in which some pool runs out was not reached."
        return found

    def reclaim(self, budget: Budget) -> tuple[MoveOutcome, float | None] | None:
        """The plan, and a bound on the cost that remains unless a missing fact voids it."""
        if not self._may_start_moves(budget):
            self.unfinished["reclaim"] = "No search was made for hosts to switch off."
            return None
        outcome = reclaim(self.cloud, self.policy.rules, MoveLimits(), budget, self.policy)
        cost = outcome.objectives["host_cost"]
        if cost.value != cost.bound and (
            budget.stopped or not (outcome.plan.emptied or budget.remaining)
        ):
            self.unfinished["reclaim"] = "The search for hosts to switch off did not finish."
        moving = self.cloud.with_requests(server.as_request() for server in self.cloud.servers)
        self.caveats += (told := bearing(moving, merged(self.cloud.caveats, outcome.caveats)))
        sound = Figure.BOUND not in doubt_of(told)
        return outcome, cost.bound if sound else None

    def _may_start_moves(self, budget: Budget) -> bool:
        return bool(budget.remaining) and has_time(budget, self.cloud, _PASSES_TO_START_MOVES)


def steps(moves: Sequence[Move]) -> tuple[Step, ...]:
    return tuple(Step(move.server, move.source, move.target, move.downtime) for move in moves)
