"""Slow imports wait until they are needed. The contracts in pyproject.toml hold the layers."""

import subprocess
import sys

SLOW = {"ortools", "numpy", "pydantic", "networkx", "numba"}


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


def test_a_plain_regret_does_not_wait_for_scipy():
    assert "scipy" not in packages_loaded_by("-m", "planner", "regret", "example:edge-site")


def test_loading_an_instance_does_not_load_the_solver():
    loaded = packages_loaded_by("-c", "import planner; planner.load('example:edge-site')")
    assert "pydantic" in loaded
    assert "ortools" not in loaded
