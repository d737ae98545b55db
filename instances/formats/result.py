"""What solvers and policies answer, and its JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from instances.formats.caveats import REPLAY, Caveat, WithCaveats, caveat_fields, doubt_of
from instances.formats.doubt import Doubt, Figure, Range
from instances.formats.json_fields import json_fields, json_value

Status = Literal["optimal", "feasible", "heuristic", "unknown"]

LOAD_STEPS = 10_000  # a load is rounded up to a whole number of these parts


@dataclass(frozen=True, slots=True)
class Placement:
    """Where one guest is: its host, and its cells, devices and providers there."""

    request: str
    host: str
    cells: tuple[int, ...] = ()
    """The host cell of each guest cell, in guest order."""
    pci: Mapping[str, int] = field(default_factory=dict)
    providers: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Child and shared providers only; the host itself supplies the rest."""
    page_sizes_kb: tuple[int, ...] = ()
    """Each guest cell's page size, where the flavor says `large` or `any`. It may be empty."""

    def to_dict(self) -> dict[str, Any]:
        """It is written out, since a result may have a million and `json_fields` is slower."""
        fields = {
            "request": self.request,
            "host": self.host,
            "cells": list(self.cells),
            "pci": dict(self.pci),
            "providers": {name: dict(held) for name, held in self.providers.items()},
        }
        if self.page_sizes_kb:
            fields["page_sizes_kb"] = list(self.page_sizes_kb)
        return fields


@dataclass(frozen=True, slots=True)
class Rejection:
    """A request that is not placed, and why."""

    request: str
    stage: str
    """`prefilter`, `placement`, a filter's name, `claim`, or `capacity`."""
    reason: str


@dataclass(frozen=True, slots=True)
class Violation:
    """A rule that a packing breaks."""

    request: str | None
    """The request that breaks the rule; None if the fault is in the result as a whole."""
    rule: str
    reason: str


@dataclass(frozen=True, slots=True)
class Objective:
    """The value that a packing reaches on one objective, and the bound on it."""

    value: float | None = None
    bound: float | None = None
    """The proven limit for packings that are at least as good on the objectives ranked above."""


@dataclass(frozen=True, slots=True)
class Stranded:
    """How much of one kind of resource is free at the end, and how much of that is stranded."""

    kind: str
    """`GPUs`, `VFs`, `pinned CPUs` or, for example, `1GB huge pages`."""
    free: float
    stranded: float
    """Both are whole numbers, unless guests take shares of a GPU."""
    blockers: tuple[str, ...] = ()
    """For devices: guests without any that fill the cells or hosts beside them, largest first."""


@dataclass(frozen=True, slots=True)
class Interval:
    """A range in which the true figure lies. The ends are equal when it is proven."""

    low: float
    high: float


@dataclass(frozen=True, slots=True)
class LoadWeights:
    """A host's load is the weighted mean of its used shares of CPU and memory capacity.

    CPU is VCPU plus PCPU, of the host's own inventories. A share of no capacity is 0.
    """

    cpu: int = 1
    memory: int = 1


@dataclass(frozen=True)
class Result(WithCaveats):
    """The answer of a solver or of a replay."""

    status: Status
    objectives: Mapping[str, Objective]
    """The objectives by rank: `admitted`, `soft_misses`, and then `host_cost` or `peak_load`."""
    placements: tuple[Placement, ...]
    rejected: tuple[Rejection, ...]
    violations: tuple[Violation, ...] = ()
    load_weights: LoadWeights | None = None
    """The weights of `peak_load`, where that is an objective."""
    policy: str | None = None
    """The policy that was replayed, or whose filters were obeyed."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Events in a replay, such as failed claims."""
    peak_hosts: int | None = None
    """The most hosts in use at once, where some request departs. It is not optimised."""
    caveats: tuple[Caveat, ...] = ()

    def __post_init__(self) -> None:
        if self.status != "heuristic" and self.doubt:
            object.__setattr__(self, "status", "unknown")

    @property
    def doubt(self) -> Doubt:
        """What missing facts leave unknown of it."""
        held = REPLAY if self.status == "heuristic" else (Figure.BEST, Figure.BOUND)
        return doubt_of(self.caveats, held)

    @property
    def admitted_range(self) -> Range:
        """The value that is really admitted. A solver's bound already allows for missing facts."""
        admitted = self.objectives["admitted"]
        if self.status == "heuristic":
            return Range(0, None) if self.doubt else Range(admitted.value or 0, admitted.value)
        return self.doubt.best(admitted.value or 0, admitted.bound or 0, admitted.bound)

    @property
    def undecided(self) -> int:
        """How many requests a replay did not reach, because it was stopped early."""
        return self.counts.get("undecided", 0)

    @property
    def valid_placements(self) -> tuple[Placement, ...]:
        """Those that count. A real scheduler may place a guest against a rule."""
        broken = {violation.request for violation in self.violations}
        return tuple(placed for placed in self.placements if placed.request not in broken)

    def to_dict(self) -> dict[str, Any]:
        optional = {
            "policy": self.policy,
            "admitted_range": self.admitted_range if self.doubt else None,
            "load_weights": self.load_weights,
            "counts": self.counts or None,
            "peak_hosts": self.peak_hosts,
        }
        present = {key: json_value(value) for key, value in optional.items() if value is not None}
        always = json_fields(self, omit=(*optional, "caveats"))
        return {"status": self.status} | present | always | caveat_fields(self.caveats, self.doubt)
