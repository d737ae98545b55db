"""Where text goes: standard output, standard error, or a file that was checked beforehand."""

from __future__ import annotations

import os
import shlex
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from instances.errors import InputError
from instances.examples import EXAMPLE_PREFIX, locate
from instances.formats.files import write_text
from planner.report.words import counted, printable

if TYPE_CHECKING:
    from instances.formats.schema import Instance

STANDARD_OUTPUT = Path("-")


def check_outputs(outputs: Iterable[Path | None], *inputs: str | Path | None) -> None:
    """Refuse, before the work starts, files that could not or should not be written.

    An input may be a policy: `PATH:KEY=VALUE` protects PATH, and a folder its `.conf` files.
    """
    named = [source for source in inputs if source]
    named += [s.rpartition(":")[0] for s in map(str, named) if "=" in s and ":" in s]
    named += [f for s in map(str, named) if ".py:" in s for f in _policy_files(s)]
    named += [f for s in named if s and os.access(s, os.X_OK) for f in Path(s).rglob("*.conf")]
    taken = set()
    for output in filter(None, outputs):
        place = "standard output"
        if output != STANDARD_OUTPUT:
            place = os.path.realpath(output)
            _check_file(output, named)
        if place in taken:
            raise InputError("two outputs would go there; give each its own file", file=place)
        taken.add(place)


def _policy_files(spec: str) -> list[str]:
    """What may be a file in `BASE+FILE.py:NAME`."""
    return [part.partition(":")[0] for part in (spec, *spec.split("+"))]


def _check_file(output: Path, inputs: Iterable[str | Path]) -> None:
    try:
        if output.is_dir():
            raise InputError("cannot write it: it is a folder", file=output)
        if output.exists() and not os.access(output, os.W_OK):
            raise InputError("cannot write it: it is read-only", file=output)
        paths = (Path(locate(source)) for source in inputs)
        if output.is_file() and any(os.access(p, os.F_OK) and p.samefile(output) for p in paths):
            raise InputError("it is an input of this command; write to another file", file=output)
        if output.is_file() or not output.exists():  # It is no device or pipe.
            tempfile.TemporaryFile(dir=os.path.realpath(output.parent)).close()
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", file=output) from None


def deliver(text: str, output: Path | None = None) -> None:
    """Write the text to the file if there is one, and otherwise to standard output."""
    if output is not None and output != STANDARD_OUTPUT:
        write_text(output, text)
    elif sys.stdout is None:
        raise InputError("cannot write it: it is closed", file="standard output")
    else:
        _write(sys.stdout, text)


def deliver_instance(instance: Instance, output: Path | None) -> None:
    deliver(instance.to_json(), output)
    for note in instance.notes:
        complain("warning", note)
    if output is not None and output != STANDARD_OUTPUT:
        hosts, servers, requests = (
            sum(1 if spec.count is None else spec.count for spec in specs)
            for specs in (instance.hosts, instance.servers, instance.requests)
        )
        running = f", {counted(servers, 'running server')}" if servers else ""
        sizes = f"{counted(hosts, 'host')}{running} and {counted(requests, 'request')}"
        remark(f"Wrote {sizes} to {output}")


def deliver_import(instance: Instance, output: Path | None) -> None:
    """Write an imported instance, and name the command to run on its file next."""
    deliver_instance(instance, output)
    if output is not None and output != STANDARD_OUTPUT:
        command = "regret" if instance.requests else "report"
        path = f"./{output}" if str(output).startswith(("-", EXAMPLE_PREFIX)) else str(output)
        remark(f"Next: planner {command} {shlex.quote(path)}")


def remark(line: str) -> None:
    _write(sys.stderr, printable(line) + "\n")


def complain(severity: str, message: str) -> None:
    _write(sys.stderr, f"{severity}: {printable(message)}\n")


def _write(stream: TextIO, text: str) -> None:
    """A closed pipe, as after `| head`, is no error and changes no exit code."""
    try:
        stream.write(text.encode(stream.encoding, "replace").decode(stream.encoding))
        stream.flush()
    except OSError as error:
        discard(stream)
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write it: {error.strerror}", file="standard output") from None


def discard(stream: TextIO) -> None:
    """Give up on a stream that failed. Python flushes it as it exits, and would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
