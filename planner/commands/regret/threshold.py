"""`--max-regret`: how much admitted value a policy may lose before a check fails."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from instances.errors import InputError
from planner.commands.regret.report import RegretReport
from planner.questions.regret.answer import PolicyReport
from planner.report.words import span

_WRITTEN = re.compile(r"\s*([0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})\s*(%?)\s*")


@dataclass(frozen=True)
class Threshold:
    """An admitted value, or a percentage of what the optimum admits."""

    written: str
    amount: Fraction
    percent: bool

    @classmethod
    def parse(cls, written: str) -> "Threshold":
        match = _WRITTEN.fullmatch(written)
        if not match or (match[2] and Fraction(match[1]) > 100):
            expected = "an admitted value such as 3, or a percentage such as 2.5%"
            raise InputError(f"--max-regret must be {expected}; got {written!r}")
        return cls(written.strip(), Fraction(match[1]), bool(match[2]))

    def judge(self, report: RegretReport) -> Iterator[tuple[str, str]]:
        """The severity and a sentence for each policy that fails, or that may."""
        limit = f"above --max-regret {self.written}"
        if not report.complete:
            yield "warning", "--max-regret is not checked in full; it needs a longer --time-limit"
        # Regret on the first arrivals proves nothing about all of them, either way.
        for entry in () if report.unreplayed else report.policies:
            lost = entry.regret["admitted"]
            said = f"{entry.policy} loses {span(lost)} of admitted value"
            if self.exceeded(entry, lost.low):
                yield "failed", f"{said}, which is {limit}"
            elif self.exceeded(entry, lost.high):
                cure = "the missing facts" if entry.doubt else "a longer --time-limit"
                yield "warning", f"{said}, which may be {limit}; {cure} may tell"

    def exceeded(self, entry: PolicyReport, regret: float) -> bool:
        """A percentage is of what the optimum admits, if the regret is this large."""
        lost = Fraction(f"{regret:.9f}")
        if not self.percent:
            return lost > self.amount
        admitted = Fraction(f"{entry.outcome.objectives['admitted'].value:.9f}")
        return lost * 100 > self.amount * (admitted + lost)
