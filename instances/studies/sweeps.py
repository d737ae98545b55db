"""The points of a sweep, and the $variables that they fill in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from typing import Any

from instances.errors import InputError, unknown
from instances.model.names import refuse_duplicates
from instances.studies.schema import SweptValue

Point = Mapping[str, SweptValue]

_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")


def point_label(point: Point) -> str:
    return ", ".join(f"{name}={value}" for name, value in point.items())


def check_sweep(sweep: Mapping[str, Sequence[SweptValue]], changes: Any) -> None:
    used = set(_variables(changes))
    for name, values in sweep.items():
        refuse_duplicates("value", values, f"sweep.{name}")
        if not all(isfinite(value) for value in values if isinstance(value, float)):
            raise InputError("should be finite numbers", f"sweep.{name}")
        if name not in used:
            raise InputError(f"no change uses it; write ${name} for its value", f"sweep.{name}")
    if sweep and (undefined := used - sweep.keys()):
        raise unknown("variable", min(undefined), sweep, "sweep")


def filled(written: Any, point: Point) -> Any:
    """A variable that stands alone keeps its type. Inside a longer text it is text."""
    if isinstance(written, dict):
        return {key: filled(value, point) for key, value in written.items()}
    if isinstance(written, list | tuple):
        return [filled(value, point) for value in written]
    if not isinstance(written, str) or not point:
        return written
    if alone := _VARIABLE.fullmatch(written):
        return point[alone[1] or alone[2]]
    return _VARIABLE.sub(lambda found: str(point[found[1] or found[2]]), written)


def _variables(written: Any) -> Iterator[str]:
    if isinstance(written, str):
        yield from (found[1] or found[2] for found in _VARIABLE.finditer(written))
    elif isinstance(written, dict | list | tuple):
        for value in written.values() if isinstance(written, dict) else written:
            yield from _variables(value)
