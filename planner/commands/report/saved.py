"""The schema of a saved report, as far as `--since` and Prometheus read it. Other keys pass."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict

from instances.errors import InputError, located
from instances.formats.fields import validated
from instances.formats.json_file import read_json
from planner.commands.report.report import CloudReport
from planner.sources import Document


class _Part(BaseModel):
    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, frozen=True)


class SavedRange(_Part):
    low: int | float
    high: int | float | None

    @property
    def exact(self) -> float | None:
        return self.low if self.low == self.high else None


class _Resource(_Part):
    name: str
    capacity: int
    free: int
    usable: SavedRange


class _Flavor(_Part):
    name: str
    scheduler: SavedRange


class _Loss(_Part):
    host: str


class _Survival(_Part):
    losses: tuple[_Loss, ...]
    undecided: int


class _RunOut(_Part):
    months: int
    scheduler: int | None
    scheduler_complete: bool


class SavedPool(_Part):
    name: str
    hosts: int
    servers: int
    cost: int | float
    resources: tuple[_Resource, ...]
    flavors: tuple[_Flavor, ...]
    survival: _Survival
    runs_out: _RunOut | None
    errors: tuple[object, ...]
    switch_off: tuple[str, ...]
    cost_freed: int | float


class _Plan(_Part):
    moves: tuple[object, ...]
    reserve: float | None = None
    months: int | None = None


class _Ratio(_Part):
    safe: float


class _Ratios(_Part):
    pool: str
    cpu: _Ratio | None
    memory: _Ratio | None


class _Spare(_Part):
    pool: str
    idle: int
    oversized: int


class _Rightsizing(_Part):
    judged: int
    pools: tuple[_Spare, ...]


class _Coverage(_Part):
    measured: int


class _Load(_Part):
    coverage: _Coverage


class SavedReport(_Part):
    name: str
    date: str
    cost_unit: str | None
    growth: float | None
    reclaim: _Plan | None
    pools: tuple[SavedPool, ...]
    errors: tuple[object, ...]
    unfinished: dict[str, str]
    anonymized: bool
    in_doubt: tuple[str, ...] = ()
    load: _Load | None = None
    ratios: tuple[_Ratios, ...] | None = None
    rightsizing: _Rightsizing | None = None


def saved(source: Document | CloudReport) -> SavedReport:
    """Today's report is read as an earlier one is, so that both give the same figures."""
    given = source.to_dict() if isinstance(source, CloudReport) else source
    with located(file="" if isinstance(given, Mapping) else given):
        document = given if isinstance(given, Mapping) else read_json(given)
        if not isinstance(document, Mapping) or "pools" not in document or "date" not in document:
            raise InputError("--since takes the JSON that `planner report` wrote; this is not one")
        return validated(SavedReport, document)
