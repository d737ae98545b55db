"""Tries each loss with the scheduler, and solves exactly only those in which it fails."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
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
from instances.model.guests import Request
from instances.model.ha import OVERLAPPING_RULES
from instances.model.relevance import Relevance
from planner.questions.loss_cases import HostLoss, any_hosts
from solvers import (
    Budget,
    Evacuation,
    Evacuator,
    Policy,
    evacuator_for,
    existing_violations,
    has_time,
    new_guest_caveats,
)

MOST_CASES = 100_000  # No more are replayed, since each is kept for the report.

_Tried = tuple[HostLoss, Evacuation]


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
    doubt: Doubt = field(default_factory=Doubt)
    """What missing facts leave unknown of this case."""
    held_by_zone: Mapping[str, str] = field(default_factory=dict)
    """The zone of each guest that the scheduler refuses, but would place in another zone."""
    unsure: Mapping[str, str] = field(default_factory=dict)
    """Each guest that has a home only if a missing fact allows it, with what that is."""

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
    losses: int | Sequence[HostLoss],
    policy: Policy,
    budget: Budget,
    drain: bool = False,
    within: Collection[str] | None = None,
    managed_only: bool = False,
) -> tuple[int, list[Case], tuple[Caveat, ...]]:
    """The number of cases in the question, those tried with the worst first, and their caveats.

    A number of `losses` stands for every set of so many hosts, of those `within` or else of all.
    """
    pool = set(cloud.host_index if within is None else within)
    total = comb(len(pool), losses) if isinstance(losses, int) else len(losses)
    notes, tried, covered = list(existing_violations(cloud)), list[_Tried](), 0
    evacuator = evacuator_for(cloud, policy, budget.seed, drain, managed_only)
    replays = budget.timetable(replays=3, solving=1)["replays"]
    listed = any_hosts(evacuator, losses, pool) if isinstance(losses, int) else losses
    with located(file=cloud.source):
        common = policy.start(evacuator.cloud.emptied()).caveats()
        for loss in islice(listed, MOST_CASES if has_time(budget, cloud, passes=2) else 0):
            budget.count("cases", covered, total, f"replaying {policy.name}")
            tried.append((loss, evacuator.replay(loss.hosts)))
            covered += loss.stands_for
            if not replays.remaining:
                break
    tried.sort(key=lambda entry: -len(entry[1].homeless))
    cases = sorted(
        _solved(evacuator, tried, budget),
        key=lambda case: (-len(case.homeless), -len(case.policy_homeless), -case.guests),
    )
    own = _of_decisions(tried, set(common))
    omitted = (c for c in new_guest_caveats(evacuator.cloud) if c.not_modelled != OVERLAPPING_RULES)
    if cloud.requests:
        pending = f"pending requests are left out ({len(cloud.requests):,})"
        notes.append(Caveat(f"{pending}; `planner buy --survive-failure` counts them"))
    caveats = merged(cloud.caveats, common, own, omitted, notes)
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


def _solved(evacuator: Evacuator, tried: Sequence[_Tried], budget: Budget) -> Iterator[Case]:
    """Losses of like hosts are solved once, and then leave guests of the same kinds homeless."""
    solved: dict[Hashable, tuple[Counter[Hashable], int]] = {}
    keys = [tuple(sorted(evacuator.kinds[host] for host in loss.hosts)) for loss, _ in tried]
    hard = len({key for key, (_, replay) in zip(keys, tried, strict=True) if replay.homeless})
    for key, (loss, replay) in zip(keys, tried, strict=True):
        guests, best, bound = replay.guests, replay.valid, 0
        homeless, own = list(replay.homeless), True
        if homeless and key not in solved:
            budget.count("failing cases", len(solved), hard, "solving")
            part = budget.part(min(1, 4 / (hard - len(solved) + 3)))
            best, most = evacuator.best(loss.hosts, replay, part)
            placed = {placement.request for placement in best}
            left = [guest for guest in guests if guest.name not in placed]
            homeless, bound = [guest.name for guest in left], len(guests) - most
            solved[key] = Counter(map(_kind, left)), bound
        elif homeless:
            unplaced, bound = solved[key][0].copy(), solved[key][1]
            if unplaced.total() < len(homeless):
                homeless, own = [], False
                for guest in guests:
                    unplaced[_kind(guest)] -= 1
                    homeless += [guest.name] * (unplaced[_kind(guest)] >= 0)
        by_policy = replay.homeless, replay.placements
        case = Case(*loss, len(guests), *by_policy, tuple(homeless), bound, best if own else None)
        yield replace(case, held_by_zone=replay.held_by_zone, unsure=replay.unsure)


def _kind(guest: Request) -> Hashable:
    return guest.demand, guest.group, guest.zone, guest.project, guest.only_hosts


def _of_decisions(tried: Sequence[_Tried], common: set[Caveat]) -> Iterable[Caveat]:
    """What the scheduler says of its decisions, such as that the real one would overfill a node.

    Each kind of caveat is given once, for the worst case that has it.
    """
    first: dict[Hashable, Caveat] = {}
    for loss, caveat in ((loss, c) for loss, replay in tried for c in replay.caveats):
        if caveat not in common and (kind := (caveat.bears_on, caveat.not_modelled)) not in first:
            first[kind] = replace(caveat, text=f"on losing {loss.name}: {caveat.text}")
    return first.values()
