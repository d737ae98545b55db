"""`--max-regret`: how much admitted value a policy may lose before a check fails."""

import re
from dataclasses import dataclass
from fractions import Fraction

from instances.errors import InputError
from planner.commands.regret.report import PolicyReport

_WRITTEN = re.compile(r"\s*([0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})\s*(%?)\s*")


@dataclass(frozen=True)
class Threshold:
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

    def exceeded(self, entry: PolicyReport, regret: float) -> bool:
        """A percentage is of what the optimum admits, if the regret is this large."""
        lost = Fraction(f"{regret:.9f}")
        if not self.percent:
            return lost > self.amount
        admitted = Fraction(f"{entry.outcome.objectives['admitted'].value:.9f}")
        return lost * 100 > self.amount * (admitted + lost)
