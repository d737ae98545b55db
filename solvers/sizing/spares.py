"""Whether a cloud takes its requests, and can then lose any one host with survivors staying put."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from instances.cloud import Cloud, Request, Server
from instances.pages import SMALL_PAGE_KB
from instances.resolve import Catalogue
from instances.result import Placement
from solvers.exact.driver import verified
from solvers.exact.packing import Packing
from solvers.exact.questions import place_all
from solvers.exact.sat.count_model import CountModel
from solvers.exact.sat.engine import QUICK, Outcome
from solvers.exact.starts import problem_of
from solvers.exact.whole import model_size
from solvers.greedy.policy import Policy
from solvers.greedy.simulate import decisions
from solvers.search import Search
from solvers.sizing.purchases import Trial
from solvers.verify import check

_ENUMERABLE = 150  # the largest model whose packings are tried one by one
_FEW_HOSTS = 2  # of each kind
_MANY_HOSTS = 24

Placer = Callable[[Cloud, Search], Trial]


def replayed(policy: Policy) -> Placer:
    def place(cloud: Cloud, search: Search) -> Trial:
        outcomes = decisions(cloud, policy.start(cloud, search.seed))
        valid = check(cloud, [o for o in outcomes if isinstance(o, Placement)]).valid
        return _trial(cloud, len(valid) == len(cloud.requests), valid)

    return place


def packed(cloud: Cloud, search: Search) -> Trial:
    attempt = place_all(cloud, cloud.requests, search)
    return _trial(cloud, attempt.all_fit, attempt.placements)


def _trial(cloud: Cloud, passed: bool | None, placed: tuple[Placement, ...]) -> Trial:
    names = {placement.request for placement in placed}
    return Trial(passed, placed, tuple(r for r in cloud.requests if r.name not in names))


def survives(cloud: Cloud, placed: tuple[Placement, ...], place: Placer, search: Search) -> Trial:
    """With the requests where `placed` has them."""
    guests = _running(cloud) | {_settled(cloud, p): cloud.request_named[p.request] for p in placed}
    for loss in _losses(cloud, guests):
        if not search.remaining:
            return Trial(None)
        trial = place(loss, search)
        if not trial.passed:
            return trial
    return Trial(True, placed)


def can_survive(cloud: Cloud, starts: Sequence[tuple[Placement, ...]], search: Search) -> Trial:
    """Whether some packing of the requests survives. `starts` are tried first."""
    usable = [s for s in starts if len(check(cloud, s).valid) == len(cloud.requests)]
    first = Trial(True, usable[0]) if usable else packed(cloud, search)
    if not first.passed:
        return first
    for placed in usable or [first.placements]:
        if (trial := survives(cloud, placed, _rehoused, search)).passed:
            return trial
    if not cloud.requests:
        return trial
    failed = Trial(False, homeless=trial.homeless)
    if model_size(problem_of(cloud)) > _ENUMERABLE:
        hopeless = _hopeless(cloud, search.part(0.05))
        return replace(failed, passed=False if hopeless else None)
    if _hopeless(cloud, search):
        return failed
    for packing in _every_packing(cloud, search):
        trial = Trial(None) if packing is None else survives(cloud, packing, packed, search)
        if trial.passed is not False:
            return trial if trial.passed else replace(failed, passed=None)
    return failed


def _hopeless(cloud: Cloud, search: Search) -> bool:
    """Whether some loss leaves too little room even if the requests may all be placed anew."""
    for loss in _losses(cloud, _running(cloud), empty_too=True):
        if not search.remaining:
            break
        if packed(_asking(loss, [*loss.requests, *cloud.requests]), search).passed is False:
            return True
    return False


def _every_packing(cloud: Cloud, search: Search) -> Iterator[tuple[Placement, ...] | None]:
    """Of all the requests. Ends with None if time runs out."""
    problem = problem_of(cloud)
    empty = Packing(problem)
    whole = CountModel(empty, range(len(cloud.hosts)), dict(enumerate(empty.left)))
    whole.model.add(whole.objectives[0] == 0)
    counts = [n for on in whole.guests.values() for guests in on.values() for _, n in guests.parts]
    while (outcome := Outcome(whole.model, search, **QUICK)).found:
        packing = Packing(problem)
        packing.put(whole.loads(outcome.solver))
        yield verified(packing)[0]
        whole.model.add_forbidden_assignments(counts, [list(map(outcome.solver.value, counts))])
    if not outcome.infeasible:
        yield None


def _rehoused(loss: Cloud, search: Search) -> Trial:
    """In a large cloud, the emptiest hosts of each kind are quicker to ask, and mostly enough."""
    if len(loss.hosts) > _MANY_HOSTS and not loss.shared_providers:
        groups = {r.group for r in loss.requests if r.group and r.group.policy == "affinity"}
        kept = {server.placement.host for server in loss.servers if server.group in groups}
        crowd = Counter(server.placement.host for server in loss.servers)
        taken: Counter[object] = Counter()
        for host in sorted(loss.hosts, key=lambda host: crowd[host.name]):
            taken[kind := (host.hardware, host.zone, host.in_service)] += 1
            if taken[kind] <= _FEW_HOSTS:
                kept.add(host.name)
        allocations = tuple(held for held in loss.allocations if held.host in kept)
        few = replace(
            loss,
            instance=loss.instance.model_copy(update={"allocations": allocations}),
            hosts=tuple(host for host in loss.hosts if host.name in kept),
            servers=tuple(server for server in loss.servers if server.placement.host in kept),
        )
        if (trial := packed(few, search.part(most=0.2))).passed:
            return trial
    return packed(loss, search.part(0.05))


def _losses(
    cloud: Cloud, guests: dict[Server, Request], empty_too: bool = False
) -> Iterator[Cloud]:
    """For each unlike host, fullest first: the cloud without it, and its guests as the requests."""
    on: defaultdict[str, list[Server]] = defaultdict(list)
    for server in guests:
        on[server.placement.host].append(server)
    encumbered, seen = {held.host for held in cloud.allocations}, set()
    for host in sorted(cloud.hosts, key=lambda host: -len(on[host.name])):
        own = on[host.name]
        aggregates = tuple(aggregate.name for aggregate in host.aggregates)
        kind = host.hardware, host.in_service, aggregates, host.shared_providers
        load = tuple(_seat(server, guests[server]) for server in own)
        key = kind, cloud.rules.host_key(host), load, host.name in encumbered and host.name
        if key in seen or not (own or empty_too):
            continue
        seen.add(key)
        hosts = tuple(replace(h, enabled=False) if h is host else h for h in cloud.hosts)
        others = tuple(server for server in guests if server.placement.host != host.name)
        yield _asking(replace(cloud, hosts=hosts, servers=others), [guests[s] for s in own])


def _seat(server: Server, request: Request) -> object:
    seat = server.placement
    held = str((seat.cells, seat.page_sizes_kb, seat.pci, seat.providers, server.resources))
    return request.demand, request.group, request.zone, request.project, held


def _asking(cloud: Cloud, requests: Sequence[Request]) -> Cloud:
    """A running server and a request may have the same name."""
    taken, renamed = set(), []
    for request in requests:
        name = request.name
        while name in taken:
            name += "'"
        taken.add(name)
        renamed.append(replace(request, name=name, value=1, arrive=0, depart=None))
    return replace(cloud, requests=tuple(renamed))


def _running(cloud: Cloud) -> dict[Server, Request]:
    return dict(zip(cloud.servers, as_requests(cloud), strict=True))


def as_requests(cloud: Cloud) -> list[Request]:
    """What each running server would ask for. It is tied to a zone only if it asked for one."""
    catalogue = Catalogue(cloud.instance, cloud.hosts)
    specs = (s.model_copy(update={"depart": None}) for s in cloud.instance.servers)
    zones = {r.name: r.zone for s in specs if s.availability_zone for r in catalogue.requests(s)}
    return [Request(s.name, s.demand, s.group, zones.get(s.name), s.project) for s in cloud.servers]


def _settled(cloud: Cloud, placement: Placement) -> Server:
    request = cloud.request_named[placement.request]
    demand, own = request.demand, Counter(request.demand.resources)
    for held in placement.providers.values():
        own.subtract(held)
    if demand.topology and not placement.page_sizes_kb:
        stated = demand.topology.page_size
        size = stated if isinstance(stated, int) else SMALL_PAGE_KB
        placement = replace(placement, page_sizes_kb=(size,) * len(placement.cells))
    return Server(request.name, demand, request.group, request.project, placement, +own)
