from math import inf

import pytest

from solvers.greedy.nova import compilation


@pytest.fixture(params=["in Python", "compiled"])
def either_way(request, monkeypatch):
    if request.param == "compiled":
        compilation.load_now()
    else:
        monkeypatch.setattr(compilation.run, "compiled", {})
        monkeypatch.setattr(compilation.run, "_next_try", inf)
