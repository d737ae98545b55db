"""Runs an operator's own subclasses of Nova's BaseHostFilter and BaseHostWeigher in the replay."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any, Literal

import numpy as np

from instances import Caveat, Figure, InputError, Request
from instances.nova import catalogue
from instances.nova.config import OPTIONS, NovaConfig
from instances.nova.reader import read_settings
from solvers.greedy.nova.host_manager import Floats, HostManager, Indices, Mask
from solvers.greedy.nova.stand_ins import MissingFact, host_state, known, request_spec
from solvers.greedy.nova.weighers import BoundWeigher

Kind = Literal["filter", "weigher"]

_BASES: dict[str, Kind] = {
    "nova.scheduler.filters.BaseHostFilter": "filter",
    "nova.scheduler.weights.BaseHostWeigher": "weigher",
}


@dataclass(frozen=True)
class NovaClass:
    """An operator's filter or weigher class."""

    name: str
    kind: Kind
    load: Callable[[], Any]
    """It gives the class, in a worker process too."""

    @classmethod
    def of(cls, found: object, load: Callable[[], Any] | None = None) -> "NovaClass | None":
        """None if it is no such class. Nova is not imported to find that out."""
        if not isinstance(found, type):
            return None
        paths = (f"{base.__module__}.{base.__name__}" for base in found.__mro__)
        kind = next((_BASES[path] for path in paths if path in _BASES), None)
        if kind == "filter" and found.__name__ in catalogue.FILTERS:
            cause = "one of Nova's own filters has that name, and only one of the two could run"
            raise InputError(cause, f"filter {found.__name__}")
        return cls(found.__name__, kind, load or partial(_itself, found)) if kind else None


def _itself(found: type) -> type:
    return found


class _NovaOptions:
    """Nova's global CONF, set to one policy's options. Secret options keep their defaults."""

    _current: "_NovaOptions | None" = None

    def __init__(self, config: NovaConfig) -> None:
        self._values: dict[tuple[str, str], list[Any]] = {}
        for setting in read_settings(Path(config.source)) if config.source else ():
            self._values.setdefault(setting[:2], []).append(setting.value)
        self._parsed = {
            (OPTIONS[name].section, OPTIONS[name].key or name): value
            for name, value in vars(config).items()
            if name in OPTIONS and isinstance(value, bool | int | float)
        }
        self._set: list[tuple[str, str | None]] = []

    def apply(self, again: bool = False) -> None:
        """`again` also reaches the options that were registered since the last time."""
        if (current := _NovaOptions._current) is self and not again:
            return
        conf = import_module("nova.conf").CONF
        while current and current._set:
            conf.clear_override(*current._set.pop())
        _NovaOptions._current = self
        for section, key in self._values | self._parsed:
            group = None if section == "DEFAULT" else section
            option = None
            with suppress(AttributeError):  # oslo.config's errors for what nobody has registered
                option = conf._get_opt_info(key, group)["opt"] if _has(conf, group) else None
            if option is None or option.secret:
                continue
            written = self._values.get((section, key), [None])
            value = self._parsed.get((section, key), written if option.multi else written[-1])
            try:
                conf.set_override(key, value, group)
            except (TypeError, ValueError):  # its text may quote the value
                raise InputError(f"[{section}] {key} has a value that Nova would refuse") from None
            self._set.append((key, group))


def _has(conf: Any, group: str | None) -> bool:
    return group is None or group in conf


@cache
def _import_scheduler() -> None:
    """Imports what a filter would on its first call, in a thread that nobody joins.

    That brings in eventlet, and before Python 3.13 a thread that imports it cannot be joined.
    """
    done: Future[object] = Future()

    def load() -> None:
        try:
            done.set_result(import_module("nova.scheduler.utils"))
        except BaseException as error:
            done.set_exception(error)

    with warnings.catch_warnings(action="ignore"):  # Nova's libraries have many
        Thread(target=load, daemon=True).start()
        done.result()


