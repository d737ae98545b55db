import pytest

from solvers.exact.local_search.compilation import compile_now, load_now


@pytest.fixture(scope="session", autouse=True)
def _warm_cache():
    """Otherwise some test would start the compiler, and find the notice in its output."""
    compile_now()


@pytest.fixture(scope="session")
def compiled_search():
    load_now()
