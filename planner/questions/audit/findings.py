"""What an audit finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from instances.formats.caveats import Caveat
from instances.formats.json_fields import json_fields, json_value
from instances.formats.schema import AllocationSpec
from instances.nova.commands import Command, in_safe_order
from planner.questions.audit.codes import KINDS, Severity


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong, with the commands that show or mend it."""

    code: str
    subject: str
    """The consumer, server, host, group, flavor, aggregate or option."""
    message: str
    host: str | None = None
    figures: Mapping[str, int | float] = field(default_factory=dict)
    commands: tuple[Command, ...] = ()
    suspected: bool = False
    """Something that the audit was not given could explain it."""
    surplus: AllocationSpec | None = field(default=None, repr=False)
    """What is held for no reason."""

    @property
    def severity(self) -> Severity:
        kind = KINDS[self.code]
        return kind.if_suspected if self.suspected and kind.if_suspected else kind.severity

    def to_dict(self) -> dict[str, Any]:
        commands = json_value(list(in_safe_order(self.commands)))
        return json_fields(self, omit={"surplus"}) | {
            "severity": self.severity,
            "commands": commands,
        }


class FreeAmount(NamedTuple):
    """What is free with the bad allocations, and what would be without them."""

    now: int
    without: int

    def to_dict(self) -> dict[str, int]:
        return self._asdict()


@dataclass(frozen=True)
class HiddenCapacity:
    """What would be free without the bad allocations."""

    hosts: tuple[str, ...]
    """The hosts in service that bad allocations take from. The figures are of these."""
    resources: Mapping[str, FreeAmount]
    flavors: Mapping[str, FreeAmount]
    """Further guests, if only that flavor were booted."""
    out_of_service: Mapping[str, int]
    """What is held of hosts that are down or disabled, and would be no use yet."""


@dataclass(frozen=True)
class Audit:
    """All that an audit found, and what it could not check."""

    findings: tuple[Finding, ...]
    """The gravest first, and like ones together."""
    hidden: HiddenCapacity | None
    not_checked: tuple[str, ...]
    cut_short: bool
    """Time ran out, so `not_checked` lists checks that were not run."""
    caveats: tuple[Caveat, ...]
