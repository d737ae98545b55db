"""The measured load of the hosts, had a policy placed the running servers."""

from dataclasses import dataclass, replace

from instances.formats.plan import Move
from instances.model.cloud import Cloud
from instances.model.overload import LoadReplay, Overload
from instances.resolve import as_it_runs
from planner.questions.load import TOLERATED, LoadState, load_state
from planner.questions.replay import simulate
from solvers import Budget, Policy, Standing


@dataclass(frozen=True)
class PolicyLoad:
    """The CPU load with the servers where one policy puts them."""

    earlier: Overload
    later: LoadState
    refused: int
    """The number of servers that find no host, and so add no load."""

    def overloads_earlier(self, present: "PolicyLoad") -> bool:
        return self.earlier.share > max(TOLERATED, present.earlier.share)

    def overloads(self, present: "PolicyLoad") -> bool:
        """Whether the earlier or the later days are worse than both tolerated and `present`."""
        later = self.later.running.share > max(TOLERATED, present.later.running.share)
        return later or self.overloads_earlier(present)


def load_under(
    cloud: Cloud, policy: Policy, budget: Budget, today: Cloud | None = None, losses: bool = True
) -> PolicyLoad | None:
    """None if the cloud is not measured, or if time runs out.

    The cloud is as it was loaded. `today` is its `as_it_runs`, for a caller that has it already.
    Without `losses`, no host is lost, which is quicker.
    """
    today = today or as_it_runs(cloud)
    if not (today.measured and budget.remaining):
        return None
    if not (placed := _placed_again(cloud, today, policy, budget)):
        return None
    earlier = LoadReplay(replace(placed, measurements=today.measured.earlier)).overload()
    later = load_state(Standing(placed, policy, budget.seed), budget if losses else Budget(0))
    return PolicyLoad(earlier, later, len(today.servers) - len(placed.servers))


def _placed_again(start: Cloud, today: Cloud, policy: Policy, budget: Budget) -> Cloud | None:
    """Today's cloud, with its servers where the policy puts them. None if time runs out.

    The servers that no request of the history booted come first, in the order of the file. Those
    on hosts that are out of service stay there. Pending requests have no load, and are left out.
    """
    booted = {s.spec.request: s for s in today.servers if s.spec and s.spec.request}
    history = (
        # A server may have been resized since, and its series is that of its size today.
        replace(r, demand=booted[r.name].needs or booted[r.name].demand) if r.name in booted else r
        for r in start.requests
        if r.name not in today.request_named
    )
    older = [s for s in start.servers if start.host_named[s.placement.host].in_service]
    asked = start.with_requests(history).evict(older)
    server_of = {request: s for request, s in booted.items() if request in asked.request_named}
    server_of |= {request.name: s for request, s in zip(asked.requests, older, strict=False)}
    outcome = simulate(asked, policy, budget.seed, budget)
    if outcome.undecided:
        return None
    moves = [
        Move(server.placement.host, replace(placement, request=server.name))
        for placement in outcome.valid_placements
        if (server := server_of.get(placement.request))
    ]
    refused = {server.name for server in server_of.values()} - {move.server for move in moves}
    housed = tuple(server for server in today.servers if server.name not in refused)
    return replace(today, servers=housed).move(moves)
