"""Headroom on top of a cloud's running servers. Its requests are left out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from instances.errors import located
from instances.formats.caveats import PACKINGS, REPLAY, Caveat, WithCaveats, doubt_of, merged
from instances.formats.doubt import Doubt, Figure, Range
from instances.formats.json_fields import json_fields, json_value
from instances.formats.result import Placement, Stranded
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.names import some_of
from instances.model.relevance import Relevance
from planner.boot_options import BootOptions
from planner.mix import interleaved
from planner.questions.guaranteed import guaranteed, with_suspected_pools
from planner.questions.usage import Usage
from solvers import Budget, HeadroomCount, HeadroomCounter, Policy

_LEAST_SECONDS = 0.3  # Counting has this long even when reading the cloud took all the time.
UNKNOWN = "unknown"  # What runs out first, for a flavor that time did not reach.


@dataclass(frozen=True)
class PartHeadroom:
    """The headroom of one zone or aggregate, if it alone took the new guests."""

    name: str
    policy_fits: int
    fits: int
    bound: int | None
    policy_complete: bool


@dataclass(frozen=True)
class Headroom(WithCaveats):
    """How many more guests of one flavor fit, or how many whole sets of a mix."""

    flavor: str
    mix: Mapping[str, int]
    policy_fits: int
    fits: int
    bound: int | None
    """It holds whatever facts are missing. None if they leave no bound."""
    policy_complete: bool
    """False if the replay was cut short, so that the scheduler may place more."""
    runs_out_first: str | None
    """None if no host could take the guest even when empty, and `UNKNOWN` if time ran out."""
    hosts_stopped_by: Mapping[str, int]
    left: Mapping[str, int]
    """What is still free of each resource class asked for, after the best packing."""
    caveats: tuple[Caveat, ...]
    cloud: Cloud = field(repr=False)
    count: HeadroomCount = field(repr=False)
    stranded: tuple[Stranded, ...] | None = None
    parts: tuple[PartHeadroom, ...] = ()
    guaranteed: Mapping[Figure, int] = field(default_factory=dict, repr=False)
    """The least that a figure in doubt can be, from the hosts that no missing fact concerns."""

    def packing(self) -> tuple[Cloud, tuple[Placement, ...]]:
        """The cloud with `fits` new guests or sets as its requests, and where they go."""
        return self.count.packing(self.cloud)

    def to_dict(self) -> dict[str, Any]:
        scheduler, best = ranges(self, self.doubt)
        status = "optimal" if best.is_exact else "feasible"
        if not best.is_exact and (Figure.BEST in self.doubt or Figure.BOUND in self.doubt):
            status = "unknown"
        fields = json_fields(self, omit={"caveats", "cloud", "count", "guaranteed"})
        guests = map(self.cloud.request_named.__getitem__, self.mix)
        fields["on_volumes"] = [guest.name for guest in guests if guest.demand.boot_from_volume]
        known = json_value({"policy_range": scheduler, "range": best})
        return {"status": status, **fields, **known, "depends_on": list(self.doubt.facts)}


def ranges(answer: Headroom | PartHeadroom, doubt: Doubt) -> tuple[Range, Range]:
    """How many the scheduler really places, and how many fit at best."""
    limits = answer.bound or 0, answer.bound
    scheduler = doubt.scheduler(answer.policy_fits, *limits)
    if not answer.policy_complete:
        scheduler = Range(scheduler.low, answer.bound)
    best = doubt.best(answer.fits, *limits)
    least = answer.guaranteed if isinstance(answer, Headroom) else {}
    return (
        replace(scheduler, low=max(scheduler.low, least.get(Figure.SCHEDULER, 0))),
        replace(best, low=max(best.low, least.get(Figure.BEST, 0))),
    )


def measure_headroom(
    cloud: Cloud,
    mixes: Sequence[Mapping[str, int]],
    policy: Policy,
    budget: Budget,
    parts: Mapping[str, Sequence[int]] | None = None,
    in_demand: Sequence[Request] = (),
    boot: BootOptions | None = None,
    inherited: Sequence[Caveat] = (),
) -> list[Headroom]:
    """The headroom of each mix, if it alone were booted: in all, and in each of the `parts`.

    With guests `in_demand`, it also finds what the best packing leaves of no use to them.
    The `inherited` caveats are those of the way in which the cloud came to be as it is.
    """
    boot, parts = boot or BootOptions(), parts or {}
    with located(file=cloud.source):
        guests = {f: cloud.usual_guest(f, **boot.fields) for mix in mixes for f in mix}
        cloud = cloud.with_requests(guests.values()).under(policy.rules)
        counter, answers = HeadroomCounter(cloud, policy, budget.seed), []
        if not budget.stopped and budget.remaining < _LEAST_SECONDS:
            budget = Budget(_LEAST_SECONDS, budget.workers, budget.seed)
        for mix, turn in budget.each(mixes, shares=3, counting="flavors"):
            answers.append(_answer(counter, mix, parts, in_demand, turn))
        common = [caveat for caveat in cloud.caveats if caveat.is_missing_fact or caveat.needs]
        common += counter.caveats()
    common += boot.assumptions(cloud, guests)
    if late := [answer for answer in answers if answer.runs_out_first == UNKNOWN]:
        text = f"time ran out before {some_of(a.flavor for a in late)}: only bounds are known"
        common.append(Caveat(text, PACKINGS, flavors=tuple(f for a in late for f in a.mix)))
    judge, known = Relevance(cloud), [*inherited, *common]
    usage = Usage(cloud)
    return [_qualified(answer, known, judge, parts, counter, usage) for answer in answers]


def _qualified(
    answer: Headroom,
    common: Sequence[Caveat],
    judge: Relevance,
    parts: Mapping[str, Sequence[int]],
    counter: HeadroomCounter,
    usage: Usage,
) -> Headroom:
    """The answer with its caveats, and with no bound that rests on a missing fact."""
    cloud = answer.cloud
    sizes = {cloud.request_named[flavor]: size for flavor, size in answer.mix.items()}
    caveats = judge.on(merged(_relevant_to(answer.mix, common), answer.caveats), sizes)
    if "DISK_GB" in answer.hosts_stopped_by:
        caveats = tuple(with_suspected_pools(cloud, caveats))
    if answer.count.by_class:  # Each host is filled alone, so no weigher changes the count.
        caveats = tuple(c.set_aside() if _only_ranks(c) else c for c in caveats)
    doubt = doubt_of(caveats)
    on_bound = [c for c in caveats if c.is_missing_fact and Figure.BOUND in c.bears_on]

    def bound(own: int | None, hosts: Iterable[int]) -> int | None:
        return usage.ceiling(sizes, (cloud.hosts[h] for h in hosts), on_bound) if on_bound else own

    most = bound(answer.bound, range(len(cloud.hosts)))
    if doubt and most == 0:  # None fits, whatever the missing facts are.
        caveats = tuple(c.set_aside() if c.is_missing_fact else c for c in caveats)
    by_part = tuple(replace(p, bound=bound(p.bound, parts[p.name])) for p in answer.parts)
    least = {f: guaranteed(counter, answer.count, list(sizes), caveats, f) for f in PACKINGS}
    return replace(answer, bound=most, parts=by_part, caveats=caveats, guaranteed=least)


def _only_ranks(caveat: Caveat) -> bool:
    return caveat.is_missing_fact and caveat.bears_on == REPLAY and not caveat.needs


def _answer(
    counter: HeadroomCounter,
    mix: Mapping[str, int],
    parts: Mapping[str, Sequence[int]],
    in_demand: Sequence[Request],
    budget: Budget,
) -> Headroom:
    sizes = {counter.cloud.request_named[flavor]: size for flavor, size in mix.items()}
    one_set = interleaved([guest] * size for guest, size in sizes.items())
    label = one_set[0].name if len(one_set) == 1 else ",".join(f"{f}={n}" for f, n in mix.items())
    if in_time := counter.has_time(budget):
        count = counter.count(one_set, budget.timetable(whole=1, parts=bool(parts))["whole"])
    else:
        count = counter.bound_only(one_set)
    if count.found > count.bound:
        raise RuntimeError(f"the bound on headroom is wrong: {count.bound}, {count.found}")
    caveats = list(count.caveats)
    if count.fault:
        text = f"{label}: the scheduler goes on, but breaks a rule {count.fault}"
        caveats.append(Caveat(text, REPLAY, flavors=tuple(mix)))
    if in_time and not count.replayed:
        text = "the replay was cut short, so the scheduler may place more where a count ends in +"
        caveats.append(Caveat(text, REPLAY, flavors=tuple(mix)))
    by_part = []
    for (name, hosts), turn in budget.each(parts.items()):
        own = counter.count_on(hosts, count, one_set, turn)
        by_part.append(PartHeadroom(name, own.by_policy, own.found, own.bound, own.replayed))
    return Headroom(
        label,
        dict(mix),
        count.by_policy,
        count.found,
        count.bound,
        count.replayed,
        *(counter.free.runs_out_first(sizes) if in_time else (UNKNOWN, {})),
        counter.free.left_after(sizes, count.found),
        tuple(caveats),
        counter.cloud,
        count,
        counter.stranded(count, len(one_set), in_demand, budget) if in_demand and in_time else None,
        tuple(by_part),
    )


def _relevant_to(mix: Mapping[str, int], found: Iterable[Caveat]) -> Iterator[Caveat]:
    """The caveats that affect this mix. Each then names only the mix's own flavors."""
    for caveat in found:
        if (own := tuple(f for f in mix if f in caveat.flavors)) or not caveat.flavors:
            yield replace(caveat, flavors=own)
