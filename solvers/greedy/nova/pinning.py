"""Which threads a guest cell is pinned to. Only how many of each core matters later."""

from collections.abc import Sequence
from functools import lru_cache

from instances.model.hardware import Cell
from solvers.greedy.nova.state import Amounts


@lru_cache(maxsize=2**14)
def pin(
    cell: Cell, cores: tuple[int, ...], count: int, policy: str | None, emulator: bool
) -> Amounts | None:
    """Take as many threads of each core as will do, from the cores that have the most free."""
    threaded = min(cell.threads_per_core, cell.dedicated_cpus + cell.shared_cpus) > 1
    if count + emulator > sum(cores) or (emulator and not count):
        return None
    if policy == "isolate" and (threaded or not any(cores)):
        return None
    for each in range(max(cores, default=0), int(policy == "require"), -1):
        if each * sum(free >= each for free in cores) >= count:
            return _take([each * (free >= each) for free in cores], cores, count, emulator)
    return None if policy == "require" else _take(cores, cores, count, emulator)


def pin_anyhow(cores: Sequence[int], count: int) -> Amounts:
    """Give whatever is left to a running server that Nova would not pin here today."""
    return _take(cores, cores, count, False)


def _take(offered: Sequence[int], cores: Sequence[int], count: int, emulator: bool) -> Amounts:
    taken: dict[int, int] = {}
    for core, threads in enumerate(offered):
        if not count:
            break
        if threads:
            taken[core] = min(threads, count)
            count -= taken[core]
    if emulator:
        core = next(core for core, free in enumerate(cores) if free > taken.get(core, 0))
        taken[core] = taken.get(core, 0) + 1
    return tuple(taken.items())
