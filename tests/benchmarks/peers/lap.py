"""What a contender is given, and how it hands in its packings."""

import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from instances.formats.files import write_text
from solvers.model.compiler import Compiler
from solvers.model.problem import build_problem

RECORD = "record.json"


class Inexpressible(Exception):
    """The instance has a rule that the contender's model lacks."""


@dataclass
class Lap:
    folder: Path
    seconds: float
    optimum: int | None
    """The published fewest bins, if the instance is one of plain vector packing."""
    started: float = field(default_factory=time.monotonic)
    record: dict = field(default_factory=lambda: {"trail": []})

    @property
    def cores(self):
        return len(os.sched_getaffinity(0))

    @property
    def remaining(self):
        return max(0.0, self.started + self.seconds - time.monotonic())

    def reached(self, admitted, misses, cost):
        score, trail = [float(admitted), float(misses), float(cost)], self.record["trail"]
        if not trail or trail[-1][1] != score:
            trail.append((time.monotonic() - self.started, score))

    def hand_in(self, placements):
        self.save(placements=[placement.to_dict() for placement in placements])

    def save(self, **fields):
        """At once, because the process may be killed at any moment."""
        self.record |= fields
        write_text(self.folder / RECORD, json.dumps(self.record))


def batch_problem(cloud):
    """The rows and ways of a cloud, if it has only the rules that the peers' models cover."""
    problem = build_problem(cloud, Compiler(rules=cloud.rules))
    policies = {item.group.policy for item in problem.items if item.group}
    if problem.timed or problem.shared_free or policies - {"anti-affinity"}:
        raise Inexpressible
    return problem
