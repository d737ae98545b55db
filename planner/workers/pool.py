"""The interface that the local pool and the Dask pool share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import TypeVar

from instances.errors import InputError

Job = TypeVar("Job")
Answer = TypeVar("Answer")

WAKE_SECONDS = 0.2  # How often a waiting pool looks for a stop.


@dataclass(frozen=True)
class Failure:
    """Why a job has no answer."""

    cause: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return cls(f"{kind}{error}")


NOT_RUN = Failure("it was interrupted")
"""The outcome that `map` gives to each job that a stop cut off."""


class WorkerPool(ABC):
    """Workers that last from one `run` to the next.

    Stopping its budget ends `run` and `map` at once. Running out of time does not: a job that
    has a time limit keeps it itself.
    """

    @abstractmethod
    def run(
        self, work: Callable[[Job], Answer], jobs: Iterable[Job], seconds: float = inf
    ) -> Iterator[tuple[int, Answer | Failure]]:
        """Each job's index and outcome, as they finish. All three kinds of value must pickle.

        Jobs that have not finished after so many `seconds` get no outcome.
        """

    @property
    def clock(self) -> Callable[[], float]:
        """It reads the same here as in any job that it is sent with."""
        return time.monotonic

    @abstractmethod
    def close(self) -> None:
        """Abandon whatever still runs."""

    def map(self, work: Callable[[Job], Answer], jobs: Sequence[Job]) -> list[Answer | Failure]:
        """The outcomes in the order of the jobs."""
        outcomes = dict(self.run(work, jobs))
        return [outcomes.get(index, NOT_RUN) for index in range(len(jobs))]


def attempt(work: Callable[[Job], Answer], job: Job) -> Answer | Failure:
    try:
        return work(job)
    except (Exception, SystemExit) as error:
        return Failure.of(error)
