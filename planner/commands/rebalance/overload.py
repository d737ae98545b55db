"""What each list of moves does to the measured load of the later days."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from instances.formats.json_fields import json_fields
from instances.model.cloud import Cloud
from instances.model.overload import LoadReplay, Overload
from planner.questions.load import Coverage, coverage_of, later_days
from solvers import Grading, UnitMove


@dataclass(frozen=True)
class MovesLoad:
    """The CPU load of the later days, if the guests stay where some moves leave them."""

    after: str
    """`today`, the name of a method, or `best`."""
    moves: int
    overload: Overload
    replay: LoadReplay = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"replay"})


@dataclass(frozen=True)
class RebalanceLoad:
    """Measured load today, after each method's moves, and after the best ones."""

    coverage: Coverage
    states: tuple[MovesLoad, ...]


def replay_moves(cloud: Cloud, grading: Grading) -> RebalanceLoad | None:
    """None unless the cloud is measured."""
    if not (coverage := coverage_of(cloud)):
        return None
    made: dict[str, Sequence[UnitMove]] = {"today": ()}
    made |= {entry.method: entry.moves for entry in grading.methods}
    made["best"] = grading.reachable[-1].moves
    states = []
    for name, moves in made.items():
        replay = later_days(_after(cloud, moves))
        states.append(MovesLoad(name, len(moves), replay.overload(), replay))
    return RebalanceLoad(coverage, tuple(states))


def _after(cloud: Cloud, moves: Sequence[UnitMove]) -> Cloud:
    """Only the hosts change, since a replay of load reads no cells or devices."""
    homes = {guest: move.target for move in moves for guest in move.guests}
    servers = (
        replace(s, placement=replace(s.placement, host=homes[s.name])) if s.name in homes else s
        for s in cloud.servers
    )
    return replace(cloud, servers=tuple(servers))
