"""The answer of `planner solve` and `planner simulate`."""

from dataclasses import dataclass
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats
from instances.formats.doubt import Doubt
from instances.formats.result import Result
from instances.model.cloud import Cloud


@dataclass(frozen=True)
class PackingReport(WithCaveats):
    """A result together with the cloud that it is drawn on."""

    cloud: Cloud
    result: Result

    @property
    def caveats(self) -> tuple[Caveat, ...]:  # type: ignore[override]
        return self.result.caveats

    @property
    def doubt(self) -> Doubt:
        return self.result.doubt

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict()
