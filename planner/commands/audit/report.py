"""What an audit returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from instances.errors import unknown
from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.schema import AllocationSpec
from instances.nova.commands import Command, in_safe_order
from instances.nova.releases import Release
from planner.commands.audit.codes import KINDS, SEVERITIES, Severity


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
        return {
            "code": self.code,
            "severity": self.severity,
            "suspected": self.suspected,
            "subject": self.subject,
            "host": self.host,
            "message": self.message,
            "figures": dict(self.figures),
            "commands": [command.to_dict() for command in in_safe_order(self.commands)],
        }


class FreeAmount(NamedTuple):
    """What is free with the bad allocations, and what would be without them."""

    now: int
    without: int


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

    def to_dict(self) -> dict[str, Any]:
        return {
            "hosts": list(self.hosts),
            "resources": {name: room._asdict() for name, room in self.resources.items()},
            "flavors": {name: room._asdict() for name, room in self.flavors.items()},
            "out_of_service": dict(self.out_of_service),
        }


@dataclass(frozen=True)
class AuditReport(WithCaveats):
    """All that an audit found, and what it could not check."""

    figure_kinds = ()

    instance: str
    policy: str | None
    release: Release | None
    """The release of Nova that was replayed. A Proxmox cluster has none."""
    audited: Mapping[str, int]
    """How many hosts, servers and flavors."""
    findings: tuple[Finding, ...]
    """The gravest first, and like ones together."""
    hidden: HiddenCapacity | None
    not_checked: tuple[str, ...]
    cut_short: bool
    """Time ran out, so `not_checked` lists checks that were not run."""
    caveats: tuple[Caveat, ...]

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(finding.severity for finding in self.findings)
        return {severity: found[severity] for severity in SEVERITIES}

    def fails(self, level: str = "error") -> bool:
        """Whether a finding is this grave, or graver."""
        if level not in (*SEVERITIES, "never"):
            raise unknown("severity", level, (*SEVERITIES, "never"))
        return level != "never" and any(
            self.counts[severity] for severity in SEVERITIES[: SEVERITIES.index(level) + 1]
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "instance": self.instance,
            "policy": self.policy,
            "release": self.release and str(self.release),
            "note": self.release and self.release.replay_note,
            "audited": dict(self.audited),
            "counts": self.counts,
            "findings": [finding.to_dict() for finding in self.findings],
            "hidden_capacity": self.hidden and self.hidden.to_dict(),
            "not_checked": list(self.not_checked),
            "cut_short": self.cut_short,
            **caveat_fields(self.caveats, self.doubt),
        }
