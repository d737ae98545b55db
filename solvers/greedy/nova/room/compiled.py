"""The score and its loops as machine code, and their arguments as arrays.

Run this module to compile it ahead of time.
"""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

import numpy as np

from room_weigher import score
from room_weigher.score import FlavorWeights, Guest, HostWeights, KindWeights, Weights
from room_weigher.settings import HostRoom
from solvers.code_cache import CompiledCode
from solvers.greedy.nova.room import loops
from solvers.greedy.nova.room.loops import Arrivals, Fleet, Ledger, Records


class Loops(NamedTuple):
    """The entry points of `loops.py`."""

    score_hosts: Callable[..., None]
    worth_with: Callable[..., float]
    quick_replay: Callable[..., None]


IN_PYTHON = Loops(loops.score_hosts, loops.worth_with, loops.quick_replay)
_CODE = CompiledCode("weigher", [Path(m) for m in (score.__file__, loops.__file__, __file__)])


def records(kind: type, entries: Sequence[tuple[Any, ...]]) -> Records:
    """Compiled code reads their fields as Python reads those of the tuples."""
    fields = np.dtype(list(get_type_hints(kind).items()), align=True)
    return np.array([tuple(entry) for entry in entries], fields)


def as_arrays(weights: Weights) -> Weights:
    fields: dict[str, Any] = {
        "flavors": records(Guest, weights.flavors),
        "of_flavors": records(FlavorWeights, weights.of_flavors),
        "of_kinds": records(KindWeights, weights.of_kinds),
    }
    for curve in "part_of_device", "short_of_cpus", "short_of_memory":
        fields[curve] = np.array(getattr(weights, curve), np.float64)
    return weights._replace(**fields)


def blank_fleet(hosts: int, cells: int, groups: int) -> Fleet:
    """With room for this many cells and groups of devices on each host."""
    free = np.zeros((hosts, score.OWN_FIGURES + score.CELL_FIGURES * cells + groups))
    counts, (kinds, near) = (
        np.zeros((3, hosts), np.int64),
        np.zeros((2, hosts, groups + 1), np.int64),
    )
    return Fleet(free, np.ones(hosts), np.ones(hosts), counts[0], counts[1], counts[2], kinds, near)


def set_host(fleet: Fleet, index: int, room: HostRoom) -> None:
    host, groups = room.host, len(room.groups)
    fleet.free[index, : len(room.free)] = room.free
    fleet.cpus[index], fleet.memory[index] = host.cpus, host.memory
    fleet.flavors[index], fleet.cells[index], fleet.groups[index] = host.flavors, host.cells, groups
    fleet.kinds[index, :groups], fleet.near[index, :groups] = host.kinds, host.near


def ready_or_start_compiling() -> bool:
    return _CODE.ready_or_start_compiling(__name__)


@cache
def compiled() -> Loops:
    """The first call of an installation takes some seconds."""
    entry_points = _CODE.modules([score, loops], Loops._fields)
    _CODE.fill(lambda: _compile(entry_points))
    _compile(entry_points)
    return Loops(**entry_points)


def _compile(entry_points: dict[str, Any]) -> None:
    from numba import typeof

    ints, floats = np.zeros(0, np.int64), np.zeros(0)
    int_rows, rows = ints.reshape(0, 0), floats.reshape(0, 0)
    guest, guests = Guest(0.0, 0.0, 0.0, 0, False, 0, 0, 0.0, False, False), records(Guest, [])
    own = HostWeights(*[0.0] * len(HostWeights._fields))
    weights, fleet = as_arrays(Weights((), (), (), own, (), (), (), False)), blank_fleet(1, 1, 1)
    arrivals = Arrivals(guests, guests, floats, rows > 0, ints, ints, floats)
    ledger = Ledger(floats, ints, floats, ints, rows, int_rows, int_rows, ints, rows, floats)
    examples = {
        "score_hosts": (fleet, ints, guest, weights, floats, floats),
        "worth_with": (fleet, 0, guest, 0, weights, floats),
        "quick_replay": (fleet, arrivals, weights, ledger),
    }
    for name, arguments in examples.items():
        entry_points[name].compile(tuple(map(typeof, arguments)))


if __name__ == "__main__":
    compiled()