class OutOfTree:
    """An instance of each class, as one scheduler has them."""

    def __init__(self, classes: Sequence[NovaClass], config: NovaConfig) -> None:
        self._config, self._options = config, _NovaOptions(config)
        self._kinds = {given.name: given.kind for given in classes}
        self._running: dict[str, Any] = {}
        for given in classes:
            with self._guarded(given.name, "as it started"):
                _import_scheduler()
                loaded = given.load()
                self._options.apply(again=True)
                self._running[given.name] = loaded()
                self._options.apply(again=True)
        self.filters = tuple(name for name, kind in self._kinds.items() if kind == "filter")

    def runs(self, subject: str) -> bool:
        """Whether this name or path from a nova.conf is of one of the classes."""
        return catalogue.class_name(subject) in self._kinds

    def caveats(self) -> Iterator[Caveat]:
        for name in self.filters:
            text = (
                f"{name} runs in the replay, but does not bind the solver or the verifier, so "
                "a packing that is not the replay's may break it"
            )
            yield Caveat(text, (Figure.BEST,), name)

    def passing(self, name: str, manager: HostManager, request: Request, among: Mask) -> Mask:
        """Those of these hosts that the filter passes. As in Nova, it sees no other host."""
        hosts = among.nonzero()[0].tolist()
        states, passed = [host_state(manager, n) for n in hosts], np.zeros_like(among)
        index_of = dict(zip(map(id, states), hosts, strict=True))
        with self._guarded(name, f"on {request.name}"):
            kept = self._running[name].filter_all([*states], request_spec(manager, request))
            passed[[index_of[id(state)] for state in kept or ()]] = True
        return passed

    def among(self, stock: Sequence[BoundWeigher], hosts: int) -> list[BoundWeigher]:
        """Nova's weighers and these, in the order of `weight_classes`, and unlisted ones last."""
        listed = [catalogue.class_name(path) for path in self._config.weight_classes]
        every = catalogue.class_name(catalogue.ALL_WEIGHERS)

        def position(weigher: BoundWeigher) -> int:
            names = weigher.name, None if isinstance(weigher, _Clamped) else every
            return next((n for n, name in enumerate(listed) if name in names), len(listed))

        own = (self._weigher(n, hosts) for n, kind in self._kinds.items() if kind == "weigher")
        return sorted([*stock, *own], key=position)

    def _weigher(self, name: str, count: int) -> BoundWeigher:
        weigher, multipliers = self._running[name], np.ones(count)

        def values(manager: HostManager, request: Request, hosts: Indices) -> Floats:
            states = [host_state(manager, index) for index in hosts.tolist()]
            weighed = [known("WeighedHost", obj=state) for state in states]
            with self._guarded(name, f"on {request.name}"):
                given = weigher.weigh_objects(weighed, request_spec(manager, request))
                raw = np.array([float(value) for value in given])
                multipliers[hosts] = [float(weigher.weight_multiplier(s)) for s in states]
                if len(raw) != len(hosts) or not np.isfinite([*raw, *multipliers[hosts]]).all():
                    raise ValueError("it did not give a finite number for each host")
            return raw

        return _Clamped(name, values, multipliers, weigher=weigher)

    @contextmanager
    def _guarded(self, name: str, when: str) -> Iterator[None]:
        place = f"{self._kinds[name]} {name}"
        try:
            self._options.apply()
            with redirect_stdout(sys.stderr):  # a stray print must not spoil --json
                yield
        except MissingFact as fact:
            raise InputError(f"it reads {fact}, which the instance does not hold", place) from None
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"it failed {when}: {type(error).__name__}: {error}", place) from error


@dataclass(frozen=True, eq=False)
class _Clamped(BoundWeigher):
    """A weigher whose class may fix either end of its scale, with `minval` and `maxval`."""

    weigher: Any = field(kw_only=True)

    def normalised(self, raw: Floats) -> Floats | None:
        least = raw.min() if self.weigher.minval is None else float(self.weigher.minval)
        most = raw.max() if self.weigher.maxval is None else float(self.weigher.maxval)
        return (raw - least) / (most - least) if most != least else None
