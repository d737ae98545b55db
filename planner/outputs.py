"""Where a command's answer goes: standard output, standard error, or a file."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from instances.errors import InputError
from instances.formats.files import write_text
from instances.formats.json_file import collector_paused, json_text
from planner.report.words import counted, printable
from planner.sources import locate

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

    from instances.formats.schema import Instance

STANDARD_OUTPUT = Path("-")


def check_output(output: Path | None, *inputs: str | Path) -> None:
    """Refuse, before the work starts, a file that could not or should not be written."""
    if output is None or output == STANDARD_OUTPUT:
        return
    try:
        if output.is_dir():
            raise InputError("cannot write it: it is a folder", file=output)
        if output.exists() and not os.access(output, os.W_OK):
            raise InputError("cannot write it: it is read-only", file=output)
        if output.is_file() and any(_holds(source, output) for source in inputs):
            raise InputError("it is an input of this command; write to another file", file=output)
        if output.is_file() or not output.exists():  # not a device or a pipe
            tempfile.TemporaryFile(dir=os.path.realpath(output.parent)).close()
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", file=output) from None


def check_outputs(outputs: Iterable[Path | None], as_json: bool, *inputs: str | None) -> None:
    """The JSON's file comes first. An input may be a policy's folder, or have options."""
    document, *others = outputs
    if as_json and document != STANDARD_OUTPUT:
        others.append(STANDARD_OUTPUT)
    given = [source for source in inputs if source]
    named = given + [
        source.rpartition(":")[0] for source in given if "=" in source and ":" in source
    ]
    in_folders = [file for source in named for file in _conf_files(source)]
    taken = set()
    for output in filter(None, (document, *others)):
        check_output(output, *named, *in_folders)
        place = "standard output" if output == STANDARD_OUTPUT else os.path.realpath(output)
        if place in taken:
            raise InputError("two outputs would go there; give each its own file", file=place)
        taken.add(place)


def _conf_files(folder: str) -> Iterable[Path]:
    return Path(folder).rglob("*.conf") if os.access(folder, os.X_OK) else ()


def saved_in(*outputs: Path | None) -> str:
    files = ", ".join(str(output) for output in outputs if output)
    return f"Saved in {files}" if files else ""


def _holds(source: str | Path, file: Path) -> bool:
    path = Path(locate(source))
    return os.access(path, os.F_OK) and path.samefile(file)  # a policy's name may be no path


def deliver(text: str, output: Path | None) -> None:
    """To the file if there is one, and otherwise to standard output."""
    if output is None or output == STANDARD_OUTPUT:
        print_text(text)
    else:
        write_text(output, text)


def deliver_document(
    build: Callable[[], Mapping[str, Any]], output: Path | None, as_json: bool
) -> bool:
    """Honour `-o` and `--json`. True if standard output is still free for a summary."""
    if output is None and not as_json:
        return True
    with collector_paused():
        document = build()
        text = json_text(document)
    if output is not None and output != STANDARD_OUTPUT:
        write_text(output, text)
        if not as_json:
            return True
    print_text(text)
    warn(document.get("warnings", ()))
    return False


def deliver_instance(instance: Instance, output: Path | None) -> None:
    deliver(instance.to_json(), output)
    warn(instance.notes)
    if output is not None and output != STANDARD_OUTPUT:
        hosts, requests = (
            sum(1 if spec.count is None else spec.count for spec in specs)
            for specs in (instance.hosts, instance.requests)
        )
        sizes = f"{counted(hosts, 'host')} and {counted(requests, 'request')}"
        _write(sys.stderr, printable(f"Wrote {sizes} to {output}") + "\n")


def standard_console() -> Console:
    from planner.terminal.layout import console_for

    return console_for(sys.stdout)


def show(report: RenderableType, crop: bool = True) -> None:
    console = standard_console()
    with console.capture() as captured:
        console.print(report, crop=crop)
    print_text("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def print_text(text: str) -> None:
    _write(sys.stdout, text)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        complain("warning", warning)


def complain(severity: str, message: str) -> None:
    _write(sys.stderr, f"{severity}: {printable(message)}\n")


def _write(stream: TextIO, text: str) -> None:
    """A reader that has left, such as `head`, is no error and changes no exit code."""
    try:
        stream.write(text.encode(stream.encoding, "replace").decode(stream.encoding))
        stream.flush()
    except OSError as error:
        # Python flushes again as it exits, and would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write it: {error.strerror}", file="standard output") from None
