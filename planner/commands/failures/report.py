"""The answers of `planner failures`, and their JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.doubt import Doubt
from instances.formats.json_fields import json_fields
from instances.formats.result import Placement


class PeakMemory(NamedTuple):
    """A host's memory once the scheduler has moved the guests."""

    host: str
    used_mb: int
    physical_mb: int


@dataclass(frozen=True)
class Case:
    """One loss of hosts, and the guests that it leaves without a home."""

    name: str
    hosts: tuple[str, ...]
    stands_for: int
    """The number of like cases, this one included."""
    guests: int
    policy_homeless: Mapping[str, str]
    """Each guest that the scheduler refuses or places against a rule, with the reason."""
    policy_placements: tuple[Placement, ...]
    homeless: tuple[str, ...]
    """The guests without a home in the best packing found."""
    bound: int
    """No packing leaves fewer without a home."""
    placements: tuple[Placement, ...] | None
    """The best packing; None if it was solved for a like case."""
    doubt: Doubt = field(default_factory=Doubt)
    """What missing facts leave unknown of this case."""
    held_by_zone: Mapping[str, str] = field(default_factory=dict)
    """The zone of each guest that the scheduler refuses, but would place in another zone."""
    unsure: Mapping[str, str] = field(default_factory=dict)
    """Each guest that has a home only if a missing fact allows it, with what that is."""

    @property
    def survives(self) -> bool | None:
        return self.doubt.fits_at_best(False if self.bound else None if self.homeless else True)

    @property
    def policy_survives(self) -> bool | None:
        return self.doubt.fits_by_scheduler(not self.policy_homeless, self.survives)

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"doubt"}) | {"depends_on": list(self.doubt.facts)}


@dataclass(frozen=True)
class FailureReport(WithCaveats):
    """The cases tried, and whether the cloud survives all that were asked about."""

    name: str
    policy: str
    question: str
    total: int
    """The number of cases in the question."""
    cases: tuple[Case, ...]
    """The cases tried, the worst first."""
    peak_memory: tuple[PeakMemory, ...]
    """The hosts that take guests in the worst case, the fullest first."""
    caveats: tuple[Caveat, ...]

    @property
    def untried(self) -> int:
        return self.total - sum(case.stands_for for case in self.cases)

    @property
    def failing(self) -> list[Case]:
        return [case for case in self.cases if case.policy_homeless]

    @property
    def policy_survives(self) -> bool | None:
        """None if no case is sure to fail, but some were not tried or rest on a missing fact."""
        return self._in_all([case.policy_survives for case in self.cases])

    @property
    def survives(self) -> bool | None:
        """Whether the best packing does. None if that is neither proven nor disproven."""
        return self._in_all([case.survives for case in self.cases])

    @property
    def doubt(self) -> Doubt:
        """None is left if both verdicts hold whatever the missing facts are."""
        return super().doubt if None in (self.survives, self.policy_survives) else Doubt()

    def _in_all(self, verdicts: list[bool | None]) -> bool | None:
        return False if False in verdicts else None if self.untried or None in verdicts else True

    def to_dict(self) -> dict[str, Any]:
        return {
            "question": self.question,
            "policy": self.policy,
            "survives": self.survives,
            "policy_survives": self.policy_survives,
            "moves_bystanders": False,
            "cases": self.total,
            "untried": self.untried,
            "worst": self.cases[0].to_dict() if self.cases else None,
            "peak_memory": [peak._asdict() for peak in self.peak_memory],
            "failing": [case.to_dict() for case in self.failing],
            **caveat_fields(self.caveats, self.doubt),
        }
