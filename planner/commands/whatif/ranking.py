"""Ranks the scenarios of a study without requests, by the policy's room and survived losses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

from instances.formats.result import Interval
from instances.model.names import some_of
from instances.studies.reader import BASELINE
from planner.report.words import counted

if TYPE_CHECKING:
    from planner.commands.whatif.report import Run, StudyReport

Verdict = Literal["better", "same", "mixed", "unclear", "worse", "harmful"]
"""From the best to the worst."""


@dataclass(frozen=True)
class RoomChange:
    """The room for a flavor, where it is proven to differ from the baseline's."""

    flavor: str
    before: Interval
    after: Interval

    @property
    def ends(self) -> tuple[float, float]:
        """The room before and after, at the ends of their bounds that are nearest each other."""
        if self.after.low > self.before.high:
            return self.before.high, self.after.low
        return self.before.low, self.after.high

    @property
    def size(self) -> float:
        """The least that the change can be, as a share of the larger room. A fall is negative."""
        before, after = self.ends
        return (after - before) / max(before, after)


@dataclass(frozen=True)
class Comparison:
    """A scenario against the baseline, with the seed on which it does worst."""

    label: str
    seed: int
    verdict: Verdict
    changes: tuple[RoomChange, ...]
    """The largest come first."""
    now_survived: tuple[str, ...]
    """The hosts whose loss is fatal in the baseline, and no longer."""
    misplaced: int
    """How many servers are left on hosts that would refuse them. It counts against any gain."""
    harms: tuple[str, ...]
    """What rules the scenario out, whatever room it gains."""
    doubts: tuple[str, ...]


def rank(report: StudyReport) -> tuple[Comparison, ...]:
    """The best comes first. A scenario that lacks a result for some seed is left out."""
    lacking = {r.label for r in report.runs if not (r.losses and report.baselines[r.seed].losses)}
    runs = (r for r in report.runs if r.scenario != BASELINE and r.label not in lacking)
    worst: dict[str, Comparison] = {}
    for found in (_compare(report, run) for run in runs):
        worst[found.label] = max(worst.get(found.label, found), found, key=_order)
    return tuple(sorted(worst.values(), key=_order))


def _order(found: Comparison) -> tuple[float, ...]:
    gain = sum(change.size for change in found.changes)
    place = get_args(Verdict).index(found.verdict)
    return place, len(found.harms), -len(found.now_survived), -gain, found.misplaced


def _compare(report: StudyReport, run: Run) -> Comparison:
    baseline, changes, unsure = report.baselines[run.seed], [], []
    for flavor in run.flavors:
        before, after = baseline.room(flavor), run.room(flavor)
        if before and after and (after.low > before.high or after.high < before.low):
            changes.append(RoomChange(flavor, before, after))
        elif not (before and after and before.low == before.high == after.low == after.high):
            unsure.append(flavor)
    harms = (*_harms(report, run), *_lost_flavors(changes))
    doubts = tuple(_doubts(report, run, unsure, changes))
    changes = [c for c in changes if c.flavor in (report.flavors or run.flavors)]
    changes.sort(key=lambda change: (-abs(change.size), change.size, -change.before.low))
    ours, theirs = run.losses["policy"], baseline.losses["policy"]
    unsafe = {*ours["fatal"], *ours["open"], *run.removed_hosts}
    survived = tuple(host for host in theirs["fatal"] if host not in unsafe)
    gains, misplaced = survived or any(c.size > 0 for c in changes), len(run.misplaced)
    falls = misplaced or any(c.size < 0 for c in changes)
    verdict: Verdict = "better" if gains else "same"
    if harms:
        verdict = "harmful"
    elif falls and not gains and not unsure:
        verdict = "worse"
    elif doubts:
        verdict = "unclear"
    elif falls:
        verdict = "mixed"
    return Comparison(
        run.label, run.seed, verdict, tuple(changes), survived, misplaced, harms, doubts
    )


def _lost_flavors(changes: list[RoomChange]) -> Iterator[str]:
    if lost := [change.flavor for change in changes if not change.after.high]:
        yield f"new guests of {some_of(lost)} can no longer boot"


def _harms(report: StudyReport, run: Run) -> Iterator[str]:
    ours, theirs = run.losses["policy"], report.baselines[run.seed].losses["policy"]
    if run.unplaced:
        yield f"the policy finds no host for {counted(run.unplaced, 'guest')}"
    before = theirs["fatal"]
    if fatal := [h for h in ours["fatal"] if h not in before and h not in theirs["open"]]:
        yield f"it becomes fatal to lose {'any of ' * (len(fatal) > 1)}{some_of(fatal)}"
    if worse := [
        host for host, guests in ours["fatal"].items() if guests > before.get(host, guests)
    ]:
        yield f"losing {'any of ' * (len(worse) > 1)}{some_of(worse)} strands more guests"
    if run.new_faults:
        yield "the running servers break a limit"
    if report.overloaded_stage(run):
        yield "hosts are overloaded"


def _doubts(
    report: StudyReport, run: Run, unsure: list[str], changes: list[RoomChange]
) -> Iterator[str]:
    ours, theirs = run.losses["policy"], report.baselines[run.seed].losses["policy"]
    if unsure:
        yield f"the change in room for {some_of(unsure)}"
    if barely := [c.flavor for c in changes if c.after.high and not c.after.low]:
        yield f"whether {some_of(barely)} can still boot"
    if not run.settled("policy", "admitted") and run.result and run.result["demand"]:
        yield "where its added or displaced guests go"
    if hosts := [*ours["open"], *(host for host in ours["fatal"] if host in theirs["open"])]:
        yield f"the effect on the loss of {some_of(hosts)}"
    if run.load and not run.overload("filled"):
        yield "the load once filled"
