"""Where the compiled search is cached, and how it gets there without holding up a solve.

Numba takes tens of seconds to compile it. That happens once, in a process of its own, which goes
on even if the solve ends first. Until it is done, solves use their other steps.
"""

import hashlib
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

_SOURCES = "state.py", "penalties.py", "moves.py", "rounds.py", "jit.py"
_DONE = "done"
_NOTICE = (
    "note: compiling the fast search in the background, once for this installation; "
    "answers may be weaker for the next minute"
)


@cache
def cache_folder() -> Path:
    """A folder for this source, Python, Numba and processor, outside the installation."""
    from llvmlite.binding import get_host_cpu_name

    # Numba's own check sees a change only in a function's own file, not in those that it calls.
    here = Path(__file__).parent
    digest = hashlib.sha256(b"".join((here / name).read_bytes() for name in _SOURCES))
    digest.update(f"{here} {sys.version} {version('numba')} {get_host_cpu_name()}".encode())
    for root in _cache_roots():
        folder = root / f"search-{digest.hexdigest()[:16]}"
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK) or (folder / _DONE).exists():
                return folder
    raise OSError("no folder can hold the compiled search; set PLANNER_CACHE_DIR")


def _cache_roots() -> Iterator[Path]:
    chosen = os.environ.get("PLANNER_CACHE_DIR")
    yield Path(chosen) if chosen else user_cache_path("planner")
    yield Path(tempfile.mkdtemp(prefix="planner-"))


def is_compiled() -> bool:
    """Whether the search can be loaded at once. If not, this starts to compile it."""
    if (cache_folder() / _DONE).exists():
        return True
    _start_compiling()
    return False


@cache
def _start_compiling() -> subprocess.Popen[bytes]:
    logging.getLogger("planner").warning(_NOTICE)
    package_root = str(Path(__file__).parents[3])
    search_path = os.pathsep.join(filter(None, (package_root, os.environ.get("PYTHONPATH"))))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ
        | {"PLANNER_CACHE_DIR": str(cache_folder().parent), "PYTHONPATH": search_path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def compile_now() -> None:
    """Fill the cache, or wait for the process that is filling it."""
    done = cache_folder() / _DONE
    if done.exists():
        return
    with FileLock(cache_folder() / "lock"):
        if not done.exists():
            from solvers.exact.local_search import jit, rounds  # noqa: F401

            jit.compile_all()
            done.touch()


if __name__ == "__main__":
    compile_now()
