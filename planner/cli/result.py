"""Handing over one packing, for `solve` and `simulate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from planner.outputs import (
    STANDARD_OUTPUT,
    deliver,
    deliver_document,
    saved_in,
    show,
    standard_console,
    warn,
)

if TYPE_CHECKING:
    from instances.formats.result import Result
    from instances.model.cloud import Cloud


def deliver_result(
    cloud: Cloud, result: Result, took: str, as_json: bool, output: Path | None, html: Path | None
) -> None:
    from planner.commands.solve.view import summary

    free = deliver_document(result.to_dict, output, as_json)
    if html:
        from planner.html.pages import result_page

        deliver(result_page(cloud, result), html)
    if html == STANDARD_OUTPUT:
        warn(result.warnings)
    elif free:
        rest = saved_in(output, html) or "--json or -o FILE gives the whole result."
        show(summary(standard_console(), cloud, result, f"{took} {rest}"))
