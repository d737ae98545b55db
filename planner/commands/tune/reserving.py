"""Chooses hosts to reserve for the refused flavors, on the training arrivals.

Each flavor gets an aggregate whose `instance_type` names it. Nova's filter then keeps all other
flavors off those hosts, and no flavor has to be edited. A host in two aggregates takes both.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from instances.formats import limits
from instances.formats.schema import AggregateSpec
from instances.model.cloud import Cloud, Host
from instances.model.names import FreeNames
from instances.nova import metadata
from instances.nova.catalogue import ALL_FILTERS
from planner.commands.tune.cures import Cure, changes_to
from planner.commands.tune.replays import Replayer, ReplayJob
from planner.commands.tune.split import Split
from planner.questions.replay import simulate
from solvers import Budget, NovaPolicy

FLAVOR_KEY = "instance_type"
_FILTER = "AggregateTypeAffinityFilter"
_FILTER_PATH = f"nova.scheduler.filters.type_filter.{_FILTER}"
_MOST_FLAVORS = 4
_STEPS = 4  # A flavor gets one host, or a quarter, a half, three quarters or all that it could use.

Aggregates = tuple[AggregateSpec, ...]


class Reserver:
    """Takes the flavors that lose most in turn, and keeps each aggregate that admits more."""

    def __init__(self, present: NovaPolicy, split: Split, today: Cloud, replayer: Replayer) -> None:
        self._present, self._policy = present, _with_filter(present)
        self._orders = split.training[: split.in_a_trial]
        self._today, self._replayer = today, replayer
        self.cut_short = False

    def best(self, budget: Budget) -> Cure | None:
        """None if no aggregate gains in training."""
        budget.announce("choosing hosts to reserve")
        jobs = self._jobs(self._present, (), budget.seed)
        replays = self._replayer.finished(jobs, budget) if self._in_time(jobs, budget) else []
        if len(replays) < len(jobs):
            self.cut_short = True
            return None
        lost = Counter[str]()
        for order, replay in zip(self._orders, replays, strict=True):
            placed = {placement.request for placement in replay.valid}
            for request in (r for r in order.requests if r.name not in placed):
                lost[request.demand.flavor.name] += request.value  # type: ignore[assignment]
        chosen: Aggregates = ()
        most = sum(replay.figures["admitted"] for replay in replays)
        flavors = [name for name, _ in (+lost).most_common() if metadata.split(name) == [name]]
        for flavor in flavors[:_MOST_FLAVORS]:
            for tried in [(*chosen, added) for added in self._choices(flavor, chosen, budget)]:
                if (admitted := self._admitted(tried, budget)) > most:
                    chosen, most = tried, admitted
        return self._cure(chosen) if chosen else None

    def _choices(self, flavor: str, chosen: Aggregates, budget: Budget) -> Iterator[AggregateSpec]:
        """The smallest come first. They avoid the hosts reserved so far, or else share them."""
        taken = FreeNames(a.name for a in (*self._today.aggregates, *chosen))
        name = taken.take(f"reserved-{flavor}"[: limits.NAME_LENGTH])
        reserved = {host for aggregate in chosen for host in aggregate.hosts}
        found: dict[tuple[str, ...], None] = {}
        for first in (reserved, self._today.host_index.keys() - reserved):
            hosts = self._hosts_for(flavor, first, budget) if first else []
            counts = 1, *(ceil(len(hosts) * step / _STEPS) for step in range(1, _STEPS + 1))
            found |= {tuple(sorted(hosts[:count])): None for count in counts if hosts}
        for members in sorted(found, key=len):
            yield AggregateSpec(name=name, hosts=members, metadata={FLAVOR_KEY: flavor})

    def _hosts_for(self, flavor: str, first: set[str], budget: Budget) -> list[str]:
        """The hosts that the flavor's guests fill by first fit if they come alone, busiest first.

        After the `first` hosts, it prefers those on which few other servers run today.
        """
        if not budget.remaining:
            self.cut_short = True
            return []

        def preference(host: Host) -> tuple[bool, int]:
            return host.name not in first, self._other_servers(host.name, {flavor})

        order = self._orders[0]
        hosts = sorted((h for h in order.hosts if h.name in self._today.host_index), key=preference)
        gone = order.host_index.keys() - self._today.host_index.keys()
        # Another aggregate would only open a host that is reserved already to more flavors.
        closed = {host.name for host in hosts if metadata.values(host, FLAVOR_KEY)}
        alone = replace(order.remove_hosts(gone), hosts=tuple(hosts)).disable_hosts(closed)
        alone = alone.with_requests(r for r in order.requests if r.demand.flavor.name == flavor)
        config = replace(self._policy.config, weight_classes=(), host_subset_size=1)
        config = replace(config, shuffle_best_same_weighed_hosts=False)
        placed = simulate(alone, self._policy.with_nova_config(config), budget.seed, budget)
        return [host for host, _ in Counter(p.host for p in placed.valid_placements).most_common()]

    def _admitted(self, aggregates: Aggregates, budget: Budget) -> float:
        """The sum over the training orders, or 0 for lack of time."""
        jobs = self._jobs(self._policy, aggregates, budget.seed)
        started = jobs if self._in_time(jobs, budget) else []
        if len(replays := self._replayer.finished(started, budget, in_full=False)) < len(jobs):
            self.cut_short = True
            return 0
        return sum(replay.figures["admitted"] for replay in replays)

    def _jobs(self, policy: NovaPolicy, aggregates: Aggregates, seed: int) -> list[ReplayJob]:
        return [ReplayJob(c, policy, own, aggregates) for own, c in enumerate(self._orders, seed)]

    def _in_time(self, jobs: Sequence[ReplayJob], budget: Budget) -> bool:
        return budget.remaining > self._replayer.seconds_for(len(jobs))

    def _other_servers(self, host: str, flavors: set[str]) -> int:
        return sum(s.demand.flavor.name not in flavors for s in self._today.servers_on(host))

    def _cure(self, aggregates: Aggregates) -> Cure:
        others = {
            host: self._other_servers(
                host, {a.metadata[FLAVOR_KEY] for a in aggregates if host in a.hosts}
            )
            for aggregate in aggregates
            for host in aggregate.hosts
        }
        return Cure(
            "aggregate",
            self._policy,
            changes_to(self._policy, self._present),
            tuple(self._policy.nova_config.to_conf_lines()),
            aggregates=aggregates,
            other_servers={host: count for host, count in others.items() if count},
        )


def _with_filter(present: NovaPolicy) -> NovaPolicy:
    config, options = present.config, {}
    if _FILTER not in config.enabled_filters:
        options["enabled_filters"] = *config.enabled_filters, _FILTER
    config = config.with_options(options)
    if {ALL_FILTERS, _FILTER_PATH}.isdisjoint(config.available_filters):
        config = replace(config, available_filters=(*config.available_filters, _FILTER_PATH))
    return present.with_nova_config(config)
