"""One replay, as a worker does it, and what it says about balance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import pstdev

from instances.errors import InputError
from instances.formats.result import LoadWeights, Placement, Result
from instances.model.cloud import Cloud
from planner.workers.pool import Failure, Pool
from solvers import Policy, simulate
from solvers.model.load import load_formula

Job = tuple[Cloud, Policy, int]


@dataclass(frozen=True)
class Replay:
    figures: Mapping[str, float]
    """The objectives in rank order, then `violations`, `peak_load` and `imbalance`."""
    valid: tuple[Placement, ...]
    warnings: tuple[str, ...]
    not_modelled: tuple[str, ...]


def replay_all(pool: Pool, jobs: Sequence[Job]) -> list[Replay]:
    replays = []
    for outcome in pool.map(replay, jobs):
        if isinstance(outcome, Failure):
            raise InputError(f"a replay failed: {outcome.cause}")
        replays.append(outcome)
    return replays


def replay(job: Job) -> Replay:
    outcome: Result = simulate(*job)
    valid = outcome.valid_placements
    figures = {name: objective.value or 0 for name, objective in outcome.objectives.items()}
    figures |= {"violations": len(outcome.violations), **balance(job[0], outcome.placements)}
    return Replay(figures, valid, outcome.warnings, outcome.not_modelled)


def balance(cloud: Cloud, placements: Sequence[Placement]) -> dict[str, float]:
    """Of the hosts in service: the highest load ever, and the deviation at the last arrival."""
    formulas = {
        h.name: load_formula(h.hardware, LoadWeights()) for h in cloud.hosts if h.in_service
    }
    used = dict.fromkeys(formulas, 0)
    for server in cloud.servers:
        if (name := server.placement.host) in used:
            used[name] += formulas[name].load(server.resources)
    peak = max((used[name] / formulas[name].full for name in used), default=0.0)
    homes, waiting = {p.request: p.host for p in placements}, len(cloud.requests)
    for arrives, request in cloud.timeline():
        if (host := homes.get(request.name)) in used:
            used[host] += (1 if arrives else -1) * formulas[host].load(request.demand.resources)
            peak = max(peak, used[host] / formulas[host].full)
        waiting -= arrives
        if not waiting:
            break
    return {
        "peak_load": peak,
        "imbalance": pstdev([used[n] / formulas[n].full for n in used] or [0]),
    }
