"""The terms of one search: its time, its cores, who watches it, and how to stop it."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace


@dataclass(frozen=True, slots=True)
class Progress:
    objective: str
    value: float
    bound: float
    step: str


@dataclass
class _Brake:
    pulled: bool = False
    interrupts: list[Callable[[], object]] = field(default_factory=list)


@dataclass(frozen=True)
class Search:
    time_limit: float = 60
    workers: int | None = None
    """Every core if None."""
    seed: int = 0
    started: float = field(default_factory=time.monotonic)
    on_progress: Callable[[Progress], None] | None = None
    _brake: _Brake = field(default_factory=_Brake, repr=False, compare=False)
    _whole: "Search | None" = field(default=None, repr=False, compare=False)

    @property
    def cores(self) -> int:
        if self.workers:
            return self.workers
        usable = getattr(os, "sched_getaffinity", None)
        return len(usable(0)) if usable else os.cpu_count() or 1

    @property
    def remaining(self) -> float:
        return 0 if self.stopped else max(0, self.started + self.time_limit - time.monotonic())

    @property
    def remaining_overall(self) -> float:
        """The time left in the search of which this one is a part, however small."""
        return (self._whole or self).remaining

    @property
    def stopped(self) -> bool:
        return self._brake.pulled

    def stop(self) -> None:
        """End this search and all of its parts soon. Safe from a signal handler or a thread."""
        self._brake.pulled = True
        for interrupt in list(self._brake.interrupts):
            interrupt()

    def part(self, share: float = 1, most: float = float("inf")) -> "Search":
        """A search that has a share of the remaining time, and at most so many seconds."""
        seconds = min(self.remaining * share, most)
        return replace(
            self, time_limit=seconds, started=time.monotonic(), _whole=self._whole or self
        )

    @contextmanager
    def child(self) -> Iterator["Search"]:
        """A search that stops with this one, and that can also be stopped alone."""
        child = replace(self, _brake=_Brake())
        with self.stopping(child.stop):
            if self.stopped:
                child.stop()
            yield child

    @contextmanager
    def stopping(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Let `stop` reach a native solver that runs inside the block."""
        self._brake.interrupts.append(interrupt)
        try:
            yield
        finally:
            self._brake.interrupts.remove(interrupt)
