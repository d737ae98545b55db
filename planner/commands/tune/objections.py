"""Checks the risks of the judged cures, and says why each cannot be the advice, if it cannot."""

from collections.abc import Sequence
from dataclasses import dataclass

from instances.formats.result import Objective
from planner.commands.tune.held_out import Judged
from planner.commands.tune.load_check import LoadChecker
from planner.commands.tune.report import (
    CandidateCure,
    FatalLosses,
    HeldOutFigures,
    Objection,
    Risk,
    SettingsLoad,
)
from planner.commands.tune.risk import ComparedSide, RiskFinder
from solvers import Budget


@dataclass(frozen=True)
class Checked:
    """A judged cure with its risks."""

    judged: Judged
    risk: Risk
    present: Risk
    with_same_guests: FatalLosses | None
    load: SettingsLoad

    def objection(self, max_changes: int | None) -> Objection | None:
        old, new = self.present.losses_not_survived, self.risk.losses_not_survived
        if not self.judged.gains:
            return "noise"
        if max_changes and len(self.judged.cure.changes) > max_changes:
            return "too_many_changes"
        if self.load.overloads:
            return "overloads"
        if new and old == ():
            return "fatal_losses"  # A cloud that survives the loss of any host must go on doing so.
        if (same := self.with_same_guests) and same.candidate > same.present:
            return "fatal_losses"
        if old is None or new is None or self.load.overloads is None:
            return "unchecked"
        return "unchecked" if len(new) > len(old) and not same else None

    def candidate(
        self, objective: str, optimum: Objective, max_changes: int | None
    ) -> CandidateCure:
        old, new = self.present.losses_not_survived, self.risk.losses_not_survived
        replays = self.judged.replays
        return CandidateCure(
            self.judged.cure,
            HeldOutFigures.of([replay.figures for replay in replays], objective, optimum),
            len(replays),
            self.judged.test,
            self.risk,
            None if old is None or new is None else tuple(h for h in new if h not in old),
            self.with_same_guests,
            self.objection(max_changes),
        )


def check_risks(
    present: ComparedSide,
    judged: Sequence[Judged],
    finder: RiskFinder,
    checker: LoadChecker,
    budget: Budget,
) -> tuple[Risk, list[Checked]]:
    """Also gives the present risk. Cures that gain are checked first: no other is advised."""
    sides = {
        one: ComparedSide(one.cure, [replay.valid for replay in one.replays]) for one in judged
    }
    gaining, others = ([one for one in judged if one.gains == wanted] for wanted in (True, False))
    before, *found = finder.risks([present, *(sides[one] for one in gaining)])

    def checked(one: Judged, risk: Risk) -> Checked:
        old, new = before.losses_not_survived, risk.losses_not_survived
        more = one.gains and old and new and len(new) > len(old)
        same = finder.with_same_guests(present, sides[one]) if more else None
        return Checked(one, risk, before, same, checker.checked(one.cure, budget))

    done = list(map(checked, gaining, found))
    done += map(checked, others, finder.risks([sides[one] for one in others]))
    return before, sorted(done, key=lambda one: judged.index(one.judged))
