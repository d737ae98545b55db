"""The arrays on which the compiled search works.

Every limit is a row of a *bin*. The hosts are the first bins. Each thread then has two more: its
*pool*, which holds the guests that are left out and whose one row is the value that may be lost,
and its *cloud*, whose rows are the soft misses allowed and then the shared providers' inventories.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]

NONE = -1
"""No guest, no way, or no bin."""

NO_GROUP, ANTI_AFFINITY, SOFT_ANTI_AFFINITY, AFFINITY, SOFT_AFFINITY = range(5)
VALUE_ROW = 0
MISSES_ROW, FIRST_SHARED_ROW = 0, 1

MOST_CANDIDATES = 32
"""The most guests of one bin that are tried in one step."""


def _record(**fields: type) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


# Guests are sorted by group and then by arrival. Running members of a group come first in it.
GUEST = _record(
    value=np.int64,
    shape=np.uint32,
    bin=np.int32,
    way=np.int32,
    next=np.int32,  # The guests of a bin form a ring.
    previous=np.int32,
    first_slot=np.uint32,  # It takes capacity from this slot to the one before `end_slot`.
    end_slot=np.uint32,
    first=np.int32,  # It is alive from this moment to `last`.
    last=np.int32,
    policy=np.int32,
    per_host=np.int32,
    first_member=np.int32,  # Its group runs from this guest to the one before `end_member`.
    end_member=np.int32,
    fixed=np.bool_,  # It never moves, and is in no ring.
    pinned=np.bool_,  # Its group spans two threads' hosts, so it stays put for this round.
)
WAY = _record(first_use=np.uint32, first_shared=np.uint32, end_use=np.uint32, misses=np.int32)
USE = _record(amount=np.int64, row=np.int32)
BIN = _record(kind=np.uint32, head=np.int32, size=np.int32, thread=np.int32, overloaded=np.bool_)
ROW = _record(
    free=np.int64,  # Negative if overloaded. On a timed row, the least of its slots.
    weight=np.float64,
    per_unit=np.float64,  # The penalty for each unit of overload, before the weight.
    per_slot=np.float64,  # The penalty for being overloaded at all.
    timed=np.bool_,
)
MOVE = _record(guest=np.int32, target=np.int32, source=np.int32, old_way=np.int32)
COUNTERS = _record(work=np.int64, raises=np.int64, position=np.int64, pool=np.int64)


class State(NamedTuple):
    """Threads share all of it down to `slots`, but each touches only the bins that it is given."""

    hosts: int
    fit_of: NDArray[np.int32]
    first_way: NDArray[np.int64]
    ways: Records
    uses: Records
    guests: Records
    bins: Records
    rows: Records
    """By bin and row."""
    slots: NDArray[np.int64]
    """By bin, row and slot of time: what is free on a timed row."""
    own: Records
    """One record of the thread's counters, and its pool. Its cloud is the next bin."""
    moves: Records
    """The moves under trial."""
    candidates: NDArray[np.int32]
    """The guests that may leave an overloaded bin, and those that may come in exchange."""
    changes: NDArray[np.float64]
    """By those two, an estimate of the change in penalty. The last column is for no exchange."""


def scratch(pool: int, largest_group: int) -> tuple[Records, Records, NDArray[np.int32], Records]:
    """The fields of a State that are one thread's own."""
    own = np.zeros(1, COUNTERS)
    own["pool"] = pool
    return (
        own,
        np.zeros(max(largest_group, 2), MOVE),
        np.zeros((2, MOST_CANDIDATES), np.int32),
        np.zeros((MOST_CANDIDATES + 2, MOST_CANDIDATES + 1)),
    )


def empty_state() -> State:
    """A state of no size, whose fields have the types that the search is compiled for."""
    return State(
        0,
        np.zeros((0, 0), np.int32),
        np.zeros(0, np.int64),
        np.zeros(0, WAY),
        np.zeros(0, USE),
        np.zeros(0, GUEST),
        np.zeros(0, BIN),
        np.zeros((0, 0), ROW),
        np.zeros((0, 0, 0), np.int64),
        *scratch(0, 0),
    )
