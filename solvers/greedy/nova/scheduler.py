"""Nova's way from a request to a host: filter, weigh, and claim with alternates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from instances.formats.result import Placement, Rejection
from instances.formats.schema import AllocationSpec
from instances.model.cloud import Cloud, Request
from instances.nova.config import NovaConfig
from instances.nova.host_filters import unmodelled
from solvers.greedy.nova.decision import Attempt, Decision, weighings
from solvers.greedy.nova.diagnosis import CLAIM, host_blockers
from solvers.greedy.nova.fitting import Fitter
from solvers.greedy.nova.fleet import Fleet, Floats, Indices
from solvers.greedy.nova.forking import forked
from solvers.greedy.nova.funnel import Fits, Funnel
from solvers.greedy.nova.holdings import allocation_holding, placement_of
from solvers.greedy.nova.mismatches import mismatches
from solvers.greedy.nova.nearness import Nearness
from solvers.greedy.nova.options import fit_options, needs_placement, pci_tracking
from solvers.greedy.nova.proposals import proposed_scales
from solvers.greedy.nova.state import Holding
from solvers.greedy.nova.weighers import Weigher, stock_scales
from solvers.greedy.nova.weighing import total_weights
from solvers.greedy.policy import Scheduler


class _Course(NamedTuple):
    outcome: Placement | Rejection
    failures: Mapping[int, str]
    landing: tuple[int, Holding] | None = None


class NovaScheduler(Scheduler):
    def __init__(
        self,
        cloud: Cloud,
        config: NovaConfig,
        extra_weighers: Sequence[Weigher],
        seed: int,
        inherited: tuple[Fleet, Fitter] | None = None,
    ) -> None:
        self._cloud, self._config, self._seed = cloud, config, seed
        fleet, self._fitter = inherited or (
            Fleet(cloud, pci_tracking(cloud, config)),
            Fitter(fit_options(cloud, config)),
        )
        self._fleet, self._extra_weighers = fleet, extra_weighers
        self._funnel = Funnel(cloud, config, fleet, self._fitter)
        self._nearness = Nearness(fleet, self._funnel.gates, self._fitter)
        self._scales = (
            *stock_scales(fleet, config),
            *proposed_scales(fleet, config),
            *(weigher.scale(fleet) for weigher in extra_weighers),
        )
        self._weighty = [scale for scale in self._scales if np.any(scale.multiplier)]
        self._held: dict[Request, tuple[int, Holding]] = {}
        self._demands = dict.fromkeys(request.demand for request in cloud.requests)
        self._counts: Counter[str] = Counter()
        self._decided = 0
        self._mismatches = tuple(mismatches(cloud, config))
        self._cut_short: str | None = None

    def place(self, request: Request) -> Placement | Rejection:
        fleet, course = self._fleet, self._course(request)
        self._decided += 1
        for index in course.failures:
            self._counts["failed_claims"] += 1
            if self._config.consecutive_build_service_disable_threshold:
                fleet.failed_builds[index] += 1
        if course.failures and request.group and self._config.track_instance_changes:
            self._counts["stale_members"] += fleet.haunt(next(iter(course.failures)), request.group)
        if course.landing:
            index, holding = self._held[request] = course.landing
            fleet.change(index, request, holding, +1)
            fleet.failed_builds[index] = 0
        return course.outcome

    def release(self, request: Request) -> None:
        index, holding = self._held.pop(request)
        self._fleet.change(index, request, holding, -1)

    def fork(self, cloud: Cloud, returned: Sequence[AllocationSpec] = ()) -> "NovaScheduler":
        """A copy that goes on from here in a changed cloud. What is placed so far stays."""
        fleet = forked(self._fleet, cloud, pci_tracking(cloud, self._config))
        for allocation in returned:
            index = cloud.host_index[allocation.host]
            fleet.hold(index, allocation_holding(allocation, fleet.states[index].layout), -1)
        inherited = fleet, self._fitter
        fork = NovaScheduler(cloud, self._config, self._extra_weighers, self._seed, inherited)
        fork._decided = self._decided
        return fork

    def decide(self, request: Request) -> Decision:
        """What `place` would do now, and why. Nothing is held."""
        course, funnel, then = self._course(request), self._funnel, self._fleet.snapshot()
        left: dict[str, Indices] = {}
        hosts: Indices = np.zeros(0, np.intp)
        if not funnel.gates.rejection(request):
            for stage, mask in funnel.narrowing(request, funnel.fits(request.demand)):
                left[stage] = hosts = mask.nonzero()[0]
        names, weights = self._names(hosts), total_weights(self._weighty, request, hosts)
        attempts = [Attempt(then.hosts[n].name, reason) for n, reason in course.failures.items()]
        if isinstance(course.outcome, Placement):
            attempts.append(Attempt(course.outcome.host, None))
        index_of, fitter = self._cloud.host_index, self._fitter
        return Decision(
            course.outcome,
            {stage: self._names(indices) for stage, indices in left.items()},
            {
                scale.name: dict(zip(names, weighings(scale, request, hosts), strict=True))
                for scale in self._scales
            },
            {names[n]: float(weights[n]) for n in np.argsort(-weights, kind="stable")},
            tuple(attempts),
            lambda host: host_blockers(request, index_of[host], then, funnel, fitter),
        )

    def warnings(self) -> Sequence[str]:
        found = [*self._config.warnings, *self._left_out().values(), *self._mismatches]
        if self._cut_short:
            found.append(
                f"max_placement_results = {self._config.max_placement_results} would cut "
                f"Placement's answer short, first for {self._cut_short}; the real Nova then "
                "sees only some of the hosts, and the replay sees all"
            )
        return found

    def not_modelled(self) -> Sequence[str]:
        return (*self._config.not_modelled, *self._left_out())

    def counts(self) -> Mapping[str, int]:
        return dict(+self._counts)

    def _course(self, request: Request) -> _Course:
        self._demands[request.demand] = None
        if reason := self._funnel.gates.rejection(request):
            return _Course(Rejection(request.name, "prefilter", reason), {})
        fits = self._funnel.fits(request.demand)
        # Nova lifts the limit for a member of a server group.
        limit = self._config.max_placement_results
        if not (self._cut_short or request.group) and self._funnel.listed(request, fits) > limit:
            self._cut_short = request.name
        hosts = self._funnel.survivors(request, fits)
        if not len(hosts):
            return _Course(self._no_valid_host(request, fits), {})
        ranked = self._ranked(hosts, total_weights(self._weighty, request, hosts))
        return self._claim(request, fits, islice(ranked, self._config.max_attempts))

    def _ranked(self, hosts: Indices, weights: Floats) -> Iterator[int]:
        """The chosen host, then the alternates. The first claim mostly holds, so sort late."""
        subset, shuffle = (
            self._config.host_subset_size,
            self._config.shuffle_best_same_weighed_hosts,
        )
        if subset == 1 and not shuffle:
            yield int(hosts[weights.argmax()])
            yield from hosts[np.argsort(-weights, kind="stable")[1:]].tolist()
            return
        # A stream for each decision, so that `decide` draws what `place` will.
        random = np.random.default_rng((self._seed % 2**64, self._decided))
        wanted = min(max(subset, self._config.max_attempts), len(hosts))
        top = (weights >= np.partition(weights, -wanted)[-wanted]).nonzero()[0]
        order = hosts[top[np.argsort(-weights[top], kind="stable")]]
        if shuffle:
            random.shuffle(order[: np.count_nonzero(weights == weights.max())])
        chosen = int(random.integers(min(subset, len(order))))
        yield int(order[chosen])
        yield from np.delete(order, chosen).tolist()

    def _claim(self, request: Request, fits: Fits, ranked: Iterator[int]) -> _Course:
        fleet, demand = self._fleet, request.demand
        failures: dict[int, str] = {}
        for index in ranked:
            state, candidate = fleet.states[index], fits.verdict(index).candidate
            assert candidate
            holding, failure = self._fitter.claim(demand, state, candidate)
            if holding:
                placement = placement_of(request, fleet.hosts[index].name, state.layout, holding)
                return _Course(placement, failures, (index, holding))
            failures[index] = failure
        tried = "; ".join(f"on {fleet.hosts[n].name}, {why}" for n, why in failures.items())
        return _Course(Rejection(request.name, CLAIM, f"every claim failed: {tried}"), failures)

    def _no_valid_host(self, request: Request, fits: Fits) -> Rejection:
        """The stage, and as an example the host that came closest."""
        fleet = self._fleet
        *earlier, (stage, _) = self._funnel.narrowing(request, fits)
        before = earlier[-1][1] if earlier else np.ones(len(fleet.hosts), np.bool_)
        if not before.any():
            return Rejection(request.name, stage, "the cloud has no hosts")
        index = self._nearness.closest(request, before)
        found = host_blockers(request, index, fleet, self._funnel, self._fitter)
        reasons = list(dict.fromkeys(b.reason for b in found if b.stage == stage))
        count = np.count_nonzero(before)
        summary = f"none of {count:,} hosts passes" if count > 1 else "the only host left fails"
        example = f"{fleet.hosts[index].name}: {'; '.join(reasons[:3])}"
        return Rejection(request.name, stage, f"{summary} ({example})")

    def _left_out(self) -> dict[str, str]:
        config = self._config
        found = {c.not_modelled: c.text for c in unmodelled(self._demands, config)}
        for device in (device for demand in self._demands for device in demand.devices):
            if config.pci_in_placement is False and any(map(needs_placement, device.aliases)):
                lack = "it has a resource class or traits, which need pci_in_placement"
            elif config.pci_in_placement and len(device.aliases) > 1:
                lack = "it has several entries, which pci_in_placement does not allow"
            else:
                continue
            found[str(device)] = f"not modelled: {device}; {lack}, so it is matched to pools only"
        return found

    def _names(self, hosts: Indices) -> tuple[str, ...]:
        return tuple(self._fleet.hosts[index].name for index in hosts.tolist())
