"""What an audit returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from instances.errors import unknown
from instances.formats.caveats import WithCaveats, caveat_fields
from instances.formats.json_fields import json_fields, json_value
from instances.nova.releases import Release
from planner.questions.audit.codes import SEVERITIES
from planner.questions.audit.findings import Audit


@dataclass(frozen=True)
class AuditReport(Audit, WithCaveats):
    """An audit, with what it was made of."""

    figure_kinds = ()

    instance: str
    policy: str | None
    release: Release | None
    """The release of Nova that was replayed. A Proxmox cluster has none."""
    audited: Mapping[str, int]
    """How many hosts, servers and flavors."""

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
            **json_fields(self, omit={"release", "hidden", "caveats"}),
            "release": self.release and str(self.release),
            "note": self.release and self.release.replay_note,
            "counts": self.counts,
            "hidden_capacity": json_value(self.hidden),
            **caveat_fields(self.caveats, self.doubt),
        }
