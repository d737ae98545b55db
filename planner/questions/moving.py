"""The limits that a user sets on moves, and what missing facts leave of an answer about them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from instances.errors import unknown
from instances.formats.caveats import Caveat, doubt_of, merged
from instances.formats.doubt import Doubt, Figure
from instances.formats.plan import MoveOutcome, Plan
from instances.formats.result import Objective
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.model.relevance import Relevance
from solvers import HostPool, MoveLimits, Policy


def keeping(
    limits: MoveLimits, cloud: Cloud, pools: Sequence[HostPool], names: Iterable[str]
) -> MoveLimits:
    """The limits with these servers, projects, hosts, aggregates and pools kept out of the plan."""
    servers: dict[str, list[str]] = {}
    for server in cloud.servers if (names := list(names)) else ():
        for key in {server.name, server.id, server.project, server.spec and server.spec.name}:
            servers.setdefault(key or server.name, []).append(server.name)
    hosts: dict[str, Sequence[str]] = {pool.name: pool.hosts for pool in pools}
    places = {*cloud.host_index, *cloud.host_sets, *cloud.aggregate_members}
    hosts |= {name: cloud.hosts_within([name]) for name in names if name in places}
    for name in names:
        if name not in servers and name not in hosts:
            raise unknown("server, project, host or pool", name, (*servers, *hosts, *places))
    kept, closed = (
        {each for name in names for each in of.get(name, ())} for of in (servers, hosts)
    )
    return replace(limits, keep=frozenset(kept), keep_hosts=frozenset(closed))


def judged(
    cloud: Cloud, policy: Policy, outcome: MoveOutcome, flavor: str | None = None
) -> MoveOutcome:
    """The status is `unknown` where a missing fact may forbid the plan or beat the bound.

    `flavor` is that of the new guests, if there are any.
    """
    plan, of_policy = outcome.plan, policy.start(cloud.emptied()).caveats()
    caveats = merged(cloud.caveats, outcome.caveats, of_policy, _in_flight(cloud, plan))
    new = [cloud.usual_guest(flavor)] if flavor else []
    guests = [*(server.as_request() for server in cloud.servers if caveats), *new]
    placed = [move.placement for move in plan.moves]
    placed += [replace(at, request=guest.name) for at in plan.placements[:1] for guest in new]
    relevant = zip(caveats, Relevance(cloud).on(caveats, guests, placed), strict=True)
    # A fact that is not about certain guests, such as a missing server, bears even on no moves.
    outcome = replace(outcome, caveats=tuple(b if c.needs or c.flavors else c for c, b in relevant))
    if Figure.BOUND in (doubt := doubt_about(outcome)):
        objectives = {name: Objective(entry.value) for name, entry in outcome.objectives.items()}
        largest = outcome.largest_safe_wave and Objective(outcome.largest_safe_wave.value)
        outcome = replace(outcome, objectives=objectives, largest_safe_wave=largest)
    return replace(outcome, status="unknown") if doubt else outcome


def doubt_about(outcome: MoveOutcome) -> Doubt:
    """A restriction may forbid a plan, and missing capacity may beat a bound."""
    return doubt_of(outcome.caveats, [Figure.BOUND, *[Figure.BEST] * outcome.has_plan])


def _in_flight(cloud: Cloud, plan: Plan) -> Iterator[Caveat]:
    """A server that is being migrated may end on either host, so neither is known to be empty."""
    drained = {*plan.emptied, *(host for wave in plan.waves for host in wave.hosts)}
    ends = ((m.server, (m.source, m.destination)) for m in cloud.migrations or ())
    if servers := [server for server, hosts in ends if not drained.isdisjoint(hosts)]:
        text = f"a migration in flight may end on a drained host: {some_of(servers)}"
        yield Caveat(text, (Figure.BEST,), "where migrations in flight end")
