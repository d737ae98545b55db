"""The runner behind both the API and the command line: time limit, Ctrl-C and progress.

An analysis calls `start_budget`, reads its input, and hands its work to `run`. The command line
makes the same call inside `attended`, where progress shows and Ctrl-C keeps the answer so far.
There, SIGTERM acts as Ctrl-C does.
"""

import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from math import isfinite
from numbers import Integral, Real
from typing import Any, TypeVar

from instances.errors import InputError
from planner.report.words import OBJECTIVE_LABELS, objective_figure, printable
from solvers import Budget, Progress

MOST_SECONDS = 10**7
MOST_WORKERS = 1024
LARGEST_SEED = 2**31 - 1  # CP-SAT takes no larger one.
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
_WAKE_SECONDS = 0.1  # A signal that reaches another thread does not end a wait.

Answer = TypeVar("Answer")


@dataclass
class Invocation:
    """One call of a command by a person, who watches its progress and may interrupt it."""

    started: float = field(default_factory=time.monotonic)
    budget: Budget | None = None
    latest: Progress = field(default=Progress("", 0, 0, "reading"))

    @property
    def interrupted(self) -> bool:
        return bool(self.budget and self.budget.stopped)

    def progress_line(self) -> str:
        name, step = self.latest.objective, self.latest.step
        figures = self.latest.value, self.latest.bound
        parts = [f"{time.monotonic() - self.started:.0f} s"]
        if self.budget and self.budget.time_limit < MOST_SECONDS:
            parts[0] += f" of {self.budget.time_limit:g}"
        if name in OBJECTIVE_LABELS:
            value, bound = (objective_figure(name, f if isfinite(f) else None) for f in figures)
            parts.append(f"{OBJECTIVE_LABELS[name]} {value}, bound {bound}")
        elif name:
            parts.append("{:,} of {:,} {}".format(*figures, name))
        parts.append("stopping; Ctrl-C again aborts" if self.interrupted else step)
        return printable("  ".join(parts))


_invocation: ContextVar[Invocation | None] = ContextVar("invocation", default=None)


def start_budget(
    time_limit: float = MOST_SECONDS,
    workers: int | None = None,
    seed: int = 0,
    on_progress: Callable[[Progress], None] | None = None,
) -> Budget:
    """Check the settings. The clock starts now, or when the command did."""
    if not isinstance(time_limit, Real) or not 0 < float(time_limit) <= MOST_SECONDS:
        expected = f"above 0 and at most {MOST_SECONDS:,} seconds"
        raise InputError(f"the time limit must be {expected}; got {time_limit!r}")
    if workers is not None:
        workers = whole_number("the number of workers", workers, 1, MOST_WORKERS)
    seed = whole_number("the seed", seed, 0, LARGEST_SEED)
    invocation = _invocation.get()
    if not invocation:
        return Budget(float(time_limit), workers, seed, on_progress=on_progress)

    def show(progress: Progress) -> None:
        invocation.latest = progress
        if on_progress:
            on_progress(progress)

    invocation.budget = Budget(float(time_limit), workers, seed, invocation.started, show)
    return invocation.budget


def whole_number(what: str, given: object, least: int, most: int) -> int:
    if not isinstance(given, Integral) or not least <= int(given) <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most:,}; got {given!r}")
    return int(given)


def listed(names: str | Sequence[str]) -> Sequence[str]:
    """An argument that takes several names also takes one alone."""
    return [names] if isinstance(names, str) else names


def run(budget: Budget, work: Callable[[], Answer]) -> Answer:
    """Do the work. After Ctrl-C, a command gets the answer so far, and the API raises.

    The work has a thread of its own, since Python handles signals only in the main thread, and
    not while that is inside CP-SAT.
    """

    def stop(*_: object) -> None:
        time.sleep(_WAKE_SECONDS)  # `timeout` sends its signal twice, which must count as once.
        for number in STOP_SIGNALS:  # The next one kills the process, even inside native code.
            signal.signal(number, signal.SIG_DFL)
        budget.stop()

    announce("working")
    signals = STOP_SIGNALS if _invocation.get() else ()
    with _handling(signals, stop), ThreadPoolExecutor(max_workers=1) as thread:
        working = thread.submit(work)
        try:
            while not wait([working], _WAKE_SECONDS).done:
                if budget.stopped:  # Stop again, for a solver that started after the first stop.
                    budget.stop()
        except BaseException:
            budget.stop()
            raise
        return working.result()


@contextmanager
def _handling(signals: Sequence[int], handler: Callable[[int, Any], object]) -> Iterator[None]:
    with ExitStack() as afterwards:
        for number in signals:
            afterwards.callback(signal.signal, number, signal.signal(number, handler))
        yield


def announce(step: str) -> None:
    """Name the step in hand on the progress line, if there is one."""
    if invocation := _invocation.get():
        invocation.latest = Progress("", 0, 0, step)


@contextmanager
def attended() -> Iterator[Invocation]:
    """Mark the block as a command-line call, and show progress if standard error is a terminal."""
    invocation = Invocation()
    with _handling([signal.SIGTERM], signal.default_int_handler), ExitStack() as stack:
        stack.callback(_invocation.reset, _invocation.set(invocation))
        if sys.stderr.isatty():
            from planner.report.terminal import live_line

            stack.enter_context(live_line(invocation.progress_line))
        yield invocation
