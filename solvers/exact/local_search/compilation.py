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
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

_SOURCES = "state.py", "penalties.py", "moves.py", "rounds.py", "jit.py"
DONE = "done"  # This file appears in the cache once it is complete.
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
    name, chosen = f"search-{digest.hexdigest()[:16]}", os.environ.get("PLANNER_CACHE_DIR")
    try:
        return _writable(Path(chosen or user_cache_path("planner")).absolute() / name)
    except OSError:
        return _writable(_private_temporary_folder() / name)


def _writable(folder: Path) -> Path:
    """Numba does not even read a cache that it cannot write to."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def _private_temporary_folder() -> Path:
    """The cache holds code, so nobody else may be able to write to it."""
    user = os.getuid() if sys.platform != "win32" else 0
    folder = Path(tempfile.gettempdir()) / f"planner-{user}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if sys.platform != "win32" and (found.st_uid != user or found.st_mode & 0o022):
        raise PermissionError(f"{folder} is open to other users")
    return folder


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
