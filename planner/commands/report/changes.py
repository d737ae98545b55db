"""Reads an earlier report, and lists the figures that have changed since."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import BaseModel, ConfigDict

from instances import EVERY_FIGURE, Caveat, InputError, located
from instances.formats.fields import validated
from instances.formats.json_file import read_json
from planner.commands.report.figures import figures
from planner.commands.report.report import (
    AuditError,
    Change,
    CloudReport,
    Comparison,
    PoolReport,
    Reclaimed,
)
from planner.sources import Document


class _Earlier(BaseModel):
    """What is compared of a report's JSON. Its other keys are passed over."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)

    name: str
    date: str
    cost_unit: str | None
    growth: float | None
    reclaim: Reclaimed | None
    pools: tuple[PoolReport, ...]
    errors: tuple[AuditError, ...]
    unfinished: dict[str, str]
    anonymized: bool


def read_earlier(source: Document | CloudReport) -> CloudReport:
    if isinstance(source, CloudReport):
        return source
    with located(file="" if isinstance(source, Mapping) else source):
        document = source if isinstance(source, Mapping) else read_json(source)
        if not isinstance(document, Mapping) or "pools" not in document:
            raise InputError("--since takes the JSON that `planner report` wrote; this is not one")
        fields = dict(validated(_Earlier, document))
    in_doubt = [Caveat("", EVERY_FIGURE, "a missing fact")] * bool(document.get("in_doubt"))
    return CloudReport(policy="", caveats=tuple(in_doubt), **fields)


def compared(report: CloudReport, earlier: CloudReport) -> CloudReport:
    """The report with its changes. A figure that either report left open is not compared."""
    before, now = figures(earlier), figures(report)
    remarks, skipped = [], set[str]()
    if earlier.anonymized:
        remarks.append("the earlier report hides its names, so only totals are compared")
    elif earlier.name != report.name:
        remarks.append(f"the earlier report is on {earlier.name}")
    if earlier.cost_unit != report.cost_unit:
        remarks.append("the earlier report has another unit of cost, so costs are not compared")
        skipped |= {"cost", "reclaimable_cost"}
    if earlier.growth != report.growth:
        skipped.add("full_months")
    changes = [
        Change(*key, before.get(key), now.get(key))
        for key in now | before
        if key.figure not in skipped and not (key.pool and earlier.anonymized)
        if None not in (before.get(key, 0), now.get(key, 0)) and before.get(key) != now.get(key)
    ]
    caveats = (*report.caveats, *map(Caveat, remarks))
    return replace(report, since=Comparison(earlier.date, tuple(changes)), caveats=caveats)
