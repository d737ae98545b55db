"""The parts of a report. Each asks one question, and says if it ran out of time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

from instances.formats.caveats import Caveat
from instances.formats.plan import Ceilings, Plan
from instances.model.cloud import Cloud
from instances.model.ha import is_cluster
from instances.model.names import some_of
from instances.nova.releases import Release
from planner.questions.audit.checks import audit_cloud
from planner.questions.audit.findings import Finding
from planner.questions.growth import Growth, PoolGrowth, RunOut, pool_growth, pool_run_out
from planner.questions.headroom import Headroom, measure_headroom
from planner.questions.host_loss import Case, measure_failures
from planner.questions.load import Trial, try_on_earlier_days, unmeasured_caveats
from planner.questions.loss_cases import HostLoss
from planner.questions.ratios import PoolRatios, safe_ratios
from planner.questions.reclaim import Reclaim, Terms, ask_reclaim, reclaim_briefly
from planner.questions.rightsizing import Rightsizing, rightsize
from planner.report.words import counted
from solvers import Budget, HostPool, Policy, Standing


@dataclass
class Parts:
    """Asks about one cloud, and gathers the caveats and what was left unfinished."""

    cloud: Cloud
    today: Standing
    adapts_ceiling: bool = True
    """Whether a trial that overloads hosts lowers the ceiling on measured load."""
    caveats: list[Caveat] = field(default_factory=list)
    unfinished: dict[str, str] = field(default_factory=dict)

    @property
    def policy(self) -> Policy:
        return self.today.policy

    def audit(self, configured: bool, release: Release, budget: Budget) -> list[Finding]:
        """The errors. The policy is audited too if it is the cloud's `configured` one."""
        if not budget.remaining:
            self.unfinished["audit"] = "The audit was not run."
            return []
        cloud = self.cloud.with_requests(())
        report = audit_cloud(cloud, self.policy if configured else None, release, budget)
        unchecked = () if is_cluster(cloud) else report.not_checked  # They are all about Nova.
        self.caveats += [Caveat(f"the audit did not check {what}") for what in unchecked]
        self.caveats += [
            Caveat(f.message) for f in report.findings if f.code == "servers-on-dead-host"
        ]
        if report.cut_short:
            self.unfinished["audit"] = "The audit did not finish, and may have missed errors."
        return [finding for finding in report.findings if finding.severity == "error"]

    def headroom(self, pools: Sequence[HostPool], budget: Budget) -> dict[str, Headroom]:
        listed = [flavor for pool in pools for flavor in pool.flavors]
        flavors, parts = list(dict.fromkeys(listed)), {}
        if len(flavors) < len(listed):  # Some flavor boots in several pools.
            parts = {p.name: [self.cloud.host_index[host] for host in p.hosts] for p in pools}
        # The smallest take longest, and the last flavors get the time that the first did not need.
        flavors = sorted(flavors, key=lambda flavor: -self.cloud.guest(flavor).demand.flavor.ram)
        mixes = [{flavor: 1} for flavor in flavors if budget.remaining]
        found = measure_headroom(self.cloud, mixes, self.policy, budget, parts) if mixes else []
        self.caveats += [caveat for answer in found for caveat in answer.caveats]
        counted_fully = {answer.flavor for answer in found if answer.policy_complete}
        if late := [flavor for flavor in flavors if flavor not in counted_fully]:
            self.unfinished["capacity"] = f"The room for {some_of(late)} was not fully counted."
        return {answer.flavor: answer for answer in found}

    def losses(self, budget: Budget) -> dict[str, Case]:
        """The loss of each host that there was time for."""
        cases = self._lose_each(self.today, self.cloud.host_index, budget)
        if untried := len(self.cloud.hosts) - len(cases):
            self.unfinished["failures"] = f"The loss of {counted(untried, 'host')} was not tried."
        return cases

    def losses_after(self, plan: Plan, hosts: Collection[str], budget: Budget) -> dict[str, Case]:
        """The same for these hosts, once the plan is carried out."""
        after = self.today.after(plan)
        cases = self._lose_each(after, hosts, budget, remarks=False)
        if len(cases) < len(hosts):
            self.unfinished["spare"] = "N+1 with the hosts switched off was not fully checked."
        return cases

    def _lose_each(
        self, standing: Standing, hosts: Collection[str], budget: Budget, remarks: bool = True
    ) -> dict[str, Case]:
        if not budget.remaining or not hosts:
            return {}
        cloud = standing.cloud
        fullest = sorted(
            hosts, key=lambda h: -sum(s.demand.flavor.ram for s in cloud.servers_on(h))
        )
        losses = [HostLoss(host, (host,)) for host in fullest]
        _, cases, caveats = measure_failures(cloud, losses, self.policy, budget, known=standing)
        self.caveats += [caveat for caveat in caveats if remarks or caveat.is_missing_fact]
        return {case.hosts[0]: case for case in cases}

    def run_out(
        self, pool: HostPool, growth: Growth, budget: Budget
    ) -> tuple[RunOut | None, PoolGrowth | None]:
        """When the pool is full at the earliest, and its forecast if the history gives one."""
        if pool.name in growth.forecasts:
            own = pool_growth(self.cloud, pool, self.policy, growth, budget, at_best=True)
            ends = [own.earliest, own.latest]
        else:
            own = None
            ends = [pool_run_out(self.cloud, pool, self.policy, growth, budget, at_best=True)]
        reached = all(
            end and end.scheduler_complete and (end.scheduler or end.months == growth.horizon)
            for end in ends
        )
        grows = growth.covers(pool.name) and any(self.cloud.server_indices[h] for h in pool.hosts)
        if grows and not reached:
            self.unfinished["growth"] = "The month in which some pool runs out was not reached."
        return ends[0], own

    def ratios(
        self, pools: Sequence[HostPool], ceilings: Ceilings, budget: Budget
    ) -> tuple[PoolRatios, ...] | None:
        if not self.cloud.measured:
            return None
        budget.announce("finding the safe allocation ratios")
        found, finished = safe_ratios(self.cloud, pools, ceilings, budget)
        if not finished:
            self.unfinished["ratios"] = "The safe allocation ratios of some pools were not found."
        return tuple(found)

    def rightsizing(self, pools: Sequence[HostPool], budget: Budget) -> Rightsizing | None:
        if not self.cloud.measured:
            return None
        if not (found := rightsize(self.cloud, pools, budget)):
            self.unfinished["rightsizing"] = "Idle and oversized servers were not looked for."
        return found

    def trial(self, terms: Terms, budget: Budget) -> Trial:
        """Where load is measured, a plan that sees only the earlier days."""
        self.caveats += unmeasured_caveats(self.cloud)
        search, adapt = partial(reclaim_briefly, terms), self.adapts_ceiling
        return try_on_earlier_days(self.cloud, self.today, terms.limits, search, budget, adapt)

    def reclaim(self, terms: Terms, budget: Budget) -> Reclaim:
        found = ask_reclaim(self.cloud, self.today, terms, budget)
        self.caveats += found.outcome.caveats
        if found.outcome.cut_short:
            self.unfinished["reclaim"] = "The search for hosts to switch off did not finish."
        for remedy in filter(None, found.remedies.values()):
            self.caveats += [caveat for caveat in remedy.caveats if caveat.bears_on]
        if late := [flavor for (_, flavor), remedy in found.remedies.items() if not remedy]:
            self.unfinished["moves"] = f"No moves for {some_of(late)} were found or ruled out."
        return found
