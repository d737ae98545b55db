"""How a running cloud stands under a policy: what boots, what is lost, and what is refused."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from instances.formats.caveats import Caveat
from instances.formats.plan import Plan
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.ha import is_cluster
from instances.model.overload import LoadReplay
from solvers.bisection import largest
from solvers.budget import Budget
from solvers.exact.subproblems import place_all
from solvers.greedy.policy import ForkableScheduler, Policy
from solvers.overheads import keeping_back
from solvers.sizing.admission import admit_by_policy, new_guest_caveats
from solvers.sizing.evacuation import Evacuator
from solvers.sizing.ha_recovery import HaEvacuator
from solvers.sizing.host_loss import HostLosses
from solvers.sizing.host_pools import HostPool, host_pools
from solvers.verify.running import Occupancy, running_occupancy


class Standing:
    """Each figure is worked out when it is first asked for."""

    def __init__(self, cloud: Cloud, policy: Policy, seed: int = 0) -> None:
        self.cloud, self.policy, self.seed = cloud.with_requests(()), policy, seed
        self._homes: dict[tuple[Request, frozenset[str]], str | None] = {}
        self._restarts: dict[str, tuple[Placement, ...]] = {}
        self._accepted: set[Hashable] = set()
        self._latest: tuple[Plan, Standing] | None = None

    def after(self, plan: Plan) -> "Standing":
        """How it stands once the plan is carried out. The latest answer is kept."""
        if not (plan.moves or plan.emptied):
            return self
        if not (self._latest and self._latest[0] == plan):
            self._latest = plan, Standing(self.cloud.after(plan), self.policy, self.seed)
            self._latest[1]._accepted = self._accepted
        return self._latest[1]

    @cached_property
    def pools(self) -> list[HostPool]:
        return host_pools(self.cloud, self.policy)

    @cached_property
    def occupancy(self) -> Occupancy:
        return running_occupancy(self.cloud)

    def evacuator(self, drain: bool = False, managed_only: bool = False) -> Evacuator:
        """With `managed_only`, a loss in a cluster is judged by the guests that HA restarts."""
        if is_cluster(self.cloud):
            return HaEvacuator(self.cloud, self.policy, self.seed, drain, managed_only)
        return Evacuator(self.cloud, self.policy, self.seed, drain)

    @cached_property
    def losses(self) -> HostLosses:
        return HostLosses(self.evacuator(managed_only=True), self.policy, self._accepted)

    @cached_property
    def load(self) -> LoadReplay:
        """Over the whole series. Only for a cloud that is measured."""
        return LoadReplay(self.cloud)

    def restarts(self, host: str) -> tuple[Placement, ...]:
        """Where the scheduler puts the guests if the host is lost."""
        if host not in self._restarts:
            self._restarts[host] = self.losses.evacuator.replay([host]).placements
        return self._restarts[host]

    def overload_added(self, host: str) -> float:
        """The overloaded time that the host's loss adds to the others, as a share of the series."""
        return self.load.added_by_losing([host], self.restarts(host))

    def caveats(self, guests: Iterable[Request]) -> tuple[Caveat, ...]:
        """What the scheduler and the model leave out when they place these guests."""
        asked = self.cloud.with_requests(guests)
        return *self.policy.start(asked.emptied()).caveats(), *new_guest_caveats(asked)

    def home_for(self, guest: Request, hosts: frozenset[str]) -> str | None:
        """The host on which the scheduler boots a new guest, if only these may take it."""
        if (guest, hosts) not in self._homes:
            outcome = self._scheduler.fork().place(replace(guest, only_hosts=hosts))
            self._homes[guest, hosts] = outcome.host if isinstance(outcome, Placement) else None
        return self._homes[guest, hosts]

    def refused(
        self, requests: Sequence[Request], budget: Budget, without: Collection[str] = ()
    ) -> tuple[Request, ...]:
        """The requests that find no host, once the servers of the requests `without` are gone.

        Raises TimeoutError if the replay is cut short.
        """
        staying = (s for s in self.cloud.servers if not (s.spec and s.spec.request in without))
        cloud = replace(self.cloud, servers=tuple(staying), requests=tuple(requests))
        replay = admit_by_policy(cloud.under(self.policy.rules), self.policy, budget)
        if not replay.complete:
            raise TimeoutError
        return replay.left_out

    def first_unplaced(
        self, batches: Sequence[Sequence[Request]], budget: Budget, at_best: bool
    ) -> tuple[int, int, int, bool]:
        """The first batch that does not fit: under the scheduler, at best, and by a bound.

        Each is the number of batches if all fit. Last comes whether the replay was complete.
        """
        batch_of = {r.name: number for number, batch in enumerate(batches) for r in batch}
        asked = self.cloud.with_requests(chain(*batches)).under(self.policy.rules)
        times = budget.timetable(replay=5, solving=1, caller=4)
        replay = admit_by_policy(asked, self.policy, times["replay"])
        first = min((batch_of[request.name] for request in replay.left_out), default=len(batches))

        def fits(count: int, part: Budget) -> bool | None:
            return place_all(asked, chain(*batches[:count]), part).all_fit

        solving = keeping_back(times["solving"], asked, passes=2)
        best = largest(first, len(batches), fits, solving) if at_best else (first, len(batches))
        return first, *best, replay.complete

    @cached_property
    def _scheduler(self) -> ForkableScheduler:
        if self.policy.nova_config:  # Nova's decisions do not depend on what else is asked for.
            return self.losses.evacuator.scheduler
        asked = self.cloud.with_requests(self.cloud.usual_guests()).under(self.policy.rules)
        return self.policy.start_forkable(asked, self.seed)
