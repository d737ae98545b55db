"""One decision of a scheduler, with its reasons: the filters, the weights and the claims."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from instances.formats.result import Placement, Rejection


@dataclass(frozen=True, slots=True)
class Blocker:
    """One thing that keeps a guest off a host. docs/developers/nova.md lists the kinds.

    It names no host, so like hosts have equal blockers.
    """

    stage: str
    kind: str
    reason: str
    subject: str = ""
    """The resource class, trait, page size, alias or group."""
    needed: float | None = None
    available: float | None = None
    """What is free, or the limit."""
    provider: str | None = None
    """A child or shared provider."""
    cell: int | None = None
    guest_cell: int | None = None
    pools: tuple[tuple[str, int], ...] = ()
    """What is free in each matching pool."""


class Attempt(NamedTuple):
    """A claim on one host."""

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
    """What becomes of a request. Only Nova's scheduler fills in more than the outcome."""

    outcome: Placement | Rejection
    funnel: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The hosts left after `placement` and each filter, up to the first that leaves none."""
    weighings: Mapping[str, Mapping[str, Weighing]] = field(default_factory=dict)
    """By weigher, in the order in which they add up, and then by surviving host."""
    ranking: Mapping[str, float] = field(default_factory=dict)
    """Each surviving host's weight, best first, before any random choice."""
    attempts: tuple[Attempt, ...] = ()
    blockers: Callable[[str], tuple[Blocker, ...]] = field(
        default=lambda host: (), repr=False, compare=False
    )
    """For a host's name: all that kept the guest off it then, at every stage."""
