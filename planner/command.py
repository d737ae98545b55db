"""Makes a command of a function that returns a report: its output options, files and exit code."""

import inspect
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from typer import Exit

from planner.options import READS, WRITES, AsJson, CsvFile, HtmlFile, OutputFile
from planner.outputs import STANDARD_OUTPUT, check_outputs, complain, deliver
from planner.run import attended

if TYPE_CHECKING:
    from planner.report.pages import Report

UNDECIDED = 3
"""The exit code of an answer that a missing fact or the time limit leaves open."""
_SEARCH = {"policy": None, "release": None, "time_limit": 60, "workers": None, "seed": 0}
_OUTPUT_OPTIONS = {
    "as_json": (AsJson, False),
    "output": (OutputFile, None),
    "csv": (CsvFile, None),
    "html": (HtmlFile, None),
}


@dataclass(frozen=True)
class Reply:
    """What a command hands back. `view_options` are keyword arguments for its view's `page`."""

    report: "Report"
    exit_code: int = 0
    files: Mapping[Path, str] = field(default_factory=dict)
    """The text of each further file to write, such as a changed instance."""
    messages: Sequence[tuple[str, str]] = ()
    """A severity and a sentence each, for standard error."""
    view_options: Mapping[str, object] = field(default_factory=dict)


def command(function: Callable[..., Reply | None]) -> Callable[..., None]:
    """Add `--json`, `-o`, `--csv` and `--html`, and run the function with progress and Ctrl-C.

    No output may overwrite an option that is marked READS. An option marked WRITES is one more
    output, and if it is named `output`, it takes the place of the usual `-o`.
    """
    own = dict(inspect.signature(function).parameters)
    if search := own.pop("search", None):
        kinds = get_args(search.annotation)[0].__annotations__
        own |= {name: _option(name, kinds[name], v) for name, v in _SEARCH.items() if name in kinds}
    added = [_option(name, *entry) for name, entry in _OUTPUT_OPTIONS.items() if name not in own]

    def marked(mark: object) -> list[str]:
        return [n for n, p in own.items() if mark in getattr(p.annotation, "__metadata__", ())]

    @wraps(function)
    def invoke(**given: Any) -> None:
        document = None if "output" in marked(WRITES) else given["output"]
        json_to = {path for path in (document, given["as_json"] and STANDARD_OUTPUT) if path}
        written = (*json_to, *(given[name] for name in ("csv", "html", *marked(WRITES))))
        read = (given[name] for name in marked(READS))
        check_outputs(written, *(s for v in read for s in (v if isinstance(v, list) else [v])))
        with attended() as invocation:
            reply = function(**{name: given[name] for name in own})
        if reply:
            ending = "Interrupted after" if invocation.interrupted else "Took"
            took = f"{ending} {time.monotonic() - invocation.started:.1f} s."
            _deliver(reply, json_to, given["csv"], given["html"], took)
            if invocation.interrupted:
                complain("interrupted", "this is the best answer so far")
            for message in reply.messages:
                complain(*message)
            raise Exit(reply.exit_code or UNDECIDED * bool(reply.report.doubt))

    signature = inspect.Signature([*own.values(), *added])
    invoke.__signature__ = signature  # type: ignore[attr-defined]
    invoke.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
    return invoke


def _option(name: str, kind: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


def _deliver(
    reply: Reply, json_to: set[Path], csv: Path | None, html: Path | None, took: str
) -> None:
    """Write the files, and then print the page unless one of them took standard output."""
    # These are imported late, so that `--help` does not wait for them.
    from instances.formats.json_file import json_text
    from planner.report.blocks import Section, Text
    from planner.report.csv_text import csv_text
    from planner.report.pages import page_of

    page = cache(lambda: page_of(reply.report, **reply.view_options))
    files = dict(reply.files)
    if files:  # A command may derive the name of a file, which no option then shows.
        check_outputs([*files, *json_to, csv, html])
    if json_to:
        files |= dict.fromkeys(json_to, json_text(reply.report.to_dict()))
    if csv:
        files[csv] = csv_text(page())
    if html:
        from planner.report.html import html_text

        files[html] = html_text(page())
    for path in sorted(files, key=lambda path: path == STANDARD_OUTPUT):
        deliver(files[path], path)
    if STANDARD_OUTPUT in files:
        aside = {caveat.text for caveat in reply.report.caveats if caveat.aside}
        for warning in (text for text in reply.report.warnings if text not in aside):
            complain("warning", warning)
        return
    from rich.console import Console

    from planner.report.terminal import terminal_text

    saved = f"Saved in {', '.join(map(str, files))}" if files else "--json and --html give more."
    footer = Text(f"{took} {saved}" if files or page().subject else "", "quiet", 2)
    closing = Section("", (page().closing, footer))
    deliver(terminal_text(replace(page(), closing=closing), Console(file=sys.stdout)))
