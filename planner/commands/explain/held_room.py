"""Room that a migration or a leak holds, on the hosts that have too little for the guest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from instances.model.names import some_of
from instances.nova.commands import Command
from planner.commands.explain.changes import Change
from planner.commands.explain.fixes import FixSearch
from planner.commands.explain.report import Fix, LikeHosts
from planner.questions.holds import Hold
from planner.report.words import counted

_SHORTAGES = ("capacity", "groups", "devices", "combination")
_HOSTS_TRIED = 2  # room is freed on this many single hosts, and then on all at once
_MOST_LISTED = 3


@dataclass(frozen=True)
class HeldRoom:
    """The holds behind one refusal, and the changes that would end them."""

    search: FixSearch
    groups: Sequence[LikeHosts]

    @cached_property
    def holds(self) -> list[Hold]:
        """Those of the nearest host come first."""
        short = (g for g in self.groups if any(b.kind in _SHORTAGES for b in g.blockers))
        rank = {host: n for n, host in enumerate(host for group in short for host in group.hosts)}
        every = self.search.repairs.holdings.holds
        found = (hold for hold in every if hold.host.name in rank and _may_come_free(hold))
        return sorted(found, key=lambda hold: rank[hold.host.name])

    @cached_property
    def _without(self) -> Fix | None:
        """What the replay would give if all of that room came free."""
        return (
            self.search.fix(_freeing("held", "Free all that is held", self.holds))
            if self.holds
            else None
        )

    @property
    def is_enough(self) -> bool:
        return self._without is not None and self._without.placed == self._without.wanted

    @cached_property
    def in_the_way(self) -> list[Hold]:
        """Those on the host that would take a guest without them, or else on the nearest."""
        host = self._without.host if self._without else self.groups[0].hosts[0]
        here = [hold for hold in self.holds if hold.host.name == host]
        if self._without:
            return here or self.holds
        short_of = {blocker.subject for blocker in self.groups[0].blockers}
        return [hold for hold in here if not short_of.isdisjoint(hold.amounts)]

    def sentence(self) -> str:
        """It follows the outcome in the headline."""
        if not self.in_the_way:
            return ""
        listed = [self.search.repairs.message(hold) for hold in self.in_the_way[:_MOST_LISTED]]
        if rest := len(self.in_the_way) - len(listed):
            listed.append(f"`planner audit` has {rest:,} more")
        lead = "The room is" if self.is_enough else "Part of the room is"
        return f" {lead} held: {'; '.join(listed)}."

    def checks(self) -> Iterator[Command]:
        """The commands for the holds that no fix can end."""
        for hold in self.in_the_way[:_MOST_LISTED]:
            if hold.kind in ("stalled", "misplaced", "covering"):
                yield from self.search.repairs.commands(hold)

    def alternatives(self) -> Iterator[list[Change]]:
        """Each list has one kind of change, on the nearest hosts and then on all."""
        for kinds, change in (
            (("leaked", "doubled"), self._returning),
            (("unconfirmed",), self._confirming),
            (("moving",), self._waiting),
        ):
            holds = [hold for hold in self.holds if hold.kind in kinds]
            hosts = list(dict.fromkeys(hold.host for hold in holds))
            choices = [[h for h in holds if h.host is host] for host in hosts[:_HOSTS_TRIED]]
            yield list(map(change, choices + [holds] * (len(hosts) > 1)))

    def _returning(self, holds: Sequence[Hold]) -> Change:
        suspected = self.search.replay.cloud.migrations is None
        what = counted(len(holds), f"{'suspected ' * suspected}leaked allocation")
        consumers = some_of(dict.fromkeys(hold.allocation.consumer for hold in holds), 2)
        return self._change("leak", f"Return {what} on {_hosts(holds)} ({consumers})", holds)

    def _confirming(self, holds: Sequence[Hold]) -> Change:
        summary = f"Confirm the move of {_servers(holds)} from {_hosts(holds)}, if it works"
        return self._change("confirm", summary, holds)

    def _waiting(self, holds: Sequence[Hold]) -> Change:
        return self._change("wait", f"Wait until {_servers(holds)} has left {_hosts(holds)}", holds)

    def _change(self, kind: str, summary: str, holds: Sequence[Hold]) -> Change:
        """With the commands for the first few holds; `audit` has those of the rest."""
        steps = (
            step for hold in holds[:_MOST_LISTED] for step in self.search.repairs.commands(hold)
        )
        return replace(_freeing(kind, summary, holds), commands=tuple(dict.fromkeys(steps)))


def _may_come_free(hold: Hold) -> bool:
    """Room that a guest uses, or is about to, stays taken whatever becomes of its migration."""
    if hold.kind == "moving" and (move := hold.migration):
        # A migration that is being reverted gives its source back to the server.
        return move.id == hold.allocation.consumer and move.status != "reverting"
    if hold.kind in ("stalled", "covering") and hold.server:
        return hold.host.name != hold.server.placement.host
    return hold.kind not in ("arrived", "unattributed")


def _freeing(kind: str, summary: str, holds: Sequence[Hold]) -> Change:
    return Change(kind, summary, returned=tuple(hold.allocation for hold in holds))


def _hosts(holds: Sequence[Hold]) -> str:
    return some_of(dict.fromkeys(hold.host.name for hold in holds))


def _servers(holds: Sequence[Hold]) -> str:
    return some_of(dict.fromkeys(hold.migration.server for hold in holds if hold.migration))
