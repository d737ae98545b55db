"""Imports point one way, and the slow ones wait until they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SLOW = {"ortools", "numpy", "pydantic", "networkx", "numba"}


def imported_by(folder):
    """Every module that the files in a folder import, with one file that does."""
    found = {}
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found |= {alias.name: path for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                package = path.relative_to(ROOT).parts[: -node.level]
                module = ".".join(filter(None, (*package, node.module)))
                found |= {f"{module}.{alias.name}": path for alias in node.names}
    assert found
    return found


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("instances", ("solvers", "planner", "tests")),
        ("solvers", ("planner", "tests")),
        ("planner", ("tests",)),
        ("solvers/verify", ("solvers.exact",)),
    ],
)
def test_imports_point_down(folder, forbidden):
    prefixes = tuple(f"{name}." for name in forbidden)
    imports = imported_by(folder)
    assert {name: file for name, file in imports.items() if f"{name}.".startswith(prefixes)} == {}


def packages_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}


def test_help_loads_no_slow_library():
    loaded = packages_loaded_by("-m", "planner", "--help")
    assert "typer" in loaded
    assert not loaded & SLOW


def test_a_tiny_instance_does_not_wait_for_the_compiled_search():
    loaded = packages_loaded_by("-m", "planner", "solve", "example:edge-site")
    assert "ortools" in loaded
    assert "numba" not in loaded


def test_loading_an_instance_does_not_load_the_solver():
    loaded = packages_loaded_by("-c", "import planner; planner.load('example:edge-site')")
    assert "pydantic" in loaded
    assert "ortools" not in loaded
