"""Tries changes by replay, and keeps those that place more guests."""

import itertools
import operator
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce

from instances.errors import InputError
from instances.formats.result import Placement
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.likeness import configuration_key
from planner.commands.explain.changes import Change, healing, ratio_edit
from planner.commands.explain.question import Outcomes, Replay, landed
from planner.commands.explain.report import Fix, LikeHosts
from planner.questions.repairs import Repairs
from planner.questions.replay import play
from planner.questions.shortfalls import AllocationShortfall
from planner.report.words import counted
from solvers import Budget, NovaScheduler, Policy, largest

OVERCOMMITTED = ("VCPU", "MEMORY_MB", "DISK_GB")
_HUGE_RATIO = 1000.0  # if this allocation ratio does not help, none will
_HOST_KINDS_TRIED = 8  # the nearest kinds of host, as models for new ones
_HEALING_ROUNDS = 3  # if guests still find hosts that only look free, all of those are healed
_what_is_asked = operator.attrgetter("demand", "group", "zone", "project")


@dataclass(frozen=True)
class FixSearch:
    """Replays the question again under each change, to see whether more guests land."""

    replay: Replay
    policy: Policy
    start: NovaScheduler
    """The scheduler before the replay's own events. Only its forks place anything."""
    outcomes: Outcomes
    subject: Request
    budget: Budget
    earlier: Outcomes
    """The outcomes of the arrivals before the replay's own events."""

    @cached_property
    def wanted(self) -> list[Request]:
        return [r for r in self.outcomes if _what_is_asked(r) == _what_is_asked(self.subject)]

    @cached_property
    def placed(self) -> int:
        return sum(isinstance(self.outcomes[request], Placement) for request in self.wanted)

    @cached_property
    def repairs(self) -> Repairs:
        return Repairs(self.replay.cloud)

    def fix(self, change: Change) -> Fix | None:
        """None unless more of the wanted guests land, and more guests in all.

        A host whose servers hold too little only looks free. They are healed as part of any fix
        that puts a guest there, or that takes away an allocation that stands in for theirs.
        No fix uses such a host if they cannot be healed.
        """
        shortfalls, returned = self.repairs.shortfalls, set(map(id, change.returned))
        short = [s for s in shortfalls.values() if returned & set(map(id, s.strays))]
        for tries in itertools.count(1):
            fix, used = self._replayed(_with_healing(change, short))
            more = [s for s in map(shortfalls.get, used) if s and s not in short]
            if not more:
                break
            if not all(s.repair for s in more):
                return None
            if tries == _HEALING_ROUNDS:
                more = [s for s in shortfalls.values() if s.repair and s not in short]
            short += more
        if fix and short:  # the healing may be all that it takes
            alone, used = self._replayed(healing(short))
            safe = all(shortfalls[host] in short for host in used if host in shortfalls)
            if alone and safe and alone.placed >= fix.placed:
                return alone
        return fix

    def _replayed(self, change: Change) -> tuple[Fix | None, Collection[str]]:
        """The fix if the change is one, and the hosts that then take a guest."""
        if not self.budget.remaining:
            return None, ()
        cloud = self.replay.cloud
        try:
            rewrite = change.rewriter(cloud, self.subject)
        except InputError:
            return None, ()
        events = [(arrives, rewrite(request)) for arrives, request in self.replay.events]
        changed, scheduler = change.applied(cloud), None
        if change.rebuild:
            scheduler = self.policy.start(changed, self.budget.seed)
            earlier = play(scheduler, self.replay.before, self.budget, "trying fixes")
            if len(landed(earlier)) < len(landed(self.earlier)):
                return None, ()
        outcomes = play(scheduler or self.start.fork(changed), events, self.budget, "trying fixes")
        if not self.budget.remaining:
            return None, ()
        used = dict.fromkeys(placement.host for placement in landed(outcomes))
        hosts = [o.host for r in self.wanted if isinstance(o := outcomes[rewrite(r)], Placement)]
        if len(hosts) <= self.placed or len(landed(outcomes)) <= len(landed(self.outcomes)):
            return None, used
        placed, wanted = len(hosts), len(self.wanted)
        return Fix(change.kind, change.summary, placed, wanted, hosts[-1], change.commands), used


