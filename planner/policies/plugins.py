"""Policies that other distributions offer through entry points, and weighers from outside."""

import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from copy import copy
from dataclasses import dataclass, replace
from importlib.metadata import EntryPoint, entry_points

from instances.errors import InputError
from instances.model.cloud import Request
from solvers import HostView, NovaPolicy, Policy, Weigher

GROUP = "planner.policies"


def plugin_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load_plugin(name: str) -> Policy:
    """Imports this plug-in alone, so that a broken one harms no other."""
    entries = list(entry_points(group=GROUP, name=name))
    place = f"plug-in {name} ({' and '.join(map(_origin, entries))})"
    if len(entries) > 1:
        raise InputError("several distributions use this name; uninstall all but one", place)
    try:
        with redirect_stdout(sys.stderr):  # a stray print must not spoil --json
            found = entries[0].load()
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load it: {type(error).__name__}: {error}", place) from error
    if not isinstance(found, Policy):
        kind = type(found).__name__
        raise InputError(f"it is a {kind}, not a Policy from ScoringPolicy or nova_with", place)
    return renamed(found, name)


def renamed(policy: Policy, name: str) -> Policy:
    twin = copy(policy)
    object.__setattr__(twin, "name", name)  # policies are usually frozen
    return twin


def with_weighers(policy: NovaPolicy, weighers: Iterable[Weigher]) -> NovaPolicy:
    added = []
    for weigher in weighers:
        if not isinstance(weigher, Weigher):
            raise InputError("wrap each function in planner.Weigher", f"policy {policy.name}")
        name = weigher.name or getattr(weigher.weigh, "__name__", policy.name)
        added.append(replace(weigher, weigh=_Guarded(weigher.weigh, name), name=name))
    return replace(policy, extra_weighers=(*policy.extra_weighers, *added))


@dataclass(frozen=True)
class _Guarded:
    """A weigher's function, whose failure is reported as its own and not as the planner's."""

    weigh: Callable[[HostView, Request], float]
    name: str

    def __call__(self, host: HostView, request: Request) -> float:
        try:
            return float(self.weigh(host, request))
        except Exception as error:
            cause = f"it failed on {request.name}: {type(error).__name__}: {error}"
            raise InputError(cause, f"weigher {self.name}") from error


def _origin(entry: EntryPoint) -> str:
    return f"{entry.value} of {entry.dist.name}" if entry.dist else entry.value
