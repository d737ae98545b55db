"""The fewest moves after which no host is over its ceiling, and why some hosts stay over it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from instances.formats.caveats import Caveat, Figure
from instances.formats.plan import HotHost, MoveOutcome
from instances.formats.result import Objective
from instances.model.cloud import Cloud
from instances.model.guests import Server
from instances.model.measurements import Resource, allocated, physical
from instances.model.names import some_of
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.model.fits import Ints
from solvers.moves.assignment import Assignment
from solvers.moves.excess import Covering, Excess
from solvers.moves.limits import MoveLimits
from solvers.moves.outcome import as_plan, move_caveats, move_objectives, qualified, verified
from solvers.moves.problem import MoveProblem
from solvers.moves.relief_search import ReliefSearch
from solvers.overheads import keeping_back

_PASSES_TO_VERIFY = 4
_SHARE_WITH_DOWNTIME = 0.7  # The rest of the time is for a plan as good that has no downtime.


def relieve_hosts(cloud: Cloud, policy: Policy, limits: MoveLimits, budget: Budget) -> MoveOutcome:
    """If some hosts stay hot, the plan relieves the others, and is `impossible` or `unknown`."""
    problem = MoveProblem(cloud, policy, limits)
    if not problem.load:
        return MoveOutcome(
            "unknown", move_objectives(problem, None, None), reason="no load is known"
        )
    budget, excess = (
        keeping_back(budget, cloud, _PASSES_TO_VERIFY, 0.5),
        Excess(Assignment(problem)),
    )
    targets = problem.mobility.targets
    may_stop = any(targets(s, "live") is not targets(s, limits.purpose) for s in problem.servers)
    search = chosen = ReliefSearch(excess, budget.seed)
    search.run(searching := budget.part(_SHARE_WITH_DOWNTIME if may_stop else 1))
    if budget.remaining and any(move.downtime for move in as_plan(problem, search.best, ()).moves):
        gentle = MoveProblem(cloud, policy, replace(limits, live_only=True))
        live = ReliefSearch(Excess(Assignment(gentle)), budget.seed)
        live.run(budget, enough=search.cost)
        chosen = live if live.cost <= search.cost else search
    cut_short = chosen.cost > search.bound and not searching.remaining
    return qualified(problem, replace(_outcome(search, chosen), cut_short=cut_short))


def _outcome(search: ReliefSearch, chosen: ReliefSearch) -> MoveOutcome:
    """The plan is that of `chosen`. What is proven comes from `search`, which allows all moves."""
    problem, left = chosen.end.problem, chosen.cost[0]
    hot = tuple(_hot_hosts(search, chosen))
    relieved = tuple(entry.host for entry in hot if entry.verdict == "relieved")
    plan = verified(problem, replace(as_plan(problem, chosen.best, ()), relieved=relieved))
    objectives = {"hot_hosts": Objective(left, search.bound[0])}
    objectives |= move_objectives(problem, chosen.best, search.least_weight(left))
    status: Literal["optimal", "feasible", "impossible", "unknown"]
    if left:
        status = "impossible" if search.bound[0] else "unknown"
    else:
        status = "optimal" if chosen.cost <= search.bound else "feasible"
    caveats = list(move_caveats(problem))
    if not left and (unsure := [entry.host for entry in hot if entry.verdict == "unknown"]):
        text = f"unmeasured servers may keep {some_of(unsure)} over the ceiling"
        caveats.append(Caveat(text, (Figure.BEST,), "the load of unmeasured servers"))
        status = "unknown"
    reason = some_of((f"{e.host} stays hot ({e.reason})" for e in hot if e.verdict == "hot"), 2)
    return MoveOutcome(status, objectives, plan, reason, tuple(caveats), hot_hosts=hot)


def _hot_hosts(search: ReliefSearch, chosen: ReliefSearch) -> Iterator[HotHost]:
    """Each host that is over a ceiling today, if unmeasured servers count at their full size."""
    excess, end = chosen.excess, chosen.end
    assert end.load
    for host in np.flatnonzero(excess.load.least < 0).tolist():
        before, after = (_peaks(excess, excess.of(s, host), host) for s in (excess.today, end))
        ceilings = end.problem.limits.ceilings
        verdict: Literal["relieved", "hot", "unknown"] = "relieved"
        reason, peaks = "", before
        if excess.hot_among(end, [host]):
            verdict, reason, peaks = "hot", _why_hot(search, host), after
        elif end.load.least[host] < 0:
            verdict, reason = "unknown", _why_unknown(excess, end, host)
        worst = max(peaks, key=lambda name: peaks[name] / getattr(ceilings, name))
        name = end.problem.cloud.hosts[host].name
        yield HotHost(name, verdict, worst, before[worst], after[worst], reason)


def _peaks(excess: Excess, over: Ints, host: int) -> dict[Resource, float]:
    """The highest load of each resource, as a share of what the host has."""
    load, machine = excess.load, excess.today.problem.cloud.hosts[host]
    highest = over.reshape(len(load.resources), -1).max(axis=1) + load.ceilings[host]
    peaks = zip(load.resources, highest.tolist(), strict=True)
    return {name: round(peak / max(1, physical(machine, name)), 4) for name, peak in peaks}


def _why_unknown(excess: Excess, end: Assignment, host: int) -> str:
    problem, measured = end.problem, end.problem.cloud.measured
    assert end.load and measured
    name, free = problem.cloud.hosts[host].name, end.load.free[host]
    rows = zip(end.load.resources, free.reshape(len(end.load.resources), -1), strict=True)
    over = [resource for resource, left in rows if left.min() < 0]
    servers = [s for s in problem.cloud.servers_on(name) if s in problem.staying]
    names = (
        server.name
        for server in (*servers, *(problem.servers[guest] for guest in end.on(host)))
        if any(allocated(server, r) and not measured.is_measured(server, r) for r in over)
    )
    peak = max(_peaks(excess, -free, host)[resource] for resource in over)
    return f"with {some_of(names)} unmeasured and so at full size, its peak would be {peak:.0%}"


def _why_hot(search: ReliefSearch, host: int) -> str:
    if host in search.stuck:
        return _why_stuck(search.excess, search.stuck[host])
    most = search.end.problem.limits.max_moves
    within = "" if most is None else f" within --max-moves {most}"
    if search.beyond_capacity:
        return "at times the usable hosts together cannot carry the load under the ceiling"
    return f"no moves{within} were found that relieve it{' as well' * bool(search.best)}"


def _why_stuck(excess: Excess, covering: Covering) -> str:
    """Names the fewest servers that keep the host hot, and what holds the largest of them."""
    problem, host, load = excess.today.problem, covering.host, excess.load
    measured, machine = problem.cloud.measured, problem.cloud.hosts[host]
    assert measured
    leaving = [guest for unit in covering.units for guest in unit]
    row = int((excess.of(excess.today, host) - sum(map(excess.use, leaving))).argmax())
    number, interval = divmod(row, load.intervals)
    resource, gone = load.resources[number], {problem.servers[guest] for guest in leaving}
    uses = {
        server: int(measured.use(server, resource)[interval])
        for server in problem.cloud.servers_on(machine.name)
        if server not in gone and measured.is_measured(server, resource)
    }
    named: list[Server] = []
    for server in sorted(uses, key=uses.__getitem__, reverse=True):
        if sum(uses[other] for other in named) <= load.ceilings[host, number]:
            named.append(server)
    share = sum(uses[server] for server in named) / max(1, physical(machine, resource))
    what = f"{share:.0%} of its {'CPUs' if resource == 'cpu' else resource}"
    why = problem.staying.get(named[0]) or "no host within its reach could carry it"
    if len(named) == 1:
        return f"{named[0].name} alone uses {what}, and cannot leave: {why}"
    names = some_of(server.name for server in named)
    return f"{names} use {what}, and cannot leave; for {named[0].name}, {why}"
