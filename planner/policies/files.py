"""Policies, weighers and Nova's filter classes from a Python file that the user names."""

import filecmp
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from instances.errors import InputError, suggestion
from instances.formats.files import read_bytes
from instances.nova.conf_source import ConfSource
from instances.nova.config import NovaConfig
from solvers import NovaClass, NovaPolicy, Policy, Weigher

_SPEC = re.compile(r"(.+\.py):(\w+(?:,\w+)*)", re.DOTALL)
_folders: list[str] = []
"""The folders of the loaded files, newest first. They end `sys.path`, and so shadow nothing."""
_neighbours: dict[Path, Path] = {}
"""Each file that a loaded file imported from its own folder, by its path within that folder."""
_read_with_neighbours: dict[Path, tuple[Any, ...]] = {}
"""By folder, the options read while neighbours loaded. They load once, for every file there."""


class CodeSpec(NamedTuple):
    """The parts of `BASE+FILE.py:NAME,NAME`, of which the base is optional."""

    base: str
    file: str
    names: list[str]


def code_spec(text: str) -> CodeSpec | None:
    """A path may have a `+` too, so the longest ending that is a file is the file."""
    if not (match := _SPEC.fullmatch(text)):
        return None
    head, names = match[1], list(dict.fromkeys(match[2].split(",")))
    starts = [0, *(n + 1 for n, letter in enumerate(head) if letter == "+")]
    start = next((n for n in starts if os.path.lexists(head[n:])), starts[-1])
    return CodeSpec(head[: max(start - 1, 0)], head[start:], names)


class _Loaded(NamedTuple):
    module: ModuleType
    read: tuple[Any, ...]
    """The options that it read as it loaded."""


def load_code(
    file: str, name: str, config: NovaConfig | None = None
) -> Policy | Weigher | NovaClass:
    """As in Nova, the file can read the options of `config` while it loads."""
    ConfSource(config or NovaConfig()).apply()
    found, path = _attribute(file, name), os.path.realpath(file)

    def portable(given: NovaClass, index: int | None = None) -> NovaClass:
        """A worker runs the file itself, since options are registered in each process."""
        load = partial(_nova_class, path, name, index)
        return replace(given, load=load, read_on_load=_load(file).read)

    if isinstance(found, NovaPolicy) and NovaClass in map(type, found.extra_weighers):
        extras = enumerate(found.extra_weighers)
        parts = [portable(x, index) if isinstance(x, NovaClass) else x for index, x in extras]
        return replace(found, extra_weighers=parts)
    if isinstance(found, Policy | Weigher):
        return found
    if nova_class := NovaClass.of(found):
        return portable(nova_class)
    raise InputError(
        f"{name} is not a planner.Policy, a planner.Weigher, or a subclass of Nova's "
        "BaseHostFilter or BaseHostWeigher",
        file=file,
    )


def _nova_class(path: str, name: str, index: int | None) -> object:
    """The class of this name, or the one at `index` in the policy of this name."""
    found = _attribute(path, name)
    return found if index is None else found.extra_weighers[index].load()


def _attribute(file: str, name: str) -> Any:
    defined = vars(_load(file).module)
    if name not in defined:
        raise InputError(f"it defines no {name!r}{suggestion(name, defined)}", file=file)
    return defined[name]


def _load(file: str) -> _Loaded:
    source = read_bytes(file)
    try:
        return _run(os.path.realpath(file), source)
    except (Exception, SystemExit) as error:
        cause = f"cannot load it: {type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError) and error.name == "nova":
            cause += "; install Nova and planner in one virtual environment"
        raise InputError(cause, file=file) from error


@cache
def _run(path: str, source: bytes) -> _Loaded:
    """The file runs once, and can import the files beside it. Its name shadows no other module."""
    module = ModuleType(f"planner_policy_{sha256(os.fsencode(path) + source).hexdigest()[:16]}")
    folder = Path(path).parent
    root = next((f for f in Path(path).parents if not (f / "__init__.py").is_file()), folder)
    module.__file__, module.__package__ = path, ".".join(folder.relative_to(root).parts)
    sys.modules[module.__name__] = module
    # A stray print must not spoil --json, and Nova's libraries warn for pages as they load.
    quiet = warnings.catch_warnings(action="ignore")
    known = len(_neighbours)
    with _importing_from(folder, root), redirect_stdout(sys.stderr), quiet:
        exec(compile(source, path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # a worker process could not import it
    read = (*_read_with_neighbours.get(root, ()), *ConfSource.read_so_far())
    if len(_neighbours) > known:
        _read_with_neighbours[root] = read
    return _Loaded(module, read)


@contextmanager
def _importing_from(*folders: Path) -> Iterator[None]:
    """Python has one module of each name, so two files cannot have unlike neighbours of one."""
    for folder, (name, loaded) in product(folders, _neighbours.items()):
        twin = folder / name
        if twin.is_file() and loaded.is_file() and not filecmp.cmp(twin, loaded, shallow=False):
            raise ImportError(f"{loaded} is loaded and would stand in for {twin}; rename one")
    others = [entry for entry in sys.path if entry not in _folders]
    _folders[:0] = (str(folder) for folder in folders if str(folder) not in others)
    sys.path[:] = *others, *dict.fromkeys(_folders)
    before = set(sys.modules)
    yield
    for folder, module in product(folders, sys.modules.keys() - before):
        file = getattr(sys.modules[module], "__file__", None) or ""
        if file.startswith(str(folder / module.replace(".", os.sep))):
            _neighbours[Path(file).relative_to(folder)] = Path(file)
