"""The answers of `planner failures`, and their JSON form."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.doubt import Doubt
from planner.commands.failures.load import LossLoads
from planner.questions.host_loss import Case


class PeakMemory(NamedTuple):
    """A host's memory once the scheduler has moved the guests."""

    host: str
    used_mb: int
    physical_mb: int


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
    load: LossLoads | None = None
    """None unless the cloud is measured."""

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
            "cases": self.total,
            "untried": self.untried,
            "worst": self.cases[0].to_dict() if self.cases else None,
            "peak_memory": [peak._asdict() for peak in self.peak_memory],
            "failing": [case.to_dict() for case in self.failing],
            **({"load": self.load.to_dict()} if self.load else {}),
            **caveat_fields(self.caveats, self.doubt),
        }
