"""The answer of `planner policies`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats


@dataclass(frozen=True)
class PolicyList(WithCaveats):
    """The description of each named policy, and a caveat for each plug-in that does not load."""

    descriptions: Mapping[str, str]
    caveats: tuple[Caveat, ...]

    def to_dict(self) -> dict[str, Any]:
        listed = [{"name": name, "description": text} for name, text in self.descriptions.items()]
        return {"policies": listed, "warnings": list(self.warnings)}
