"""A time budget, which also holds the cores, the seed, the progress callback and the stop flag."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple, TypeVar

_Item = TypeVar("_Item")
_WORK_OF_A_LOOK = 1e-4  # Each look at what remains counts as work, so that every loop ends.


@dataclass(frozen=True, slots=True)
class Progress:
    """An objective's best value and bound, or a count of things done and their total."""

    objective: str
    value: float
    bound: float
    step: str


class SearchStep(NamedTuple):
    """A row in the table of a search: what to run, and the time that it may take."""

    run: Callable[["Budget"], object]
    share: float = 1
    """The share of the time that is left."""
    seconds: float = inf


@dataclass
class _StopFlag:
    raised: bool = False
    interrupts: list[Callable[[], object]] = field(default_factory=list)


@dataclass
class _Work:
    done: float = 0


@dataclass(frozen=True)
class Budget:
    """What a piece of work may spend. Its parts share the stop flag."""

    time_limit: float = 60
    workers: int | None = None
    """None stands for every core."""
    seed: int = 0
    started: float = field(default_factory=time.monotonic)
    on_progress: Callable[[Progress], None] | None = None
    _flag: _StopFlag = field(default_factory=_StopFlag, repr=False, compare=False)
    _whole: "Budget | None" = field(default=None, repr=False, compare=False)
    _work: _Work | None = field(default=None, repr=False, compare=False)
    """If it is set, `started` and `time_limit` count work, and only `_deadline` counts time."""
    _deadline: "Budget | None" = field(default=None, repr=False, compare=False)

    @property
    def cores(self) -> int:
        if self.workers:
            return self.workers
        usable = getattr(os, "sched_getaffinity", None)
        return len(usable(0)) if usable else os.cpu_count() or 1

    @property
    def remaining(self) -> float:
        if self.stopped or (self._deadline and not self._deadline.remaining):
            return 0
        self.spend(_WORK_OF_A_LOOK)
        return max(0, self.started + self.time_limit - self._now())

    @property
    def seconds_left(self) -> float:
        """The time left on the clock, even if this budget counts work."""
        return 0 if self.stopped else self.on_the_clock().remaining

    @property
    def counts_work(self) -> bool:
        return self._work is not None

    def in_work(self, work: float) -> "Budget":
        """A budget that runs out by work, and so at the same point on every machine.

        A unit of work is about a second on one core. Its parts share out work, and use one core.
        They also end when the time of this budget does, which `seconds_left` then shows.
        """
        counter, whole = self._work or _Work(), self._whole or self
        deadline = self.on_the_clock()
        return Budget(
            work, 1, self.seed, counter.done, self.on_progress, self._flag, whole, counter, deadline
        )

    def on_the_clock(self) -> "Budget":
        """The time that this budget may take, for work that must not end halfway."""
        return self._deadline or self

    def spend(self, work: float) -> None:
        """Count work that was done. A budget of time takes no notice."""
        if self._work:
            self._work.done += work

    def ending_in(self, seconds: float) -> "Budget":
        """The same budget with no more than this left on the clock."""
        if self._deadline:
            return replace(self, _deadline=self._deadline.part(most=seconds))
        return self.part(most=seconds)

    def _now(self) -> float:
        return self._work.done if self._work else time.monotonic()

    @property
    def remaining_overall(self) -> float:
        """The time left in the budget of which this one is a part, however small."""
        return (self._whole or self).remaining

    @property
    def stopped(self) -> bool:
        return self._flag.raised

    def count(self, things: str, done: float, total: float, step: str = "") -> None:
        """Report progress through a list, such as of flavors, or an objective's value and bound."""
        if self.on_progress:
            self.on_progress(Progress(things, done, total, step))

    def announce(self, step: str) -> None:
        """Report a step that has no figures."""
        self.count("", 0, 0, step)

    def stop(self) -> None:
        """End this budget and all of its parts soon. Safe from a signal handler or a thread."""
        self._flag.raised = True
        for interrupt in list(self._flag.interrupts):
            interrupt()

    def part(self, share: float = 1, most: float = inf, least: float = 0) -> "Budget":
        """A budget that has a share of the remaining time, kept from `least` to `most` seconds."""
        seconds = max(least, min(self.remaining * share, most))
        return replace(self, time_limit=seconds, started=self._now(), _whole=self._whole or self)

    def timetable(self, **weights: float) -> "Timetable":
        """Share the time among named steps, which run in this order."""
        return Timetable(self, weights)

    def each(
        self, items: Collection[_Item], shares: float = 1, counting: str = ""
    ) -> Iterator[tuple[_Item, "Budget"]]:
        """Each item with its turn, which is that many even `shares` of the time that is left.

        Give more than one share where most items need far less. `counting` names them in progress.
        """
        for done, item in enumerate(items):
            if counting:
                self.count(counting, done, len(items))
            yield item, self.part(shares / (len(items) - done - 1 + shares))

    def run(self, steps: Iterable[SearchStep]) -> None:
        """Run each step in turn. A generator can choose each one by what the earlier ones found."""
        for step in steps:
            step.run(self.part(step.share, step.seconds))

    @contextmanager
    def child(self) -> Iterator["Budget"]:
        """A budget that stops with this one, and that can also be stopped alone."""
        child = replace(self, _flag=_StopFlag())
        with self.stopping(child.stop):
            if self.stopped:
                child.stop()
            yield child

    @contextmanager
    def stopping(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Let `stop` reach a native solver that runs inside the block."""
        self._flag.interrupts.append(interrupt)
        try:
            yield
        finally:
            self._flag.interrupts.remove(interrupt)


@dataclass(frozen=True)
class Timetable:
    """The steps of one piece of work with their weights. What a step leaves goes to the rest."""

    budget: Budget
    weights: Mapping[str, float]

    def __getitem__(self, step: str) -> Budget:
        """The budget of this step, which starts now. A step of weight 0 gets no time."""
        from_here = list(self.weights.values())[list(self.weights).index(step) :]
        return self.budget.part(from_here[0] and from_here[0] / sum(from_here))
