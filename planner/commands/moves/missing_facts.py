"""What missing facts leave of an answer about moves."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from instances import Bearing, Caveat, Cloud, Figure, Objective, merged, some_of
from planner.commands.moves.report import MovesReport
from solvers import MoveOutcome, Policy


def judged(
    cloud: Cloud,
    policy: Policy,
    question: str,
    outcome: MoveOutcome,
    flavor: str | None,
    remarks: Iterable[Caveat] = (),
) -> MovesReport:
    """A search's outcome as an answer. `flavor` is that of the new guests, if there are any."""
    report = MovesReport(
        cloud,
        policy.name,
        question,
        outcome.status,
        outcome.objectives,
        outcome.plan,
        outcome.reason,
        merged(cloud.caveats, outcome.caveats, remarks),
        outcome.curve,
        outcome.largest_safe_wave,
    )
    return _qualified(report, policy, flavor)


def _qualified(report: MovesReport, policy: Policy, flavor: str | None) -> MovesReport:
    """The status is `unknown` where a missing fact may forbid the plan or beat the bound."""
    cloud, plan = report.cloud, report.plan
    caveats = merged(report.caveats, policy.start(cloud.emptied()).caveats(), _in_flight(report))
    new = [cloud.guest(flavor)] if flavor else []
    guests = [*(server.as_request() for server in cloud.servers), *new]
    placed = [move.placement for move in plan.moves]
    placed += [replace(at, request=guest.name) for at in plan.placements[:1] for guest in new]
    bearing = Bearing(cloud).on(caveats, guests, placed)
    # A fact that is not about certain guests, such as a missing server, bears even on no moves.
    kept = (
        new if old.needs or old.flavors else old for old, new in zip(caveats, bearing, strict=True)
    )
    report = replace(report, caveats=tuple(kept))
    if Figure.BOUND in report.doubt:
        objectives = {name: Objective(entry.value) for name, entry in report.objectives.items()}
        largest = report.largest_safe_wave and Objective(report.largest_safe_wave.value)
        report = replace(report, objectives=objectives, largest_safe_wave=largest)
    return replace(report, status="unknown") if report.doubt else report


def _in_flight(report: MovesReport) -> Iterator[Caveat]:
    """A server that is being migrated may end on either host, so neither is known to be empty."""
    drained = {*report.emptied, *(host for wave in report.waves for host in wave.hosts)}
    ends = ((m.server, (m.source, m.destination)) for m in report.cloud.migrations or ())
    if servers := [server for server, hosts in ends if not drained.isdisjoint(hosts)]:
        text = f"a migration in flight may end on a drained host: {some_of(servers)}"
        yield Caveat(text, (Figure.BEST,), "where migrations in flight end")
