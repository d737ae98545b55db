"""Tries each loss with the scheduler, and solves exactly only those in which it fails."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from math import comb

from instances.errors import located
from instances.formats.caveats import texts
from instances.model.cloud import Cloud
from instances.model.names import some_of
from planner.commands.failures.cases import Loss, any_hosts
from planner.commands.failures.report import Case, FailureReport, Peak
from solvers import Budget, NovaPolicy, Policy, existing_violations
from solvers.model.caveats import caveats
from solvers.sizing.evacuation import Evacuation, Evacuator, guest_kind, host_kinds

MOST_CASES = 100_000
_SHARE_FOR_REPLAYS = 0.75

_Tried = tuple[Loss, Evacuation]


def measure_failures(
    cloud: Cloud, losses: int | Sequence[Loss], policy: Policy, budget: Budget, question: str = ""
) -> FailureReport:
    """A number stands for every set of so many hosts."""
    with located(file=cloud.source):
        evacuator = Evacuator(cloud, policy, budget.seed)
    kinds = host_kinds(evacuator)
    listed: Iterable[Loss]
    if isinstance(losses, int):
        listed, total = any_hosts(evacuator, kinds, losses), comb(len(kinds), losses)
    else:
        listed, total = losses, len(losses)
    tried = list(_replayed(evacuator, listed, budget.part(_SHARE_FOR_REPLAYS)))
    tried.sort(key=lambda entry: -len(entry[1].homeless))
    cases = sorted(
        _solved(evacuator, kinds, tried, budget),
        key=lambda case: (-len(case.homeless), -len(case.policy_homeless), -case.guests),
    )
    omitted = dict(_omitted(evacuator.cloud, policy))
    scheduler, faults = evacuator.scheduler, texts(existing_violations(evacuator.cloud))
    warnings = *cloud.warnings, *scheduler.warnings(), *omitted.values(), *faults
    if cloud.requests:
        pending = f"pending requests are left out ({len(cloud.requests):,})"
        warnings += (f"{pending}; `planner buy --survive-failure` counts them",)
    return FailureReport(
        cloud.name,
        policy.name,
        question,
        total,
        tuple(cases),
        _peaks(evacuator, cases[0]) if cases else (),
        tuple(dict.fromkeys(warnings)),
        tuple(dict.fromkeys((*scheduler.not_modelled(), *omitted))),
    )


def _replayed(evacuator: Evacuator, losses: Iterable[Loss], budget: Budget) -> Iterator[_Tried]:
    for loss in islice(losses, MOST_CASES):
        yield loss, evacuator.replay(loss.hosts)
        if not budget.remaining:
            return


def _solved(
    evacuator: Evacuator, kinds: Sequence[int], tried: Sequence[_Tried], budget: Budget
) -> Iterator[Case]:
    solved: dict[Hashable, tuple[Counter[Hashable], int]] = {}
    keys = [tuple(sorted(kinds[host] for host in loss.hosts)) for loss, _ in tried]
    hard = len({key for key, (_, replay) in zip(keys, tried, strict=True) if replay.homeless})
    for key, (loss, replay) in zip(keys, tried, strict=True):
        guests, best, bound = evacuator.guests(loss.hosts), replay.valid, 0
        homeless, own = list(replay.homeless), True
        if homeless and key not in solved:
            part = budget.part(min(1, 4 / (hard - len(solved) + 3)))
            best, most = evacuator.best(loss.hosts, replay.valid, part)
            placed = {placement.request for placement in best}
            left = [guest for guest in guests if guest.name not in placed]
            homeless, bound = [guest.name for guest in left], len(guests) - most
            solved[key] = Counter(map(guest_kind, left)), bound
        elif homeless:
            unplaced, bound = solved[key][0].copy(), solved[key][1]
            if unplaced.total() < len(homeless):
                homeless, own = [], False
                for guest in guests:
                    unplaced[guest_kind(guest)] -= 1
                    homeless += [guest.name] * (unplaced[guest_kind(guest)] >= 0)
        yield Case(
            loss.name,
            tuple(evacuator.cloud.hosts[host].name for host in loss.hosts),
            loss.stands_for,
            len(guests),
            replay.homeless,
            replay.placements,
            tuple(homeless),
            bound,
            best if own else None,
        )


def _peaks(evacuator: Evacuator, case: Case) -> tuple[Peak, ...]:
    cloud, peaks = evacuator.cloud, []
    arriving: Counter[str] = Counter()
    for placement in case.policy_placements:
        arriving[placement.host] += cloud.request_named[placement.request].demand.flavor.ram
    for name, added in arriving.items():
        index = cloud.host_index[name]
        memory = cloud.hosts[index].hardware.root.inventories.get("MEMORY_MB")
        used = added + sum(server.demand.flavor.ram for server in evacuator.servers_on[index])
        peaks.append(Peak(name, used, memory.total if memory else 0))
    return tuple(sorted(peaks, key=lambda peak: -peak.used_mb / (peak.physical_mb or 1)))


def _omitted(cloud: Cloud, policy: Policy) -> Iterator[tuple[str, str]]:
    yield from ((c.not_modelled, c.text) for c in caveats(cloud))
    for demand in dict.fromkeys(server.demand for server in cloud.servers):
        for what in demand.not_modelled:
            yield what, f"{what} (flavor {demand.flavor.name}) is not modelled"
    members = Counter(s.group for s in cloud.servers if s.group and s.group.policy == "affinity")
    together = [group.name for group, count in members.items() if count > 1]
    if together and isinstance(policy, NovaPolicy):
        what = "Nova's refusal to move one member of an affinity group away from the others"
        yield what, f"{what} ({some_of(together)}) is not modelled: they move together"
