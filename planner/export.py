"""Writes an answer of the Python API in the formats that the commands offer."""

from typing import Literal

from instances.errors import InputError
from instances.formats.json_file import json_text
from instances.formats.result import Result
from planner.commands.report.report import CloudReport
from planner.questions.packing.report import PackingReport
from planner.report.csv_text import csv_text
from planner.report.html import html_text
from planner.report.pages import Report, page_of
from planner.report.terminal import terminal_text
from planner.sources import InstanceSource, load


def render(
    answer: Report,
    format: Literal["text", "html", "csv", "json", "prometheus"] = "text",
    *,
    instance: InstanceSource | None = None,
) -> str:
    """What the command would print or write. A `Result` also needs its `instance`."""
    if format == "json":
        return json_text(answer.to_dict())
    if format == "prometheus" and isinstance(answer, CloudReport):
        from planner.commands.report.prometheus import prometheus_text

        return prometheus_text(answer)
    if isinstance(answer, Result):
        if instance is None:
            raise InputError("a result is drawn on its cloud; give the instance too")
        answer = PackingReport(load(instance), answer)
    renderers = {"text": terminal_text, "html": html_text, "csv": csv_text}
    if format not in renderers:
        raise InputError(f"the format must be text, html, csv or json; got {format!r}")
    return renderers[format](page_of(answer))
