"""A report with the same figures and no names. Text that may hold a name is dropped."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from instances.model.overload import Overload
from instances.reshape.pseudonyms import COST_UNIT, Pseudonyms
from planner.commands.report.figures import KINDS
from planner.commands.report.report import (
    Alert,
    AuditError,
    CloudReport,
    FigureChange,
    FlavorRoom,
    PoolReport,
    PoolResource,
    ReportedMove,
    UnsurvivedLoss,
)
from planner.questions.audit.codes import KINDS as FINDINGS
from planner.questions.effects import PoolState
from planner.questions.forecast import Forecast
from planner.questions.growth import PoolGrowth
from planner.questions.load import LoadState
from planner.questions.ratios import PoolRatios, SafeRatio
from planner.questions.rightsizing import PoolSpare, ProjectSpare, SpareServer
from solvers import built_in_policies

_HIDDEN = "is hidden, since it may hold names: read it without --anonymize"
# The fields that hold a name, or several, and what those name.
_NAMES: dict[type, dict[str, str]] = {
    PoolReport: {"name": "pool", "switch_off": "host", "outside_ha": "server"},
    PoolGrowth: {"pool": "pool"},
    PoolState: {"flavors_that_boot": "flavor"},
    FlavorRoom: {"name": "flavor"},
    LoadState: {"lost_host": "host"},
    Overload: {"hottest": "host"},
    PoolRatios: {"pool": "pool"},
    SafeRatio: {"closes": "host"},
    PoolSpare: {"pool": "pool"},
    ProjectSpare: {"project": "project"},
    SpareServer: {"name": "server", "flavor": "flavor", "would_do": "flavor"},
    UnsurvivedLoss: {"host": "host"},
    ReportedMove: {"server": "server", "source": "host", "target": "host", "project": "project"},
    AuditError: {"subject": "subject"},
    Alert: {"pool": "pool"},
    FigureChange: {"pool": "pool"},
}


def anonymous(report: CloudReport, cloud: Cloud) -> CloudReport:
    """The analyses ran on the real names, which a nova.conf may refer to."""
    names = Pseudonyms(cloud.file_remainder)
    _renamed(report, names)  # The first pass only collects the names.
    names.settle()
    built_in = report.policy in (policy.name for policy in built_in_policies())
    renamed: CloudReport = _renamed(report, names)
    return replace(
        renamed,
        name="cloud",
        policy=report.policy if built_in else "the given policy",
        cost_unit=report.cost_unit and COST_UNIT,
        unfinished={part: f"The part `{part}` did not finish." for part in report.unfinished},
        caveats=tuple(_caveat(c, number) for number, c in enumerate(report.caveats, 1)),
        anonymized=True,
    )


def _renamed(part: Any, names: Pseudonyms, kind: str = "") -> Any:
    """A part of a report under the stand-ins. If it is a name, `kind` says of what."""
    if isinstance(part, tuple):
        return tuple(_renamed(entry, names, kind) for entry in part)
    if kind and part is not None:
        return names.of(kind, part)
    if not is_dataclass(part) or isinstance(part, type):
        return part
    kinds = _NAMES.get(type(part), {})
    own = {
        f.name: _renamed(getattr(part, f.name), names, kinds.get(f.name, "")) for f in fields(part)
    }
    return replace(part, **own | _other_fields(part, names))


def _other_fields(part: object, names: Pseudonyms) -> dict[str, object]:
    """Those that hold free text or a resource class, or whose kind of name varies."""
    match part:
        case PoolResource(name=name):
            return {"name": names.custom(name)}
        case Forecast(resource=str(resource)):
            return {"resource": names.custom(resource)}
        case PoolState(fill=fill):
            return {"fill": {names.custom(name): share for name, share in fill.items()}}
        case ReportedMove():
            return {"downtime_reason": ""}
        case AuditError(code=code, subject=subject):
            return {"message": f"{FINDINGS[code].title}: {names.of('subject', subject)}"}
        case Alert(kind=kind, name=name):
            return {"name": names.of("host" if kind == "fatal_loss" else "flavor", name)}
        case FigureChange(figure=figure, subject=str(subject)):
            is_flavor = KINDS[figure].subject == "flavor"
            return {"subject": names.of("flavor", subject) if is_flavor else names.custom(subject)}
    return {}


def _caveat(caveat: Caveat, number: int) -> Caveat:
    """What it bears on stays, or a doubt would be lost."""
    fact = caveat.not_modelled and f"warning {number}"
    return Caveat(f"warning {number} {_HIDDEN}", caveat.bears_on, fact, aside=caveat.aside)
