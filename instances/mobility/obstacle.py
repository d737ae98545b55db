"""What stands in the way of a server, and what is left of its route to one host."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from instances.formats.schema import Operation

LIVE: tuple[Operation, ...] = ("live",)
MIGRATION: tuple[Operation, ...] = ("live", "cold")
EVERYTHING: tuple[Operation, ...] = ("live", "cold", "restart")


class Obstacle(NamedTuple):
    """One reason why some operations fail. The reason is a clause about the server."""

    reason: str
    forbids: tuple[Operation, ...]
    certain: bool = True


@dataclass(frozen=True)
class Route:
    """All the obstacles between a server and one host. They say nothing about room."""

    obstacles: tuple[Obstacle, ...] = ()
    stopped: bool = False
    """A stopped server migrates cold, and yet has no downtime."""

    def allows(self, operation: Operation) -> bool | None:
        """None if that depends on a fact that is missing."""
        found = self._against(operation)
        return False if any(o.certain for o in found) else None if found else True

    def why_not(self, *operations: Operation) -> str:
        """The main obstacle to each of these operations."""
        found = (self._against(operation) for operation in operations)
        main = (max(each, key=lambda o: (o.certain, len(o.forbids))) for each in found if each)
        return ", and ".join(dict.fromkeys(obstacle.reason for obstacle in main))

    @property
    def verdict(self) -> Literal["live", "downtime", "never", "unknown"]:
        """The gentlest move that is known to be possible."""
        live, cold = self.allows("live"), self.allows("cold")
        if live or cold:
            return "live" if live else "downtime"
        return "never" if live is cold is False else "unknown"

    def _against(self, operation: Operation) -> list[Obstacle]:
        asked = "cold" if self.stopped and operation == "live" else operation
        return [obstacle for obstacle in self.obstacles if asked in obstacle.forbids]
