"""Why a batch cannot all fit: requests and limits that conflict, none of which can be dropped."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from instances.model.cloud import Cloud
from instances.model.groups import Group
from instances.model.guests import Request
from instances.model.names import some_of
from instances.model.units import amount
from solvers.bisection import largest
from solvers.budget import Budget
from solvers.exact.rejections import RejectionCauses
from solvers.exact.search import LexicographicSearch
from solvers.exact.subproblems import EVERYTHING, requiring
from solvers.exact.warm_start import greedy_packing, problem_of
from solvers.model.problem import Problem
from solvers.model.rows import Limit, Row

_UNLIMITED = 2**40


@dataclass(frozen=True)
class Conflict:
    """Requests that cannot all be placed, and the limits that they run into."""

    requests: tuple[str, ...]
    limits: tuple[str, ...]
    """The requests conflict under these alone, on the hosts that they are allowed."""
    proven: bool
    """If not, time ran out before the batch was either placed or shown not to fit."""
    minimal: bool
    """Without any one request, or any one limit, the rest fit."""


def minimal_conflict(cloud: Cloud, requests: Sequence[Request], budget: Budget) -> Conflict | None:
    """None if the requests all fit."""
    deletion = _DeletionFilter(cloud)
    fit = deletion.all_fit(requests, budget.part(0.4))
    if fit is not False:
        return None if fit else Conflict(tuple(r.name for r in requests), (), False, False)
    core = deletion.fewest_requests(requests, budget.part(0.7))
    limits = tuple(deletion.needed_limits(core, budget))
    return Conflict(tuple(request.name for request in core), limits, True, deletion.all_decided)


class _DeletionFilter:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self.all_decided = True

    def all_fit(
        self, requests: Iterable[Request], budget: Budget, lifted: Sequence[str | Group] = ()
    ) -> bool | None:
        fit = None
        if budget.remaining:
            free = (replace(r, group=None) if r.group in lifted else r for r in requests)
            problem = _without(problem_of(requiring(self._cloud, free)), lifted)
            search = LexicographicSearch(greedy_packing(problem, budget), budget.seed)
            fit = search.reach(EVERYTHING, budget)
        self.all_decided &= fit is not None
        return fit

    def fewest_requests(self, requests: Sequence[Request], budget: Budget) -> list[Request]:
        """Drop whole items while the rest conflict, the smallest first, and then single copies."""
        problem = problem_of(requiring(self._cloud, requests))
        items = sorted(problem.items, key=lambda item: problem.sizes[item.shape])
        kept = [item.requests for item in items]
        start, run = 0, max(1, len(kept) // 2)
        while start < len(kept):
            rest = kept[:start] + kept[start + run :]
            if self.all_fit(chain(*rest), budget.part(0.2)) is False:
                kept, run = rest, run * 2
            else:
                start, run = start + (run == 1), max(1, run // 2)
        for index, like in enumerate(kept):
            others = list(chain(*kept[:index], *kept[index + 1 :]))
            kept[index] = like[self._spare(like, others, budget.part(0.5)) :]
        names = {request.name for request in chain(*kept)}
        return [request for request in requests if request.name in names]

    def _spare(self, like: list[Request], others: list[Request], budget: Budget) -> int:
        def still_conflict(dropped: int, trial: Budget) -> bool | None:
            fit = self.all_fit(like[dropped:] + others, trial)
            return None if fit is None else not fit

        spare, most = largest(0, len(like) - 1, still_conflict, budget)
        self.all_decided &= spare == most
        return spare

    def needed_limits(self, core: Sequence[Request], budget: Budget) -> Iterator[str]:
        problem = problem_of(requiring(self._cloud, core))
        if len(core) == 1:
            [alone] = RejectionCauses(problem, Budget(1)).rejections(problem.cloud.requests)
            yield alone.reason
            return
        registry = problem.compiler.registry
        groups = {request.group: None for request in core if request.group}
        rows = sorted(registry.rows | registry.shared_rows, key=_interest)
        limits: list[str | Group] = [*dict.fromkeys(map(str, rows)), *groups]
        lifted: list[str | Group] = []
        for limit in limits:
            if self.all_fit(core, budget.part(0.3), [*lifted, limit]) is False:
                lifted.append(limit)
            else:
                yield _described(problem, limit)


def _interest(row: Row) -> int:
    """Of several limits that would each do, name a device before a total, a total before a cell."""
    if row.limit in (Limit.INVENTORY, Limit.SHARED):
        return 1 if row.detail in ("VCPU", "PCPU", "MEMORY_MB", "DISK_GB") else 2
    return 2 if row.limit is Limit.DEVICES else 0


def _without(problem: Problem, lifted: Sequence[str | Group]) -> Problem:
    registry, free = problem.compiler.registry, problem.free.copy()
    free[:, [column for row, column in registry.rows.items() if str(row) in lifted]] = _UNLIMITED
    shared = zip(registry.shared_rows, problem.shared_free, strict=True)
    shared_free = [_UNLIMITED if str(row) in lifted else left for row, left in shared]
    return replace(problem, free=free, shared_free=shared_free)


def _described(problem: Problem, limit: str | Group) -> str:
    if isinstance(limit, Group):
        apart = f", at most {limit.max_per_host} a host" if limit.must_be_apart else ""
        return f"group {limit.name} ({limit.policy}{apart})"
    registry = problem.compiler.registry
    if shared := [
        problem.shared_free[n] for r, n in registry.shared_rows.items() if str(r) == limit
    ]:
        return f"{limit}: {sum(shared):,} free"
    rows: dict[int, Row] = {n: row for row, n in registry.rows.items() if str(row) == limit}
    free, hosts = 0, []
    for kind in problem.kinds:
        if columns := [row for row in kind.rows if row in rows]:
            free += int(problem.free[kind.hosts][:, columns].sum())
            hosts += kind.hosts.tolist()
    in_mib = any(
        row.limit in (Limit.PAGES, Limit.CELL_MEMORY, Limit.PINNED_MEMORY) for row in rows.values()
    )
    where = some_of(problem.cloud.hosts[host].name for host in sorted(hosts))
    return f"{limit}: {amount('MEMORY_MB' if in_mib else limit, free)} free in all, on {where}"
