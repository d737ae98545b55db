"""Asks one question about moving running servers."""

from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Real
from typing import Literal

from instances import Caveat, Cloud, InputError, merged, some_of, unknown
from instances.formats import limits as size_limits
from planner.commands.moves.missing_facts import judged
from planner.commands.moves.report import MovesReport
from planner.policies.lookup import PolicySpec, policy_for
from planner.report.words import counted
from planner.run import listed, run, start_budget, whole_number
from planner.sources import InstanceSource, load
from solvers import MoveLimits, existing_violations, make_room, plan_waves
from solvers import reclaim as reclaim_hosts

MOST_NEW_GUESTS = 10_000


def moves(
    instance: InstanceSource,
    *,
    fit: str | None = None,
    count: int | None = None,
    empty: str | Sequence[str] = (),
    reclaim: bool = False,
    spare: int | None = None,
    waves: int | None = None,
    minimize: Literal["moves", "memory"] = "moves",
    max_moves: int | None = None,
    max_fill: float = 1,
    keep: str | Sequence[str] = (),
    live_only: bool = False,
    policy: PolicySpec | None = None,
    release: str | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> MovesReport:
    """The fewest moves after which `count` guests of the flavor `fit` fit, or hosts are `empty`.

    `reclaim` switches off hosts at the least remaining cost. Its `spare` is 1 by default, or 0.
    `waves` drains every host for an upgrade, at most so many at a time.
    """
    budget = start_budget(time_limit, workers, seed)
    if (fit is not None) + bool(empty) + bool(reclaim) + (waves is not None) != 1:
        raise InputError("ask one question: --fit FLAVOR, --empty NAME, --reclaim or --waves N")
    if spare is not None and not reclaim:
        raise InputError("--spare says how many losses of a host --reclaim leaves room for")
    spare = whole_number("the spare", 1 if spare is None else spare, 0, 1)
    if count is not None and fit is None:
        raise InputError("--count says how many guests --fit makes room for")
    count = whole_number("the count", 1 if count is None else count, 1, MOST_NEW_GUESTS)
    cloud = load(instance)
    chosen = policy_for(cloud, policy, release)
    limits = _limits(cloud, minimize, max_moves, max_fill, listed(keep), live_only)
    if fit is not None:
        new = [cloud.guest(fit, name=f"{fit}-{n + 1}") for n in range(count)]
        search = partial(make_room, new=new)
        question = f"room for {counted(count, 'guest')} of {fit}"
    elif waves is not None:
        size = whole_number("the hosts in a wave", waves, 1, size_limits.HOSTS)
        search = partial(plan_waves, size=size)
        question = f"an upgrade of {counted(size, 'host')} at a time"
    elif reclaim:
        search = partial(reclaim_hosts, spare=chosen if spare else None)
        question = "switching off hosts, " + ("keeping N+1" if spare else "with no spare")
    else:
        search = partial(make_room, emptied=cloud.hosts_within(listed(empty)))
        question = f"emptying {some_of(listed(empty))}"
    outcome = run(budget, lambda: search(cloud, chosen.rules, limits, budget))
    remarks = merged(existing_violations(cloud), _remarks(cloud))
    return judged(cloud, chosen, question, outcome, fit, remarks)


def _limits(
    cloud: Cloud,
    minimize: Literal["moves", "memory"],
    max_moves: int | None,
    max_fill: float,
    keep: Sequence[str],
    live_only: bool,
) -> MoveLimits:
    if minimize not in ("moves", "memory"):
        raise InputError(f"a plan minimises 'moves' or 'memory'; got {minimize!r}")
    if max_moves is not None:
        max_moves = whole_number("the most moves", max_moves, 0, size_limits.GUESTS)
    if not isinstance(max_fill, Real) or not 0 < max_fill <= 1:
        raise InputError(f"the fill must be above 0 and at most 1, as in 0.9; got {max_fill!r}")
    meant: dict[str, list[str]] = {}
    for server in cloud.servers:
        for key in {server.name, server.id, server.project, server.spec and server.spec.name}:
            meant.setdefault(key or server.name, []).append(server.name)
    for name in keep:
        if name not in meant:
            raise unknown("server or project", name, meant)
    kept = frozenset(server for name in keep for server in meant[name])
    return MoveLimits(minimize, max_moves, float(max_fill), kept, live_only)


def _remarks(cloud: Cloud) -> Iterator[Caveat]:
    if cloud.requests:
        yield Caveat(f"pending requests are left out ({len(cloud.requests):,})")
