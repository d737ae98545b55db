"""A plan of moves, and its JSON form."""

from dataclasses import dataclass
from typing import Any

from instances.formats.result import Placement


@dataclass(frozen=True, slots=True)
class Move:
    """One server goes to another host. It holds its source until it has arrived."""

    source: str
    placement: Placement
    """Where it lands. Its `request` is the server's name."""
    downtime: bool = False

    @property
    def server(self) -> str:
        return self.placement.request

    @property
    def target(self) -> str:
        return self.placement.host

    def to_dict(self) -> dict[str, Any]:
        held = {k: v for k, v in self.placement.to_dict().items() if k not in ("request", "host")}
        ends = {"server": self.server, "from": self.source, "to": self.target}
        return ends | held | {"downtime": self.downtime}


@dataclass(frozen=True)
class Plan:
    """Moves in order, and what holds after the last one."""

    moves: tuple[Move, ...] = ()
    emptied: tuple[str, ...] = ()
    """The hosts on which no server is left."""
    flavor: str | None = None
    placements: tuple[Placement, ...] = ()
    """Where new guests of that flavor then fit."""
    max_fill: float = 1
    """No arrival takes its host's CPUs or memory past this share of their capacity."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "emptied": list(self.emptied),
            "max_fill": self.max_fill,
            "moves": [move.to_dict() for move in self.moves],
            "flavor": self.flavor,
            "placements": [placement.to_dict() for placement in self.placements],
        }
