"""Compiles functions with Numba, and keeps their machine code in the cache folder.

Numba trusts its cache files, so we store their checksum, and compile again if it does not match.
"""

import hashlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import version
from inspect import isfunction, signature
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

from instances.cache import cache_folder

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Compiled code may not allocate, and so needs no reference counts, which would slow inner loops.
# Numba has no other way to switch them off than `_nrt`.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_ROOM_BYTES = 4 * 2**20  # A folder with less room than this is not worth compiling for.


class CompiledCode:
    """The functions of some source files. They release the GIL, and take numbers and arrays."""

    def __init__(self, name: str, sources: Sequence[Path]) -> None:
        self._name, self._sources = name, sources
        self._functions: list[tuple[Callable[..., Any], Any]] = []
        """Each with its compiled form, after those that it calls."""

    def entry_point(self, function: _Function) -> _Function:
        """For a function that Python calls. Its machine code, with all that it calls, is cached."""
        import numba

        before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(self.folder / "code")
        try:
            return self.jit(function, cache=True)
        finally:
            numba.config.CACHE_DIR = before

    def jit(self, function: _Function, **options: bool) -> _Function:
        """For a function whose machine code is not cached on its own."""
        import numba

        self._functions.append((function, compiled := numba.njit(**_OPTIONS, **options)(function)))
        return cast(_Function, compiled)

    def modules(
        self,
        modules: Sequence[ModuleType],
        entry_points: Collection[str],
        cached: bool = True,
        **replaced: object,
    ) -> dict[str, Any]:
        """Compile twins of the modules' functions, and return those of the entry points.

        They see the modules' names, but for those that are `replaced`.
        """
        names = {name: value for module in modules for name, value in vars(module).items()}
        names |= replaced
        for module in modules:
            for name, function in vars(module).items():
                if isfunction(function) and function.__module__ == module.__name__:
                    twin = FunctionType(function.__code__, names)
                    twin.__annotations__ = function.__annotations__
                    if name not in entry_points:
                        names[name] = self.jit(twin, no_cpython_wrapper=True, forceinline=True)
                    else:
                        names[name] = self.entry_point(twin) if cached else self.jit(twin)
        return {name: names[name] for name in entry_points}

    def compile(self, examples: Mapping[Any, object], only: Sequence[object] = ()) -> None:
        """Compile or load each function for its annotations, given an example of each of those.

        Left to itself, Numba would compile a function again for each constant that it is given.
        """
        import numba

        for function, compiled in self._functions:
            if not compiled.signatures and (compiled in only or not only):
                parameters = signature(function).parameters.values()
                compiled.compile(tuple(numba.typeof(examples[p.annotation]) for p in parameters))
                compiled.disable_compile()

    def fill(self, compile_all: Callable[[], object]) -> None:
        """Rebuild the cache unless it is intact, or wait for the process that is doing so."""
        from filelock import FileLock  # It is slow to load, and most runs do not need it.

        with FileLock(self.folder / "lock"):
            if not _is_intact(self.folder):
                shutil.rmtree(self.folder / "code", ignore_errors=True)
                compile_all()
                (self.folder / "checksum").write_bytes(_checksum(self.folder))

    def ready_or_start_compiling(self, module: str) -> bool:
        """Whether the code can be loaded at once. If not, the module is run to fill the cache."""
        try:
            if _is_intact(self.folder):
                return True
            _start_compiling(self._name, module, self.folder)
        except OSError as error:
            advice = "set PLANNER_CACHE_DIR to a folder that can be written"
            _say_once(f"warning: the fast {self._name} cannot be cached: {error}; {advice}")
        return False

    @cached_property
    def folder(self) -> Path:
        """The folder for these sources, Python, Numba and processor. Raises OSError if none is."""
        from llvmlite.binding import get_host_cpu_name

        # Numba's own check sees a change only in a function's own file, not in those that it calls.
        digest = hashlib.sha256(b"".join(source.read_bytes() for source in self._sources))
        facts = self._sources[0], sys.version, version("numba"), get_host_cpu_name(), _OPTIONS
        digest.update(repr(facts).encode())
        chosen = cache_folder() / f"{self._name}-{digest.hexdigest()[:16]}"
        with suppress(OSError):
            return _writable(chosen)
        # Numba does not even read a cache that it cannot write to, so it gets a copy.
        private = _writable(_private_temporary_folder() / chosen.name)
        if _is_intact(chosen) and not _is_intact(private):
            for file in (*chosen.glob("code/*/*"), chosen / "checksum"):
                copy = private / file.relative_to(chosen)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
        return private


def _checksum(folder: Path) -> bytes:
    files = sorted(folder.glob("code/*/*.nb[ci]"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / "checksum").read_bytes() == _checksum(folder)
    except OSError:
        return False


def _writable(folder: Path) -> Path:
    """Raises OSError unless it can be written, and either holds the code or has room for it."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as trial:
        trial.write(b"" if _is_intact(folder) else bytes(_ROOM_BYTES))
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


@cache
def _say_once(message: str) -> None:
    logging.getLogger("planner").warning(message)


@cache
def _start_compiling(name: str, module: str, folder: Path) -> subprocess.Popen[bytes]:
    """The process goes on even if this one ends first."""
    _say_once(
        f"note: compiling the fast {name} in the background, once for this installation; "
        "answers may be weaker for the next minute"
    )
    package_root = str(Path(__file__).parents[1])
    search_path = os.pathsep.join(filter(None, (package_root, os.environ.get("PYTHONPATH"))))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        env=os.environ | {"PLANNER_CACHE_DIR": str(folder.parent), "PYTHONPATH": search_path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
