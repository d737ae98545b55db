"""What a search for moves answers: a verified plan, and what is proven about it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from instances.formats.caveats import Caveat, Figure
from instances.formats.plan import Move, MoveOutcome, Plan
from instances.formats.result import Objective, Placement
from instances.formats.schema import StoppedGuestSpec
from instances.model.ha import OVERLAPPING_RULES
from instances.model.names import some_of
from solvers.model.caveats import caveats
from solvers.model.placements import PlacementCache
from solvers.model.rows import Limit
from solvers.moves.assignment import Arrival
from solvers.moves.problem import MoveProblem
from solvers.verify.plan import check_plan


def verified(problem: MoveProblem, plan: Plan) -> Plan:
    """The plan, once the verifier has accepted it."""
    new = [problem.guests[guest] for guest in problem.new]
    if violations := check_plan(problem.mobility, plan, problem.policy.rules, new):
        raise RuntimeError(f"the solver's plan is invalid: {violations[0]}")
    return plan


def as_plan(problem: MoveProblem, steps: Sequence[Arrival], emptied: Iterable[int]) -> Plan:
    """The steps in the cloud's own names. Nothing is checked."""
    cloud, cache, where, moves = problem.cloud, PlacementCache(), problem.home.tolist(), []
    for guest, host, way in steps:
        server, source = problem.servers[guest], cloud.hosts[where[guest]].name
        placement = cache.placement_of(server.as_request(), cloud.hosts[host], way)
        why = problem.mobility.route(server, placement.host, source).why_not("live")
        moves.append(Move(source, placement, bool(why), why))
        where[guest] = host
    names = tuple(cloud.hosts[host].name for host in sorted(emptied))
    stopped = tuple(_stopped_guests(problem, names))
    kept = problem.limits
    return Plan(
        tuple(moves), names, max_fill=kept.max_fill, stopped_guests=stopped, ceilings=kept.ceilings
    )


def _stopped_guests(problem: MoveProblem, emptied: Collection[str]) -> Iterator[Move]:
    """They take no room, so they go to the other hosts in turn."""
    leaving = (guest for guest in problem.cloud.stopped_guests if guest.host in emptied)
    for turn, guest in enumerate(leaving):
        if homes := homes_for_stopped(problem, guest, emptied):
            yield Move(guest.host, Placement(guest.name, homes[turn % len(homes)]))


def homes_for_stopped(
    problem: MoveProblem, guest: StoppedGuestSpec, emptied: Collection[str]
) -> list[str]:
    closed = problem.limits.keep_hosts.union(emptied)
    return [host for host in problem.mobility.homes_for(guest) if host not in closed]


def qualified(problem: MoveProblem, outcome: MoveOutcome) -> MoveOutcome:
    """No plan makes a move that may be impossible, so nothing is proven where there is one."""
    unknowns = problem.mobility.unknowns(problem.limits.purpose)
    needs_no_move = outcome.status == "optimal" and not (
        outcome.plan.moves or outcome.curve or outcome.plan.waves
    )
    if needs_no_move or not unknowns:
        return outcome
    reasons = some_of(dict.fromkeys(unknowns.values()), 2)
    text = f"moves of {some_of(unknowns)} that may be impossible are left out: {reasons}"
    largest = outcome.largest_safe_wave
    return replace(
        outcome,
        status="feasible" if outcome.status in ("optimal", "feasible") else "unknown",
        objectives={name: Objective(entry.value) for name, entry in outcome.objectives.items()},
        caveats=(*outcome.caveats, Caveat(text, (Figure.BOUND,))),
        largest_safe_wave=largest and Objective(largest.value),
    )


def move_objectives(
    problem: MoveProblem, steps: Sequence[Arrival] | None, bound: int | None
) -> dict[str, Objective]:
    """The one that is minimised comes first, and only it has a bound."""
    moved = [step.guest for step in steps or ()]
    values = {"moves": len(moved), "memory_mb": int(problem.memory[moved].sum())}
    order = list(values)[:: -1 if problem.limits.minimize == "memory" else 1]
    return {
        name: Objective(None if steps is None else values[name], None if rank else bound)
        for rank, name in enumerate(order)
    }


def move_caveats(problem: MoveProblem) -> Iterator[Caveat]:
    yield from (c for c in caveats(problem.packing.cloud) if c.not_modelled != OVERLAPPING_RULES)
    if any(row.limit is Limit.WHOLE_CORES for row in problem.packing.compiler.registry.rows):
        topologies = ((server.name, server.demand.topology) for server in problem.servers)
        if sharing := [
            name for name, topology in topologies if topology and topology.isolated_emulator
        ]:
            what = "emulator threads that share a core"
            yield Caveat(f"{what} ({some_of(sharing)}) are not modelled", (Figure.BOUND,), what)
