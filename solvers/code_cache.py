"""Where Numba keeps the code that it has compiled."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path


def folder_for(purpose: str, sources: Sequence[Path]) -> Path:
    """A folder for these sources, Python, Numba and processor, outside the installation."""
    from llvmlite.binding import get_host_cpu_name

    # Numba's own check sees a change only in a function's own file, not in those that it calls.
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    where = sources[0].parent
    digest.update(f"{where} {sys.version} {version('numba')} {get_host_cpu_name()}".encode())
    name, chosen = f"{purpose}-{digest.hexdigest()[:16]}", os.environ.get("PLANNER_CACHE_DIR")
    try:
        return _writable(Path(chosen or user_cache_path("planner")).absolute() / name)
    except OSError:
        return _writable(_private_temporary_folder() / name)


def cached_in(folder: Path, function: Callable[..., Any], **options: object) -> Any:
    """The function under `numba.njit`, with its machine code kept in the folder."""
    import numba

    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return numba.njit(cache=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = before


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
