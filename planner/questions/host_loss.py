"""Tries each loss with the scheduler, and solves exactly only those in which it fails."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import comb
from typing import Any

from instances.errors import located
from instances.formats.caveats import Caveat, doubt_of, merged
from instances.formats.doubt import Doubt, Figure
from instances.formats.json_fields import json_fields
from instances.formats.result import Placement
from instances.mobility.rule import doubted
from instances.model.cloud import Cloud
from instances.model.ha import OVERLAPPING_RULES
from instances.model.relevance import Relevance
from planner.questions.loss_cases import HostLoss, any_hosts
from solvers import Budget, Policy, Standing, existing_violations, has_time

MOST_CASES = 100_000  # No more are replayed, since each is kept for the report.


@dataclass(frozen=True)
class Case:
    """One loss of hosts, and the guests that it leaves without a home."""

    name: str
    hosts: tuple[str, ...]
    stands_for: int
    """The number of like cases, this one included."""
    guests: int
    policy_homeless: Mapping[str, str]
    """Each guest that the scheduler refuses or places against a rule, with the reason."""
    policy_placements: tuple[Placement, ...]
    homeless: tuple[str, ...]
    """The guests without a home in the best packing found."""
    bound: int
    """No packing leaves fewer without a home."""
    placements: tuple[Placement, ...] | None
    """The best packing; None if it was solved for a like case."""
    held_by_zone: Mapping[str, str]
    """The zone of each guest that the scheduler refuses, but would place in another zone."""
    unsure: Mapping[str, str]
    """Each guest that has a home only if a missing fact allows it, with what that is."""
    doubt: Doubt = field(default_factory=Doubt)
    """What missing facts leave unknown of this case."""

    @property
    def survives(self) -> bool | None:
        return self.doubt.fits_at_best(False if self.bound else None if self.homeless else True)

    @property
    def policy_survives(self) -> bool | None:
        return self.doubt.fits_by_scheduler(not self.policy_homeless, self.survives)

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"doubt"}) | {"depends_on": list(self.doubt.facts)}


def measure_failures(
    cloud: Cloud,
    losses: int | Iterable[HostLoss],
    policy: Policy,
    budget: Budget,
    drain: bool = False,
    within: Collection[str] | None = None,
    known: Standing | None = None,
) -> tuple[int, list[Case], tuple[Caveat, ...]]:
    """The number of cases in the question, those tried with the worst first, and their caveats.

    A number of `losses` stands for every set of that many hosts, of those `within` or else of all.
    If the cloud's standing is `known`, its evacuator is used, and a loss that surely strands
    nobody is not replayed: that case has no placements.
    """
    pool = set(cloud.host_index if within is None else within)
    total = comb(len(pool), losses) if isinstance(losses, int) else len(losses := list(losses))
    notes, tried, covered = list(existing_violations(cloud)), [], 0
    evacuator = (
        known.losses.evacuator if known else Standing(cloud, policy, budget.seed).evacuator(drain)
    )
    replays = budget.timetable(replays=3, solving=1)["replays"]
    if isinstance(losses, int):
        losses = any_hosts(cloud, evacuator.interchangeable_hosts(losses), losses, pool)
    with located(file=cloud.source):
        general = Standing(evacuator.cloud, policy).caveats(evacuator.cloud.requests)
        common = dict.fromkeys(c for c in general if c.not_modelled != OVERLAPPING_RULES)
        for loss in islice(losses, MOST_CASES if has_time(budget, cloud, passes=2) else 0):
            budget.count("cases", covered, total, f"replaying {policy.name}")
            replay = known.losses.evacuation if known else evacuator.replay
            tried.append((loss, replay(loss.hosts)))
            covered += loss.stands_for
            if not replays.remaining:
                break
    tried.sort(key=lambda entry: -len(entry[1].homeless))
    solved = evacuator.best_of_each([(loss.hosts, replay) for loss, replay in tried], budget)
    cases = [
        Case(*loss, len(by.guests), by.homeless, by.placements, *best, by.held_by_zone, by.unsure)
        for (loss, by), best in zip(tried, solved, strict=True)
    ]
    cases.sort(key=lambda case: (-len(case.homeless), -len(case.policy_homeless), -case.guests))
    own = _of_decisions((loss.name, c) for loss, by in tried for c in by.caveats if c not in common)
    if cloud.requests:
        pending = f"pending requests are left out ({len(cloud.requests):,})"
        notes.append(Caveat(f"{pending}; `planner buy --survive-failure` counts them"))
    caveats = merged(cloud.caveats, common, own, notes)
    cases, caveats = _qualified(evacuator.cloud, cases, caveats)
    unsure = {guest: why for case in cases for guest, why in case.unsure.items()}
    return total, cases, merged(caveats, doubted(unsure))


def _qualified(
    cloud: Cloud, cases: Sequence[Case], caveats: tuple[Caveat, ...]
) -> tuple[list[Case], tuple[Caveat, ...]]:
    """Each case with what missing facts leave unknown of it, and the caveats that bear on any."""
    judge, found = Relevance(cloud), []
    live = [c for c in judge.on(caveats) if c.is_missing_fact or (c.needs and not c.aside)]
    relevant: dict[int, Caveat] = {}
    # These are about evacuations as such, also of a host whose servers were not imported.
    always = [c for c in caveats if "evacuation" in c.needs and not c.flavors]
    # No missing fact gives a home to a server that cannot leave its host.
    stuck = {request.name for request in cloud.requests if request.only_hosts == frozenset()}
    for case in cases:
        servers = (s for host in case.hosts for s in cloud.servers_on(host) if s.name not in stuck)
        own = judge.on(live, (s.as_request() for s in servers), lost=case.hosts) if live else ()
        doubt = doubt_of((*own, *always, *doubted(case.unsure)))
        found.append(replace(case, doubt=doubt, bound=0 if Figure.BOUND in doubt else case.bound))
        relevant |= {number: caveat for number, caveat in enumerate(own) if not caveat.aside}
    return found, merged(judge.on(caveats, ()), always, relevant.values())


def _of_decisions(caveats: Iterable[tuple[str, Caveat]]) -> Iterable[Caveat]:
    """What the scheduler says of its decisions, such as that the real one would overfill a node.

    Each kind of caveat is given once, for the worst case that has it.
    """
    first: dict[Hashable, Caveat] = {}
    for loss, caveat in caveats:
        named = replace(caveat, text=f"on losing {loss}: {caveat.text}")
        first.setdefault((caveat.bears_on, caveat.not_modelled), named)
    return first.values()
