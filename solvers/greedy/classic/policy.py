"""A policy made of one function that scores the hosts."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from instances.errors import InputError
from instances.model.cloud import Cloud
from instances.model.guests import Request
from solvers.greedy.classic.hosts import Hosts
from solvers.greedy.classic.scheduler import ClassicScheduler
from solvers.greedy.classic.vacancies import Mask
from solvers.greedy.policy import Policy, Scheduler
from solvers.model.fits import Floats
from solvers.model.modes import Way


@dataclass(frozen=True)
class ScoringPolicy(Policy):
    """Of the hosts that a guest fits, takes the highest score, and on a tie the first in the file.

    `score(request, hosts)` returns a number for every host, or one number for them all.
    """

    name: str
    score: Callable[[Request, Hosts], ArrayLike]
    description: str = ""

    def start(self, cloud: Cloud, seed: int = 0) -> Scheduler:
        return _ScoringScheduler(cloud, self, seed)


class _ScoringScheduler(ClassicScheduler):
    def __init__(self, cloud: Cloud, policy: ScoringPolicy, seed: int) -> None:
        super().__init__(cloud)
        self._policy, self._hosts = policy, Hosts(self, np.random.default_rng(seed))

    def fork(self) -> Self:
        fork = super().fork()
        fork._hosts = self._hosts.copy_for(fork)
        return fork

    def exclude(self, hosts: Collection[str]) -> None:
        super().exclude(hosts)
        self._hosts.clear([self.cloud.host_index[name] for name in hosts])

    def choose(self, request: Request, fitting: Mask) -> int:
        self._hosts.fitting = fitting.copy()
        try:
            scores = np.asarray(self._policy.score(request, self._hosts), dtype=float)
        except Exception as error:
            raise self._fault(request, f"raised {type(error).__name__}: {error}") from error
        if scores.shape not in ((), fitting.shape):
            raise self._fault(request, f"has shape {scores.shape} for {len(fitting):,} hosts")
        best = best_of(scores, fitting) if scores.shape else int(fitting.argmax())
        if np.isnan(scores[best] if scores.shape else scores):
            raise self._fault(request, f"is not a number on {self.cloud.hosts[best].name}")
        return best

    def account(self, request: Request, host: int, way: Way, times: int) -> None:
        super().account(request, host, way, times)
        self._hosts.account(host, way, times)

    def _fault(self, request: Request, what: str) -> InputError:
        return InputError(f"the score for {request.name} {what}", f"policy {self._policy.name}")


def best_of(scores: Floats, allowed: Mask) -> int:
    """The first allowed position with the highest score, or with none that is a number."""
    best = int(np.where(allowed, scores, -np.inf).argmax())
    return best if allowed[best] else int(allowed.argmax())
