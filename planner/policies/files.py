"""Policies, weighers and Nova's filter classes from a Python file that the user names."""

import os
import re
import sys
import warnings
from contextlib import redirect_stdout
from functools import cache, partial
from hashlib import sha256
from types import ModuleType
from typing import NamedTuple

import cloudpickle

from instances import InputError, suggestion
from instances.formats.files import read_bytes
from solvers import NovaClass, Policy, Weigher

_SPEC = re.compile(r"(.+\.py):(\w+(?:,\w+)*)", re.DOTALL)


class CodeSpec(NamedTuple):
    """The parts of `BASE+FILE.py:NAME,NAME`, of which the base is optional."""

    base: str
    file: str
    names: list[str]


def code_spec(text: str) -> CodeSpec | None:
    """A path may have a `+` too, so the longest ending that is a file is the file."""
    if not (match := _SPEC.fullmatch(text)):
        return None
    head, names = match[1], list(dict.fromkeys(match[2].split(",")))
    starts = [0, *(n + 1 for n, letter in enumerate(head) if letter == "+")]
    start = next((n for n in starts if os.path.lexists(head[n:])), starts[-1])
    return CodeSpec(head[: max(start - 1, 0)], head[start:], names)


def load_code(file: str, name: str) -> Policy | Weigher | NovaClass:
    path = os.path.realpath(file)
    found = _attribute(file, name)
    if isinstance(found, Policy | Weigher):
        return found
    if nova_class := NovaClass.of(found, partial(_attribute, path, name)):
        return nova_class
    raise InputError(
        f"{name} is not a planner.Policy, a planner.Weigher, or a subclass of Nova's "
        "BaseHostFilter or BaseHostWeigher",
        file=file,
    )


def _attribute(file: str, name: str) -> object:
    source = read_bytes(file)
    try:
        defined = vars(_module(os.path.realpath(file), source))
    except (Exception, SystemExit) as error:
        cause = f"cannot load it: {type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError) and error.name == "nova":
            cause += "; install Nova and planner in one virtual environment"
        raise InputError(cause, file=file) from error
    if name not in defined:
        raise InputError(f"it defines no {name!r}{suggestion(name, defined)}", file=file)
    return defined[name]


@cache
def _module(path: str, source: bytes) -> ModuleType:
    """The file runs once, and can import the files beside it. Its name shadows no other module."""
    module = ModuleType(f"planner_policy_{sha256(os.fsencode(path) + source).hexdigest()[:16]}")
    module.__file__, folder = path, os.path.split(path)[0]
    sys.modules[module.__name__] = module
    if folder not in sys.path:
        sys.path.append(folder)
    # A stray print must not spoil --json, and Nova's libraries warn for pages as they load.
    with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
        exec(compile(source, path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # a worker process could not import it
    return module
