"""What a search for moves answers: a verified plan, and what is proven about it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from instances import Caveat, Move, Objective, Plan, Wave, some_of
from instances.formats.caveats import Figure
from solvers.model.caveats import caveats
from solvers.model.placements import PlacementCache
from solvers.model.rows import Limit
from solvers.moves.assignment import Arrival
from solvers.moves.problem import MoveProblem, needs_downtime
from solvers.verify.plan import check_plan


@dataclass(frozen=True)
class Saving:
    """A plan that was found on the way: what it moves, and the hosts and cost that it frees."""

    moves: int
    memory_mb: int
    hosts_freed: int
    cost_freed: float


@dataclass(frozen=True)
class MoveOutcome:
    """Without a plan, the status is `impossible` if that is proven, and `unknown` otherwise."""

    status: Literal["optimal", "feasible", "impossible", "unknown"]
    objectives: Mapping[str, Objective]
    """In rank order. `moves` and `memory_mb` count a parked server twice."""
    plan: Plan = field(default_factory=Plan)
    reason: str = ""
    """Why there is no plan."""
    caveats: tuple[Caveat, ...] = ()
    largest_safe_wave: Objective | None = None
    curve: tuple[Saving, ...] = ()
    """After `reclaim`: the most cost found to be freed, as more moves are allowed."""


def verified_plan(
    problem: MoveProblem,
    steps: Sequence[Arrival],
    emptied: Iterable[int],
    waves: Sequence[Wave] = (),
    wave_size: int | None = None,
) -> Plan:
    """The steps in the cloud's own names, once the verifier has accepted them."""
    plan = replace(as_plan(problem, steps, emptied), waves=tuple(waves), wave_size=wave_size)
    new = [problem.guests[step.guest] for step in steps if step.guest in problem.new]
    if violations := check_plan(problem.cloud, plan, problem.rules, new):
        raise RuntimeError(f"the solver's plan is invalid: {violations[0]}")
    return plan


def as_plan(problem: MoveProblem, steps: Sequence[Arrival], emptied: Iterable[int]) -> Plan:
    """The steps in the cloud's own names. Nothing is checked."""
    cloud, cache, downtime = problem.cloud, PlacementCache(), needs_downtime(problem.cloud)
    where, moves, placements = problem.home.tolist(), [], []
    for guest, host, way in steps:
        if guest in problem.new:
            placements.append(cache.placement_of(problem.guests[guest], cloud.hosts[host], way))
            continue
        server, source = problem.servers[guest], cloud.hosts[where[guest]].name
        placement = cache.placement_of(server.as_request(), cloud.hosts[host], way)
        moves.append(Move(source, placement, server in downtime))
        where[guest] = host
    flavor = problem.guests[-1].demand.flavor.name if problem.new else None
    names = tuple(cloud.hosts[host].name for host in sorted(emptied))
    return Plan(tuple(moves), names, flavor, tuple(placements), problem.limits.max_fill)


def move_objectives(
    problem: MoveProblem, steps: Sequence[Arrival] | None, bound: int | None
) -> dict[str, Objective]:
    """The one that is minimised comes first, and only it has a bound."""
    moved = [step.guest for step in steps or () if step.guest not in problem.new]
    values = {"moves": len(moved), "memory_mb": int(problem.memory[moved].sum())}
    order = list(values)[:: -1 if problem.limits.minimize == "memory" else 1]
    return {
        name: Objective(None if steps is None else values[name], None if rank else bound)
        for rank, name in enumerate(order)
    }


def move_caveats(problem: MoveProblem) -> Iterator[Caveat]:
    yield from caveats(problem.packing.cloud)
    if any(row.limit is Limit.WHOLE_CORES for row in problem.packing.compiler.registry.rows):
        topologies = ((server.name, server.demand.topology) for server in problem.servers)
        if sharing := [
            name for name, topology in topologies if topology and topology.isolated_emulator
        ]:
            what = "emulator threads that share a core"
            yield Caveat(f"{what} ({some_of(sharing)}) are not modelled", (Figure.BOUND,), what)
