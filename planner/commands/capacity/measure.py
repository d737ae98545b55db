"""Headroom on top of a cloud's running servers. Its requests are left out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from instances.errors import located
from instances.formats.caveats import PACKINGS, REPLAY, Caveat, doubt_of, merged
from instances.formats.doubt import Figure
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.names import some_of
from instances.model.relevance import Relevance
from planner.boot_options import BootOptions
from planner.commands.capacity.assured import assured, with_suspected_pools
from planner.commands.capacity.report import UNKNOWN, Headroom, PartHeadroom
from planner.mix import interleaved
from solvers import Budget, HeadroomCounter, Policy, new_guest_caveats, placement_ceiling

_LEAST_SECONDS = 0.3  # Counting has this long even when reading the cloud took all the time.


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
    boot = boot or BootOptions()
    with located(file=cloud.source):
        guests = {f: cloud.usual_guest(f, **boot.fields) for mix in mixes for f in mix}
        cloud = cloud.with_requests(guests.values()).under(policy.rules)
        counter, answers = HeadroomCounter(cloud, policy, budget.seed), []
        if not budget.stopped and budget.remaining < _LEAST_SECONDS:
            budget = Budget(_LEAST_SECONDS, budget.workers, budget.seed)
        for done, mix in enumerate(mixes):
            budget.count("flavors", done, len(mixes), some_of(mix))
            # Most take far less than an even share of the time, so each may take several.
            turn = budget.part(min(0.9, 3 / (len(mixes) - done + 2)))
            answers.append(_answer(counter, mix, parts or {}, in_demand, turn))
        common = [*_of_hosts(cloud.caveats), *counter.caveats(), *new_guest_caveats(cloud)]
    common += boot.assumptions(cloud, guests)
    if late := [answer for answer in answers if answer.runs_out_first == UNKNOWN]:
        text = f"time ran out before {some_of(a.flavor for a in late)}: only bounds are known"
        common.append(Caveat(text, PACKINGS, flavors=tuple(f for a in late for f in a.mix)))
    judge, known = Relevance(cloud), [*inherited, *common]
    qualified = (_qualified(answer, known, judge, parts or {}) for answer in answers)
    return [replace(a, assured={f: assured(a, counter, f) for f in PACKINGS}) for a in qualified]


def _of_hosts(caveats: Iterable[Caveat]) -> Iterator[Caveat]:
    """Those that may bear on a new guest."""
    return (caveat for caveat in caveats if caveat.is_missing_fact or caveat.needs)


def _qualified(
    answer: Headroom, common: Sequence[Caveat], judge: Relevance, parts: Mapping[str, Sequence[int]]
) -> Headroom:
    """The answer with its caveats, and with no bound that rests on a missing fact."""
    cloud = answer.cloud
    sizes = {cloud.request_named[flavor]: size for flavor, size in answer.mix.items()}
    caveats = judge.on(merged(_relevant_to(answer.mix, common), answer.caveats), sizes)
    caveats = tuple(with_suspected_pools(answer, caveats))
    if answer.count.shares:  # Each host is filled alone, so no weigher changes the count.
        caveats = tuple(c.set_aside() if _only_ranks(c) else c for c in caveats)
    doubt = doubt_of(caveats)
    on_bound = [c for c in caveats if c.is_missing_fact and Figure.BOUND in c.bears_on]

    def bound(own: int | None, hosts: Sequence[int] | None = None) -> int | None:
        if not on_bound:
            return own
        counted = all(caveat.needs or caveat.flavors for caveat in on_bound)
        return placement_ceiling(cloud, sizes, hosts) if counted else None

    most = bound(answer.bound)
    if doubt and most == 0:  # None fits, whatever the missing facts are.
        caveats = tuple(c.set_aside() if c.is_missing_fact else c for c in caveats)
    by_part = tuple(replace(p, bound=bound(p.bound, parts[p.name])) for p in answer.parts)
    return replace(answer, bound=most, parts=by_part, caveats=caveats)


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
        count = counter.count(one_set, budget.part(0.5 if parts else 1))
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
    for done, (name, hosts) in enumerate(parts.items()):
        own = counter.count_on(hosts, count, one_set, budget.part(1 / (len(parts) - done)))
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
