import json

import pytest

# Three hosts of 8 vCPUs. Six are taken on h-1, and seven guests of 2 wait.
BASE = {
    "hosts": [{"name": "h", "count": 3, "inventories": {"VCPU": 8, "MEMORY_MB": 65536}}],
    "aggregates": [{"name": "rack", "hosts": ["h-2", "h-3"]}],
    "flavors": [{"name": "small", "vcpus": 2, "ram": 1024}],
    "servers": [{"name": "old", "flavor": "small", "host": "h-1", "count": 3}],
    "requests": [{"name": "new", "flavor": "small", "count": 7}],
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("PLANNER_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def study(tmp_path):
    def write(*scenarios, folder=tmp_path, **settings):
        folder.mkdir(exist_ok=True)
        (folder / "base.json").write_text(json.dumps(BASE))
        path = folder / "study.yaml"
        path.write_text(json.dumps({"base": "base.json", "scenarios": scenarios, **settings}))
        return path

    return write