def _with_healing(change: Change, shortfalls: Sequence[AllocationShortfall]) -> Change:
    """A repair has its own safe order, so its commands replace the change's like ones."""
    if not shortfalls:
        return change
    heal = healing(shortfalls)
    own = [step for step in change.commands if step not in heal.commands]
    return replace(change + heal, kind=change.kind, commands=(*own, *heal.commands))


def working_fixes(search: FixSearch, alternatives: Sequence[Sequence[Change]]) -> list[Fix]:
    """Each list holds one kind of change, smallest first. Its first full fix is kept."""
    fixes = [fix for changes in alternatives if (fix := _smallest_fix(search, changes))]
    if len(alternatives) > 1 and not any(map(_is_full, fixes)):
        fixes += _together(search, [changes[-1] for changes in alternatives])
    return list(dict.fromkeys(fixes))


def more_hosts(search: FixSearch, groups: Sequence[LikeHosts]) -> Fix | None:
    """The fewest empty copies of the nearest host that could take the guest."""
    cloud = search.replay.cloud
    kinds: dict[Hashable, Host] = {}
    for host in (cloud.host_named[group.hosts[0]] for group in groups):
        kinds.setdefault(configuration_key(host), host)
    models = list(kinds.values())[:_HOST_KINDS_TRIED]
    model = next((h for h in models if lands_alone(search, _copies(h, 1))), None)
    if model is None:
        return None

    @cache
    def with_hosts(count: int) -> Fix | None:
        summary = f"Add {counted(count, 'host')} like {model.name}"
        return search.fix(Change("hosts", summary, new_hosts=_copies(model, count)))

    # Other guests of a batch take room on the new hosts too.
    most, enough = len(search.outcomes) - len(landed(search.outcomes)), 1
    while enough < most and not _is_full(with_hosts(enough)):
        enough = min(2 * enough, most)
    if not _is_full(with_hosts(enough)):
        return None
    _, too_few = largest(
        enough // 2, enough - 1, lambda count, _: not _is_full(with_hosts(count)), search.budget
    )
    return with_hosts(too_few + 1)


def cannot_help(search: FixSearch, nearest: Host) -> Iterator[str]:
    origin = search.subject.origin
    barred = origin.host if origin and not origin.may_stay else None
    hosts = tuple(host for host in search.replay.cloud.hosts if host.name != barred)
    if not hosts or lands_alone(search, (nearest,)) or lands_alone(search, hosts):
        return
    every = "every other host" if barred else "every host"
    yield f"Deleting or moving guests: {every} refuses it even when empty"
    roomy = tuple(map(ratio_edit(dict.fromkeys(OVERCOMMITTED, _HUGE_RATIO)), hosts))
    if not lands_alone(search, roomy):
        yield f"A higher allocation ratio: it is still refused at a ratio of {_HUGE_RATIO:,.0f}"


def lands_alone(search: FixSearch, hosts: tuple[Host, ...]) -> bool:
    empty = replace(search.replay.cloud.emptied(), hosts=hosts)
    return isinstance(search.policy.start(empty).place(search.subject), Placement)


def _copies(model: Host, count: int) -> tuple[Host, ...]:
    fresh = replace(model, enabled=True, up=True, failed_builds=0)
    return tuple(replace(fresh, name=f"new host {n}") for n in range(1, count + 1))


def _is_full(fix: Fix | None) -> bool:
    return fix is not None and fix.placed == fix.wanted


def _smallest_fix(search: FixSearch, changes: Sequence[Change]) -> Fix | None:
    best = None
    for fix in filter(None, map(search.fix, changes)):
        if _is_full(fix):
            return fix
        if best is None or fix.placed > best.placed:
            best = fix
    return best


def _together(search: FixSearch, changes: list[Change]) -> list[Fix]:
    """All changes at once, less each that turns out not to be needed."""
    fix = search.fix(reduce(operator.add, changes))
    if fix is None or not _is_full(fix):
        return []
    for change in reversed(changes):
        rest = [other for other in changes if other is not change]
        if len(rest) > 1 and (less := search.fix(reduce(operator.add, rest))) and _is_full(less):
            changes, fix = rest, less
    return [fix]
