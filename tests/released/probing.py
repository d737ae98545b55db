"""These helpers run the program, and compare what it does with a recording."""

import io
import json
import shlex
import shutil
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from math import isclose
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import planner.cli

RECORDINGS = Path(__file__).parent / "format-1"

# Which keys these mappings have depends on which of several equally good answers is found.
KEYED_BY_NAME = {"pci", "providers", "partitions", "hosts", "changes", "weights"}


@contextmanager
def among_the_files():
    """Work in a scratch folder that holds a copy of the written and the stored files."""
    with TemporaryDirectory() as folder, chdir(folder):
        for part in "written", "stored":
            shutil.copytree(RECORDINGS / part, folder, dirs_exist_ok=True)
        yield


def run(line):
    """Run a command in this process, and return its exit code and standard output."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    code, argv = 0, ["planner", *shlex.split(line)]
    with patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
        try:
            planner.cli.main()
        except SystemExit as stop:
            code = stop.code or 0
    sys.stderr.write(err.buffer.getvalue().decode())
    return code, out.buffer.getvalue().decode()


def key_paths(value, path="", keyed_by_name=False):
    """Yield each path in a JSON document, and again with its type unless the value is null."""
    yield path
    if isinstance(value, dict):
        yield f"{path}: object"
        for key, item in value.items():
            step = "*" if keyed_by_name else key
            yield from key_paths(item, f"{path}.{step}", key in KEYED_BY_NAME)
    elif isinstance(value, list):
        yield f"{path}: array"
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif value is not None:
        yield f"{path}: " + {bool: "boolean", str: "string"}.get(type(value), "number")


def pick(document, paths):
    """Return the values at these dotted paths. A step through a list applies to every item."""

    def follow(value, steps):
        if not steps or value is None:
            return value
        if isinstance(value, list):
            return [follow(item, steps) for item in value]
        return follow(value[steps[0]], steps[1:])

    return {path: follow(document, path.split(".")) for path in paths.split()}


def breaks(old, new, path=""):
    """Yield what was removed or changed. A mapping may gain keys, and a list under `has` items."""
    if path.endswith("/has"):
        yield from (f"{path}: {item} is gone" for item in old if item not in new)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from breaks(old[key], new[key], f"{path}/{key}")
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from breaks(*pair, f"{path}/{index}")
    elif {type(old), type(new)} <= {int, float}:
        if not isclose(old, new, abs_tol=1e-6):
            yield f"{path} was {old} and is {new}"
    elif old != new or type(old) is not type(new):
        yield f"{path} was {old!r} and is {new!r}"


def observe(probe):
    """Run a probe, and return what it saw as plain JSON values."""
    with among_the_files():
        return json.loads(json.dumps(probe()))


def recorded(name):
    return json.loads((RECORDINGS / f"{name}.json").read_text())
