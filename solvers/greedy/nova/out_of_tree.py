"""Runs an operator's own subclasses of Nova's BaseHostFilter and BaseHostWeigher in the replay."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from threading import Thread
from typing import Any, Literal

import numpy as np

from instances.errors import InputError
from instances.formats.caveats import REPLAY, Caveat
from instances.formats.doubt import Figure
from instances.model.guests import Request
from instances.nova import catalogue
from instances.nova.conf_source import ConfSource, Read
from instances.nova.config import NovaConfig
from solvers.greedy.nova.arrays import Floats, Indices, Mask
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.stand_ins import host_state, known, no_missing_fact, request_spec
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
    read_on_load: Read = field(default=(), repr=False, compare=False)
    """The options that its file read as it loaded, which a replay cannot change."""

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
        self._config, self._options = config, ConfSource(config)
        self._kinds = {given.name: given.kind for given in classes}
        self._running: dict[str, Any] = {}
        self._reordering: set[str] = set()
        for given in classes:
            with self._guarded(given.name, "as it started"):
                _import_scheduler()
                self._options.adopt(given.read_on_load)
                self._running[given.name] = given.load()()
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
        for name in sorted(self._reordering):
            text = f"{name} reorders the hosts, which decides ties in Nova but not in the replay"
            yield Caveat(text, REPLAY, f"the order of hosts after {name}")
        for option in self._options.withheld():
            text = f"your classes read {option}, which is secret, and so got its default"
            yield Caveat(text, REPLAY, option)

    def passing(self, name: str, manager: HostManager, request: Request, among: Mask) -> Mask:
        """Those of these hosts that the filter passes. As in Nova, it sees no other host."""
        hosts = among.nonzero()[0].tolist()
        states, passed = [host_state(manager, n) for n in hosts], np.zeros_like(among)
        index_of = dict(zip(map(id, states), hosts, strict=True))
        with self._guarded(name, f"on {request.name}"):
            if not self._running[name].run_filter_for_index(0):
                return among
            given = self._running[name].filter_all([*states], request_spec(manager, request))
            kept = [index_of[id(state)] for state in given or ()]
        if kept != sorted(kept):
            self._reordering.add(name)
        passed[kept] = True
        return passed

    def among(self, stock: Sequence[BoundWeigher], hosts: int) -> list[BoundWeigher]:
        """Nova's weighers and these, in the order of `weight_classes`, and unlisted ones last."""
        listed = [catalogue.class_name(path) for path in self._config.weight_classes]
        every = catalogue.class_name(catalogue.ALL_WEIGHERS)

        def position(weigher: BoundWeigher) -> int:
            names = weigher.name, every if weigher.name in self._config.weighers else None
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
            # A stray print must not spoil --json.
            with redirect_stdout(sys.stderr), no_missing_fact(place):
                yield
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
