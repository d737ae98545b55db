"""The cache of the compiled search, and a solve that finds it empty."""

import logging
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import planner
from solvers import code_cache
from solvers.code_cache import CompiledCode
from solvers.exact.local_search.jit import SEARCH
from tests import fleets

FILLED = SEARCH.folder


@pytest.fixture(autouse=True)
def compilers(monkeypatch, tmp_path):
    """A fresh installation, and the processes that start to compile in it."""
    started = []

    class Compiler(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Compiler)
    monkeypatch.setenv("PLANNER_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("solvers.exact.local_search.steps.is_loaded", lambda: False)
    monkeypatch.setattr("solvers.exact.search.is_loaded", lambda: False)
    del SEARCH.folder
    code_cache._say_once.cache_clear()
    yield started
    SEARCH.folder = FILLED
    for compiler in started:
        os.kill(compiler.pid, signal.SIGKILL)
        compiler.wait()


@pytest.fixture
def filled_cache(tmp_path):
    """A copy of the suite's own compiled search, in the fresh installation's cache."""
    return shutil.copytree(FILLED, tmp_path / "cache" / FILLED.name)


def is_ready():
    return SEARCH.ready_or_start_compiling("solvers.exact.local_search.precompile")


def test_the_first_large_solve_says_once_that_it_compiles_and_answers_without_waiting(caplog):
    cloud, steps = fleets.private(100, 1), set()
    with caplog.at_level(logging.WARNING, "planner"):
        result = planner.solve(cloud, time_limit=6, on_progress=lambda p: steps.add(p.step))
    assert [message[:15] for message in caplog.messages] == ["note: compiling"]
    assert "overload search" not in steps
    assert fleets.score(cloud, result.to_dict())[0] == len(cloud["requests"])


def test_a_cache_that_cannot_be_written_gives_way_to_a_private_one(tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    folder = SEARCH.folder
    assert folder.parent == tmp_path / f"planner-{os.getuid()}"
    assert folder.parent.stat().st_mode & 0o777 == 0o700


def test_a_temporary_folder_that_others_can_write_to_is_not_used(tmp_path, caplog):
    (tmp_path / "cache").write_text("a file is in the way")
    (tmp_path / f"planner-{os.getuid()}").mkdir()
    (tmp_path / f"planner-{os.getuid()}").chmod(0o777)
    assert not is_ready()
    assert "PLANNER_CACHE_DIR" in caplog.text


def test_a_solve_answers_with_a_truncated_cache_and_starts_to_rebuild_it(filled_cache, compilers):
    assert is_ready()
    for file in filled_cache.rglob("*.nbc"):
        os.truncate(file, file.stat().st_size // 2)
    cloud = fleets.private(100, 1)
    result = planner.solve(cloud, time_limit=6)
    assert fleets.score(cloud, result.to_dict())[0] == len(cloud["requests"])
    assert len(compilers) == 1


def test_a_full_disk_starts_no_compiler(compilers, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        assert not is_ready()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not compilers
    assert "cannot be cached" in caplog.text


def test_a_filled_cache_that_is_read_only_is_not_compiled_again(filled_cache, monkeypatch):
    writable = code_cache._writable

    def unless_filled(folder):  # Permissions would not stop root.
        if folder == filled_cache:
            raise PermissionError(folder)
        return writable(folder)

    monkeypatch.setattr(code_cache, "_writable", unless_filled)
    assert is_ready()
    assert SEARCH.folder != filled_cache


def double(number: int) -> int:
    return 2 * number


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_file_is_rebuilt_and_then_loaded(tmp_path, suffix):
    def loads_from_cache():
        code = CompiledCode("double", [Path(__file__)])
        compiled = code.entry_point(double)
        code.fill(lambda: code.compile({int: 0}))
        assert compiled(4) == 8
        return bool(compiled.stats.cache_hits)

    assert [loads_from_cache(), loads_from_cache()] == [False, True]
    [file] = tmp_path.rglob(f"*.{suffix}")
    os.truncate(file, 40)
    assert [loads_from_cache(), loads_from_cache()] == [False, True]
