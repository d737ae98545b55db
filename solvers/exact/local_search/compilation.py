"""Where the compiled search is cached, and how it gets there without holding up a solve.

Numba takes tens of seconds to compile it. That happens once, in a process of its own, which goes
on even if the solve ends first. Until it is done, solves use their other steps.
"""

import logging
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from solvers.code_cache import folder_for

_SOURCES = "state.py", "penalties.py", "moves.py", "rounds.py", "jit.py"
DONE = "done"  # This file appears in the cache once it is complete.
_NOTICE = (
    "note: compiling the fast search in the background, once for this installation; "
    "answers may be weaker for the next minute"
)


@cache
def cache_folder() -> Path:
    return folder_for("search", [Path(__file__).with_name(name) for name in _SOURCES])


def ready_or_start_compiling() -> bool:
    """Whether the search can be loaded at once."""
    try:
        if (cache_folder() / DONE).exists():
            return True
        _start_compiling()
    except OSError as error:
        _say_once(f"warning: the fast search cannot be cached: {error}; set PLANNER_CACHE_DIR")
    return False


@cache
def _say_once(message: str) -> None:
    logging.getLogger("planner").warning(message)


@cache
def _start_compiling() -> subprocess.Popen[bytes]:
    _say_once(_NOTICE)
    package_root = str(Path(__file__).parents[3])
    search_path = os.pathsep.join(filter(None, (package_root, os.environ.get("PYTHONPATH"))))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.precompile"],
        env=os.environ
        | {"PLANNER_CACHE_DIR": str(cache_folder().parent), "PYTHONPATH": search_path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
