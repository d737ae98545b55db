"""Finds the page that shows an answer."""

from dataclasses import replace
from importlib import import_module
from typing import Any, Protocol

from instances.formats.caveats import Caveat
from instances.formats.doubt import Doubt
from instances.model.names import some_of
from planner.report.blocks import Page, Text


class Report(Protocol):
    """A command's answer. It lives in the command's folder, beside the `view.py` that draws it."""

    @property
    def caveats(self) -> tuple[Caveat, ...]: ...

    @property
    def warnings(self) -> tuple[str, ...]: ...

    @property
    def doubt(self) -> Doubt: ...

    def to_dict(self) -> dict[str, Any]: ...


def page_of(report: Report, **options: object) -> Page:
    """The caveats and the doubt are added here, so that no view can leave them out."""
    view = import_module(f"{type(report).__module__.rpartition('.')[0]}.view")
    page: Page = view.page(report, **options)
    if doubt := report.doubt:
        unknown = (
            f"Unknown: this depends on what is not imported or modelled ({some_of(doubt.facts)})."
        )
        given = f"{unknown} On the facts given: {page.finding.text}"
        page = replace(page, finding=Text(given, "warning", page.finding.lines + 3))
    return replace(page, caveats=report.caveats)
