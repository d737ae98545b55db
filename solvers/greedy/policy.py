"""The scheduler protocol. A `Policy` starts a `Scheduler` on a cloud.

A policy of a user's own needs only `start`, `place` and `release`. To ask what-if questions of
any policy, start it with `start_forkable`.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Self

from instances.errors import InputError
from instances.formats.caveats import Caveat
from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.rules import Rules
from instances.nova.config import NovaConfig
from instances.nova.releases import Release
from solvers.greedy.decision import Decision


class Scheduler(ABC):
    """A policy at work on one cloud, which starts with its running servers."""

    def __init_subclass__(cls) -> None:
        """Remarks that nothing would read are refused, and not lost."""
        for name in ("warnings", "not_modelled"):
            if callable(getattr(cls, name, None)) and cls.caveats is Scheduler.caveats:
                cause = f"{name}() is not read; return a list of planner.Caveat from caveats()"
                raise InputError(cause, f"scheduler {cls.__name__}")

    @abstractmethod
    def place(self, request: Request) -> Placement | Rejection:
        """Decide, and hold the resources. The request need not be one of the cloud's own."""

    @abstractmethod
    def release(self, request: Request) -> None:
        """Give back what a placed request holds."""

    def caveats(self) -> Sequence[Caveat]:
        """What qualifies the policy and its decisions so far."""
        return ()

    def counts(self) -> Mapping[str, int]:
        """Events worth reporting, such as failed claims."""
        return {}


class ForkableScheduler(Scheduler):
    """A scheduler that also answers what-if questions. Hosts are numbered as in its cloud."""

    @abstractmethod
    def fork(self) -> Self:
        """An independent copy that goes on from here, with what has been placed so far.

        Its counts, and its caveats about decisions, start afresh. A fork of a built-in scheduler
        only copies arrays, so one for each case of a study is cheap.
        """

    @abstractmethod
    def exclude(self, hosts: Collection[str]) -> None:
        """From now on these hosts are gone, with the servers and guests on them.

        The other hosts keep their numbers. What mere allocations hold of shared providers stays
        held.
        """

    def explain(self, request: Request) -> Decision:
        """What `place` would do now, and why. Nothing is held."""
        return Decision(self.fork().place(request))

    def host_state(self, host: int) -> Hashable:
        """What the scheduler knows of a host beyond its hardware, rules and usage.

        Like hosts with equal usage and equal states take equally many guests.
        """
        return None

    def fill_hosts(self, request: Request, hosts: Sequence[int]) -> Iterator[Placement | None]:
        """The copies of a guest that these hosts take, one after another. Nothing is held.

        The guest is in no server group. Shared providers may or may not be charged. None means
        that hosts do not fill independently here, so that only a whole replay can count them.
        """
        yield None


class Policy(ABC):
    """A named, immutable way to schedule."""

    name: str
    description: str = ""
    extra_weighers: Sequence[object] = ()
    """The weighers that `with_weighers` has added."""

    @property
    def refuses_only_without_room(self) -> bool:
        """Whether a guest with no cells or devices lands whenever the rules leave it some host."""
        return False

    @property
    def reads_load(self) -> bool:
        """Whether it scores measured load, and so tells apart hosts that are otherwise alike."""
        return False

    @abstractmethod
    def start(self, cloud: Cloud, seed: int = 0) -> Scheduler:
        """A scheduler on the cloud's running servers, with no request placed yet."""

    def start_forkable(self, cloud: Cloud, seed: int = 0) -> ForkableScheduler:
        """As `start`. A scheduler that cannot fork by itself is restarted for each fork."""
        scheduler = self.start(cloud, seed)
        if isinstance(scheduler, ForkableScheduler):
            return scheduler
        return _Restarting(self, cloud, seed, scheduler)

    @property
    def rules(self) -> Rules:
        """The hard rules that its filters add. They bind the optimum that it is compared with."""
        return Rules()

    @property
    def nova_config(self) -> NovaConfig | None:
        """Its nova.conf, or None unless it replays Nova."""
        return None

    def with_nova_config(self, config: NovaConfig) -> Self:
        """The same policy under another nova.conf."""
        raise InputError(f"{self.name} is not a Nova policy")

    def with_default_release(self, release: Release) -> Self:
        """The same policy in this OpenStack release, unless it names its own or is not Nova."""
        return self

    def with_weighers(self, weighers: Iterable[object]) -> Self:
        """The same policy with these `Weigher`s on top of its own."""
        raise InputError(f"weighers go on top of a Nova policy, and {self.name} is not one")

    def option_values(self) -> Mapping[str, object]:
        """The options that `with_options` takes, each with its present value."""
        return {}

    def with_options(self, values: Mapping[str, object]) -> Self:
        """A copy with these options, each a Python value or its text."""
        raise InputError("it takes no options")

    def tie_order(self, cloud: Cloud) -> Sequence[int]:
        """The hosts' numbers, in the order in which it prefers hosts that score the same."""
        return range(len(cloud.hosts))


class _Restarting(ForkableScheduler):
    """Forks any scheduler, by starting its policy again and repeating the calls so far."""

    def __init__(
        self, policy: Policy, cloud: Cloud, seed: int, started: Scheduler | None = None
    ) -> None:
        self._policy, self._cloud, self._seed, self._started = policy, cloud, seed, started
        self._excluded: frozenset[str] = frozenset()
        self._live: dict[Request, str] = {}
        self._calls: list[tuple[bool, Request]] = []

    def place(self, request: Request) -> Placement | Rejection:
        outcome = self._scheduler().place(request)
        self._calls.append((True, request))
        if isinstance(outcome, Placement):
            self._live[request] = outcome.host
        return outcome

    def release(self, request: Request) -> None:
        if request in self._live:
            self._scheduler().release(request)
            self._calls.append((False, request))
            del self._live[request]

    def fork(self) -> Self:
        fork = type(self)(self._policy, self._cloud, self._seed)
        fork._excluded, fork._live, fork._calls = self._excluded, {**self._live}, [*self._calls]
        return fork

    def exclude(self, hosts: Collection[str]) -> None:
        gone = {request for request, host in self._live.items() if host in hosts}
        self._calls = [call for call in self._calls if call[1] not in gone]
        self._live = {request: host for request, host in self._live.items() if request not in gone}
        self._excluded, self._started = self._excluded.union(hosts), None

    def caveats(self) -> Sequence[Caveat]:
        return self._scheduler().caveats()

    def counts(self) -> Mapping[str, int]:
        return self._scheduler().counts()

    def _scheduler(self) -> Scheduler:
        if self._started is None:
            cloud, gone = self._cloud, self._excluded
            lost = (server for server in cloud.servers if server.placement.host in gone)
            cloud = cloud.evict(lost).with_requests(cloud.requests).disable_hosts(gone)
            self._started = self._policy.start(cloud, self._seed)
            calls, self._calls, self._live = self._calls, [], {}
            for arrives, request in calls:
                (self.place if arrives else self.release)(request)
        return self._started
