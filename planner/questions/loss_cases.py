"""Which losses to try, and which of them are alike."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate
from math import comb, prod
from typing import NamedTuple

from instances.errors import unknown
from instances.model.cloud import Cloud
from instances.model.names import some_of


class HostLoss(NamedTuple):
    """Hosts that are lost together, and the number of like losses that this one stands for."""

    name: str
    hosts: tuple[str, ...]
    stands_for: int = 1


def any_hosts(
    cloud: Cloud, alike: Iterable[Sequence[str]], size: int, pool: Collection[str]
) -> Iterator[HostLoss]:
    """Every set of this size in the pool. Those of a run in `alike` stand for each other."""
    runs = [kept for run in alike if (kept := [host for host in run if host in pool])]
    for taken in _selections([len(run) for run in runs], size):
        lost = _names(cloud, (cloud.host_index[h] for run, n in taken for h in runs[run][:n]))
        like = prod(comb(len(runs[run]), count) for run, count in taken)
        yield HostLoss(some_of(lost), lost, like)


def _selections(sizes: Sequence[int], wanted: int) -> Iterator[tuple[tuple[int, int], ...]]:
    """Each way to take this many hosts from the runs, as (run, how many)."""
    from_here = list(accumulate(reversed(sizes), initial=0))[::-1]
    stack: list[tuple[int, int, tuple[tuple[int, int], ...]]] = [(0, wanted, ())]
    while stack:
        run, left, taken = stack.pop()
        if not left:
            yield taken
        elif from_here[run] >= left:
            stack.append((run + 1, left, taken))
            counts = range(1, min(left, sizes[run]) + 1)
            stack += [(run + 1, left - n, (*taken, (run, n))) for n in counts]


def aggregate_loss(cloud: Cloud, name: str) -> HostLoss:
    if name not in cloud.aggregate_members:
        raise unknown("aggregate", name, cloud.aggregate_members)
    return HostLoss(name, _names(cloud, cloud.aggregate_members[name]))


def domains(cloud: Cloud, key: str) -> list[HostLoss]:
    """Aggregates with the same value of the key fail together."""
    members, specs = cloud.aggregate_members, cloud.aggregates
    found: dict[str, set[int]] = {}
    for spec in specs:
        if key in spec.metadata:
            found.setdefault(spec.metadata[key], set()).update(members[spec.name])
    if not found:
        raise unknown("key of aggregate metadata", key, (k for a in specs for k in a.metadata))
    return [HostLoss(f"{key}={value}", _names(cloud, hosts)) for value, hosts in found.items()]


def inside(losses: Iterable[HostLoss], pool: Collection[str]) -> list[HostLoss]:
    """Each loss with only its hosts in the pool. Those that have none there are left out."""
    cut = (loss._replace(hosts=tuple(h for h in loss.hosts if h in pool)) for loss in losses)
    return [loss for loss in cut if loss.hosts]


def drained(cloud: Cloud, names: Sequence[str]) -> HostLoss:
    hosts = cloud.hosts_named(names)
    return HostLoss(some_of(hosts), _names(cloud, (cloud.host_index[name] for name in hosts)))


def _names(cloud: Cloud, hosts: Iterable[int]) -> tuple[str, ...]:
    return tuple(cloud.hosts[index].name for index in sorted(hosts))
