"""No pattern backtracks without bound on a long line."""

import ast
import importlib
import re
from pathlib import Path

import pytest

import instances
from tests.fuzz.mutations import no_hang

ROOT = Path(instances.__file__).parent
LENGTH = 60_000  # squared, it takes many seconds
STARTS = ("", "a", "a='',")
UNITS = (" ", "\r", "a", "0", "-+", "a ", "a=", "1.", "',", "_")
METHODS = ("match", "fullmatch", "search", "sub", "split", "findall", "finditer")
ON_SHORT_TEXT = {"order_rows._SIZE"}  # its caller cuts the text to the length of a name


def uses():
    """Each call of `re.METHOD("literal", ...)` or `CONSTANT.METHOD(...)` in the readers."""
    for path in sorted(ROOT.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.Call(ast.Attribute(ast.Name(owner), method), [first, *_]) if (
                    method in METHODS
                ):
                    if owner == "re" and isinstance(first, ast.Constant):
                        yield f"{path.stem}:{node.lineno}", re.compile(first.value), method
                    elif isinstance(found := _constant(path, owner), re.Pattern):
                        yield f"{path.stem}.{owner}", found, method


def _constant(path, name):
    module = ".".join(path.relative_to(ROOT.parent).with_suffix("").parts)
    return getattr(importlib.import_module(module), name, None)


USES = {
    f"{name}.{method}": (pattern, method)
    for name, pattern, method in uses()
    if name not in ON_SHORT_TEXT
}


def test_the_patterns_are_found():
    assert {"rows._PAIR.match", "log_records._HEADER.search"} <= USES.keys()


@pytest.mark.parametrize("name", USES)
def test_long_lines(name):
    pattern, method = USES[name]
    run = getattr(pattern, method if method.endswith("match") else "findall")
    for start in STARTS if method.endswith("match") else [""]:
        for unit in UNITS:
            with no_hang(1):
                run(start + unit * (LENGTH // len(unit)) + "\0'")
