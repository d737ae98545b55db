"""Where shrinking starts: the hosts and guests around a rejection."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from instances.model.guests import Request
from planner.questions.regret.proof import PolicyComparison
from planner.questions.replay import arrivals

_MOST_STARTS = 6  # Each is shrunk in full, so more would take the time from the best.


Neighbourhoods = Iterator[tuple[set[str], list[str]]]
"""Ever larger sets of hosts to start from, each with its guests."""


def _neighbourhoods(
    likely: Sequence[str], others: Sequence[str], host_of: Mapping[str, str], *refused: str
) -> Neighbourhoods:
    """The `likely` hosts are taken first. `host_of` is where the policy had put each guest."""
    size = 1
    while size < 2 * max(len(likely), len(others)):
        for hosts in ({*likely[:size]}, {*likely[:size], *others[:size]}):
            yield hosts, [*(guest for guest, host in host_of.items() if host in hosts), *refused]
        size *= 2


def starts_of(whole: PolicyComparison, objective: str) -> list[Neighbourhoods]:
    """One for the first rejection of each kind of guest; for other losses, the hosts in use."""
    host_of = {placed.request: placed.host for placed in whole.outcome.valid_placements}
    if objective != "admitted":
        used = dict.fromkeys(host_of.values())
        unused = [host.name for host in whole.cloud.hosts if host.name not in used]
        return [_neighbourhoods(list(used), unused, host_of)]
    placeable = {whole.cloud.request_named[placed.request].demand for placed in whole.better or ()}
    refused: dict[object, Request] = {}
    for request in arrivals(whole.cloud):
        if request.name not in host_of and request.value and request.demand in placeable:
            refused.setdefault(request.demand, request)
    return [_around(whole, host_of, request) for request in islice(refused.values(), _MOST_STARTS)]


def _around(
    whole: PolicyComparison, host_of: Mapping[str, str], refused: Request
) -> Neighbourhoods:
    cloud, order = whole.cloud, arrivals(whole.cloud)
    present = {
        r.name: host_of[r.name]
        for r in order[: order.index(refused)]
        if r.name in host_of and (r.depart is None or r.depart > refused.arrive)
    }
    suited = {
        cloud.host_named[placed.host].hardware
        for placed in whole.better or ()
        if cloud.request_named[placed.request].demand is refused.demand
    }
    guest_counts = Counter(present.values())
    hosts = sorted(
        (h for h in cloud.hosts if h.in_service), key=lambda host: guest_counts[host.name]
    )
    likely = [host.name for host in hosts if host.hardware in suited]
    others = [host.name for host in hosts if host.hardware not in suited]
    return _neighbourhoods(likely, others, present, refused.name)
