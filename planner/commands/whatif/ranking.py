"""Ranks the scenarios of a study without requests, by the policy's room and survived losses."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from instances.formats.result import Interval
from instances.model.names import some_of
from planner.commands.whatif.runs import Run
from planner.report.words import counted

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
class ScenarioComparison:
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


def rank(comparisons: Iterable[ScenarioComparison]) -> tuple[ScenarioComparison, ...]:
    """Each scenario with its worst seed. The best comes first."""
    worst: dict[str, ScenarioComparison] = {}
    for found in comparisons:
        worst[found.label] = max(worst.get(found.label, found), found, key=_order)
    return tuple(sorted(worst.values(), key=_order))


def _order(found: ScenarioComparison) -> tuple[float, ...]:
    gain = sum(change.size for change in found.changes)
    place = get_args(Verdict).index(found.verdict)
    return place, len(found.harms), -len(found.now_survived), -gain, found.misplaced


def compare(
    run: Run, baseline: Run, flavors: Collection[str], overloads: bool
) -> ScenarioComparison:
    """If `flavors` lists any, only their room counts as a gain or a cost."""
    changes, unsure = [], []
    for flavor in run.flavors:
        before, after = baseline.room(flavor), run.room(flavor)
        if before and after and (after.low > before.high or after.high < before.low):
            changes.append(RoomChange(flavor, before, after))
        elif not (before and after and before.low == before.high == after.low == after.high):
            unsure.append(flavor)
    harms = (*_harms(run, baseline, overloads), *_lost_flavors(changes))
    doubts = tuple(_doubts(run, baseline, unsure, changes))
    changes = [c for c in changes if c.flavor in (flavors or run.flavors)]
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
    return ScenarioComparison(
        run.label, run.seed, verdict, tuple(changes), survived, misplaced, harms, doubts
    )


def _lost_flavors(changes: list[RoomChange]) -> Iterator[str]:
    if lost := [change.flavor for change in changes if not change.after.high]:
        yield f"new guests of {some_of(lost)} can no longer boot"


def _harms(run: Run, baseline: Run, overloads: bool) -> Iterator[str]:
    ours, theirs = run.losses["policy"], baseline.losses["policy"]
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
    if overloads:
        yield "hosts are overloaded"


def _doubts(run: Run, baseline: Run, unsure: list[str], changes: list[RoomChange]) -> Iterator[str]:
    ours, theirs = run.losses["policy"], baseline.losses["policy"]
    if unsure:
        yield f"the change in room for {some_of(unsure)}"
    if barely := [c.flavor for c in changes if c.after.high and not c.after.low]:
        yield f"whether {some_of(barely)} can still boot"
    if not run.settled("policy", "admitted") and run.result and run.result["demand"]:
        yield "where its added or displaced guests go"
    # A loss that is open only in the baseline cannot have got worse, but it may have got better.
    undecided = (host for host in theirs["open"] if host in ours["fatal"] or not changes)
    if hosts := dict.fromkeys((*ours["open"], *undecided)):
        yield f"the effect on the loss of {some_of(hosts)}"
    if run.load and not run.overload("filled"):
        yield "the load once filled"
