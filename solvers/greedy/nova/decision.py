"""One decision laid open: the funnel, the weights and the claims."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from instances.formats.result import Placement, Rejection
from instances.model.cloud import Request
from solvers.greedy.nova.blockers import Blocker
from solvers.greedy.nova.fleet import Indices
from solvers.greedy.nova.weighing import Scale


class Attempt(NamedTuple):
    host: str
    failure: str | None
    """None if the claim succeeds."""


class Weighing(NamedTuple):
    """What one weigher makes of one host."""

    raw: float
    normalised: float
    multiplier: float
    contribution: float


@dataclass(frozen=True)
class Decision:
    outcome: Placement | Rejection
    funnel: Mapping[str, tuple[str, ...]]
    """The hosts left after `placement` and each filter, up to the first that leaves none."""
    weighings: Mapping[str, Mapping[str, Weighing]]
    """By weigher, in the order in which they add up, and then by surviving host."""
    ranking: Mapping[str, float]
    """Each surviving host's weight, best first, before any random choice."""
    attempts: tuple[Attempt, ...]
    blockers: Callable[[str], tuple[Blocker, ...]] = field(repr=False, compare=False)
    """For a host's name: all that kept the guest off it then, at every stage."""


def weighings(scale: Scale, request: Request, hosts: Indices) -> list[Weighing]:
    zeros = np.zeros(len(hosts))
    raw = scale.values(request, hosts) if len(hosts) else None
    scaled = scale.normalised(raw) if raw is not None and len(hosts) > 1 else None
    raw, scaled = (zeros if column is None else column for column in (raw, scaled))
    multipliers = zeros + scale.multipliers(hosts)
    rows = np.column_stack((raw, scaled, multipliers, multipliers * scaled)) + 0.0  # no -0.0
    return [Weighing(*row) for row in rows.tolist()]
