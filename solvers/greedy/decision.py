"""One decision of a scheduler, with its reasons: the filters, the weights and the claims."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from instances.formats.result import Placement, Rejection
from instances.nova.host_filters import NearMiss

Distance = tuple[int, int, int, float]

_TEMPORARY = frozenset(
    {"capacity", "groups", "pages", "dedicated_cpus", "thread_policy", "shared_cpus", "memory"}
    | {"device_affinity", "devices", "guests", "anti-affinity", "combination"}
)
"""The kinds of blocker that can go away when guests do."""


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

    @property
    def lacks_hardware(self) -> bool:
        return self.kind == "inventory" or (self.kind == "devices" and not self.pools)

    @staticmethod
    def distance(blockers: Iterable["Blocker"]) -> Distance:
        """Missing hardware, lasting blockers, all blockers, and the shares that are short."""
        short: dict[tuple[str, str], float] = {}
        missing = set()
        for blocker in blockers:
            key, needed = (blocker.kind, blocker.subject), blocker.needed
            share = abs(1 - (blocker.available or 0) / needed) if needed else 1
            if isinstance(blocker.reason, NearMiss):
                share = 0
            short[key] = min(share, short.get(key, share))  # the best cell or provider counts
            if blocker.lacks_hardware:
                missing.add(key)
        lasting = sum(kind not in _TEMPORARY for kind, _ in short)
        return len(missing), lasting, len(short), sum(short.values())


@dataclass(frozen=True, slots=True)
class Attempt:
    """A claim on one host."""

    host: str
    failure: str | None
    """None if the claim succeeds."""


@dataclass(frozen=True, slots=True)
class Weighing:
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
