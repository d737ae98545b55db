"""The methods of the exact solver, by the names that progress reports give them."""

from enum import StrEnum


class Method(StrEnum):
    """One step of the search. docs/model.md and docs/developers/solver.md describe them."""

    FIRST_FIT = "first fit"
    VOLUME = "volume bound"
    FLEET = "fleet bound"
    FLUID = "fluid bound"
    TIMELINE = "timeline bound"
    PATTERNS = "column generation"
    PATTERN_BOUND = "pattern bound"
    INTEGER_MASTER = "integer master"
    SWEEP = "sweep"
    OVERLOAD = "overload search"
    NEIGHBOURHOODS = "neighbourhoods"
    WHOLE = "whole model"


Methods = frozenset[Method]
"""Which methods may run. Tests and benchmarks switch some off, so that others must do the work."""

ALL_METHODS = frozenset(Method)
