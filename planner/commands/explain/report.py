"""What `explain` answers. docs/explain.md describes the fields."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from instances.formats.result import Placement, Rejection
from instances.nova.commands import Command
from solvers.greedy.decision import Attempt, Blocker, Weighing


@dataclass(frozen=True)
class FunnelStage:
    stage: str
    before: int
    left: int


@dataclass(frozen=True)
class LikeHosts:
    hosts: tuple[str, ...]
    blockers: tuple[Blocker, ...]


@dataclass(frozen=True)
class Cause:
    stage: str
    kind: str
    subject: str
    summary: str
    hosts: int
    only: int
    """On so many hosts, nothing else is in the way."""
    groups: tuple[LikeHosts, ...]
    """The nearest to fitting comes first."""


@dataclass(frozen=True)
class Fix:
    kind: str
    summary: str
    placed: int
    """In the replay with the fix, of the `wanted` guests."""
    wanted: int
    host: str
    """Where the last of them lands."""
    commands: tuple[Command, ...] = ()


@dataclass(frozen=True)
class RankedHost:
    host: str
    rank: int
    weight: float
    weighers: Mapping[str, Weighing]
    lost_by: str | None
    """The weigher that costs it the most against the best host; None if it is as good."""


@dataclass(frozen=True)
class HostChoice:
    summary: str
    decided_by: str | None
    """None where no weigher did: one host was left, or the best are tied."""
    hosts: tuple[RankedHost, ...]


@dataclass(frozen=True)
class BatchConflict:
    summary: str
    requests: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    proven: bool = False
    minimal: bool = False


@dataclass(frozen=True)
class LogEntry:
    request_id: str | None
    stage: str | None
    summary: str
    funnel: tuple[FunnelStage, ...] = ()
    details: tuple[str, ...] = ()
    disagreements: tuple[str, ...] = ()
    compared: bool = False
    """Whether it was held against a snapshot."""


@dataclass(frozen=True)
class Explanation:
    summary: str
    fits: bool | None
    """None if only a log was read."""
    release: str
    policy: str | None = None
    asked: int = 0
    placed: int = 0
    request: str | None = None
    """The guest that the rest is about: the first to be refused, or else the first."""
    flavor: str | None = None
    needs: str = ""
    stage: str | None = None
    reason: str | None = None
    funnel: tuple[FunnelStage, ...] = ()
    main_cause: str | None = None
    closest: LikeHosts | None = None
    causes: tuple[Cause, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    fixes: tuple[Fix, ...] = ()
    fixes_cut_short: bool = False
    """Time ran out, so there may be other fixes, or smaller ones."""
    cannot_help: tuple[str, ...] = ()
    choice: HostChoice | None = None
    conflict: BatchConflict | None = None
    placements: tuple[Placement, ...] = ()
    rejected: tuple[Rejection, ...] = ()
    log: tuple[LogEntry, ...] = ()
    commands: tuple[Command, ...] = ()
    warnings: tuple[str, ...] = ()
    not_modelled: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = _plain(self)
        return document


def _plain(value: Any) -> Any:
    if isinstance(value, Command | Placement):
        return value.to_dict()
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, Attempt | Weighing):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value
