"""Policies that other distributions offer through entry points, and weighers from outside."""

import sys
from contextlib import redirect_stdout
from copy import copy
from importlib.metadata import EntryPoint, entry_points

from instances.errors import InputError
from solvers import Policy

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
    other = copy(policy)
    object.__setattr__(other, "name", name)  # policies are usually frozen
    return other


def _origin(entry: EntryPoint) -> str:
    return f"{entry.value} of {entry.dist.name}" if entry.dist else entry.value
