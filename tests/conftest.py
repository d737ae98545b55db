import json
import sys
from types import SimpleNamespace

import pytest

from planner.cli import main
from solvers.exact.local_search.precompile import compile_now, load_now
from solvers.greedy.nova import compilation
from solvers.greedy.nova.room.compiled import compiled


@pytest.fixture(scope="session", autouse=True)
def _warm_cache():
    """Otherwise some test would start the compiler, and find the notice in its output."""
    compile_now()
    compilation.compile_now()
    compiled()


@pytest.fixture(scope="session")
def compiled_search():
    load_now()


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs `planner ARGUMENTS` in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["planner", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return run


@pytest.fixture
def small():
    """Four guests of 4 CPUs fill two hosts of 8. The guest of 16 CPUs fits nowhere."""
    return {
        "name": "small",
        "hosts": [{"name": "h", "count": 4, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
        "flavors": [
            {"name": "half", "vcpus": 4, "ram": 1024},
            {"name": "double", "vcpus": 16, "ram": 1024},
        ],
        "requests": [
            {"name": "web", "flavor": "half", "count": 4},
            {"name": "giant", "flavor": "double"},
        ],
    }


@pytest.fixture
def saved(tmp_path):
    def saved(document, name="cloud.json"):
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return saved
