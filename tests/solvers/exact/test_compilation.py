"""The cache of the compiled search, and a solve that finds it empty."""

import logging
import os
import signal

import pytest

import planner
from solvers.exact.local_search import compilation
from tests import fleets


@pytest.fixture(autouse=True)
def fresh_install(monkeypatch, tmp_path):
    remembered = compilation.cache_folder, compilation._start_compiling, compilation._say_once
    monkeypatch.setenv("PLANNER_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("solvers.exact.local_search.steps.is_loaded", lambda: False)
    monkeypatch.setattr("solvers.exact.search.is_loaded", lambda: False)
    for function in remembered:
        function.cache_clear()
    yield
    if compilation._start_compiling.cache_info().currsize:
        compiler = compilation._start_compiling()
        os.kill(compiler.pid, signal.SIGKILL)
        compiler.wait()
    for function in remembered:
        function.cache_clear()


def test_the_first_large_solve_says_once_that_it_compiles_and_answers_without_waiting(caplog):
    cloud, steps = fleets.private(100, 1), set()
    with caplog.at_level(logging.WARNING, "planner"):
        result = planner.solve(cloud, time_limit=6, on_progress=lambda p: steps.add(p.step))
    assert [message[:15] for message in caplog.messages] == ["note: compiling"]
    assert "overload search" not in steps
    assert fleets.score(cloud, result.to_dict())[0] == len(cloud["requests"])


def test_a_cache_that_cannot_be_written_gives_way_to_a_private_one(tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    folder = compilation.cache_folder()
    assert folder.parent == tmp_path / f"planner-{os.getuid()}"
    assert folder.parent.stat().st_mode & 0o777 == 0o700


def test_a_temporary_folder_that_others_can_write_to_is_not_used(tmp_path, caplog):
    (tmp_path / "cache").write_text("a file is in the way")
    (tmp_path / f"planner-{os.getuid()}").mkdir()
    (tmp_path / f"planner-{os.getuid()}").chmod(0o777)
    assert not compilation.ready_or_start_compiling()
    assert "PLANNER_CACHE_DIR" in caplog.text
