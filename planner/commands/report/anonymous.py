"""A report with the same figures and no names. Text that may hold a name is dropped."""

from collections.abc import Iterable
from dataclasses import replace

from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from instances.reshape.pseudonyms import COST_UNIT, Pseudonyms
from planner.commands.report.figures import KINDS
from planner.commands.report.report import (
    Alert,
    AuditError,
    CloudReport,
    FigureChange,
    FlavorRoom,
    PoolReport,
    ReportedMove,
    Survival,
)
from planner.questions.audit.codes import KINDS as FINDINGS
from planner.questions.effects import PoolState
from solvers import built_in_policies

_HIDDEN = "is hidden, since it may hold names: read it without --anonymize"


def anonymous(report: CloudReport, cloud: Cloud) -> CloudReport:
    """The analyses ran on the real names, which a nova.conf may refer to."""
    renaming = _Renaming(Pseudonyms(cloud.file_remainder))
    renaming.report(report)
    renaming.names.settle()
    return renaming.report(report)


class _Renaming:
    """Each method gives one part of a report under the stand-ins."""

    def __init__(self, names: Pseudonyms) -> None:
        self.names = names

    def report(self, report: CloudReport) -> CloudReport:
        plan, since = report.reclaim, report.since
        built_in = report.policy in (policy.name for policy in built_in_policies())
        return replace(
            report,
            name="cloud",
            policy=report.policy if built_in else "the given policy",
            cost_unit=report.cost_unit and COST_UNIT,
            reclaim=plan
            and replace(
                plan, moves=self._moves(plan.moves), stopped_guests=self._moves(plan.stopped_guests)
            ),
            pools=tuple(map(self._pool, report.pools)),
            errors=self._errors(report.errors),
            unfinished={part: f"The part `{part}` did not finish." for part in report.unfinished},
            caveats=tuple(_caveat(c, number) for number, c in enumerate(report.caveats, 1)),
            since=since
            and replace(
                since,
                alerts=tuple(map(self._alert, since.alerts)),
                changes=tuple(map(self._change, since.changes)),
            ),
            anonymized=True,
        )

    def _pool(self, pool: PoolReport) -> PoolReport:
        return replace(
            pool,
            name=self.names.of("pool", pool.name),
            resources=tuple(replace(r, name=self.names.custom(r.name)) for r in pool.resources),
            flavors=tuple(map(self._flavor, pool.flavors)),
            survival=self._survival(pool.survival),
            survival_after=self._survival(pool.survival_after),
            errors=self._errors(pool.errors),
            switch_off=tuple(map(self._host, pool.switch_off)),
            outside_ha=tuple(self.names.of("server", name) for name in pool.outside_ha),
            before=pool.before and self._state(pool.before),
            after=pool.after and self._state(pool.after),
        )

    def _state(self, state: PoolState) -> PoolState:
        fill = {self.names.custom(name): share for name, share in state.fill.items()}
        flavors = state.flavors_that_boot
        renamed = flavors and tuple(self.names.of("flavor", name) for name in flavors)
        return replace(state, fill=fill, flavors_that_boot=renamed)

    def _alert(self, alert: Alert) -> Alert:
        name = self.names.of("host" if alert.kind == "fatal_loss" else "flavor", alert.name)
        return Alert(alert.kind, self.names.of("pool", alert.pool), name)

    def _survival(self, survival: Survival) -> Survival:
        losses = (replace(loss, host=self._host(loss.host)) for loss in survival.losses)
        return replace(survival, losses=tuple(losses))

    def _host(self, name: str) -> str:
        return self.names.of("host", name)

    def _flavor(self, room: FlavorRoom) -> FlavorRoom:
        remedy = room.remedy and replace(room.remedy, moves=self._moves(room.remedy.moves))
        return replace(room, name=self.names.of("flavor", room.name), remedy=remedy)

    def _moves(self, moves: Iterable[ReportedMove]) -> tuple[ReportedMove, ...]:
        of, host = self.names.of, self._host
        return tuple(
            ReportedMove(
                of("server", m.server),
                host(m.source),
                host(m.target),
                m.downtime,
                of("project", m.project),
            )
            for m in moves
        )

    def _errors(self, errors: Iterable[AuditError]) -> tuple[AuditError, ...]:
        named = ((error.code, self.names.of("subject", error.subject)) for error in errors)
        return tuple(AuditError(c, name, f"{FINDINGS[c].title}: {name}") for c, name in named)

    def _change(self, change: FigureChange) -> FigureChange:
        subject = change.subject
        if subject and KINDS[change.figure].subject == "flavor":
            subject = self.names.of("flavor", subject)
        elif subject:
            subject = self.names.custom(subject)
        pool = change.pool and self.names.of("pool", change.pool)
        return replace(change, pool=pool, subject=subject)


def _caveat(caveat: Caveat, number: int) -> Caveat:
    """What it bears on stays, or a doubt would be lost."""
    fact = caveat.not_modelled and f"warning {number}"
    return Caveat(f"warning {number} {_HIDDEN}", caveat.bears_on, fact, aside=caveat.aside)
