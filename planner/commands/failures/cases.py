"""Which losses to try, and which of them are alike."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import comb, prod
from typing import NamedTuple

from instances.errors import InputError, unknown
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.resolve import host_sets, hosts_named
from solvers.sizing.evacuation import Evacuator, like_neighbours


class Loss(NamedTuple):
    name: str
    hosts: tuple[int, ...]
    stands_for: int = 1


def any_hosts(evacuator: Evacuator, kinds: Sequence[int], size: int) -> Iterator[Loss]:
    """Every set of so many hosts, the fullest first."""
    hosts, runs = evacuator.cloud.hosts, like_neighbours(evacuator, kinds)
    for taken in _selections([len(run) for run in runs], size):
        lost = tuple(sorted(host for run, count in taken for host in runs[run][:count]))
        like = prod(comb(len(runs[run]), count) for run, count in taken)
        yield Loss(some_of(hosts[host].name for host in lost), lost, like)


def _selections(sizes: Sequence[int], wanted: int) -> Iterator[tuple[tuple[int, int], ...]]:
    """Each way to take so many from the runs, as (run, how many)."""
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


def aggregate_members(cloud: Cloud) -> dict[str, list[int]]:
    members: dict[str, list[int]] = {spec.name: [] for spec in cloud.aggregates}
    for index, host in enumerate(cloud.hosts):
        for spec in host.aggregates:
            members[spec.name].append(index)
    return members


def named_aggregates(cloud: Cloud, names: Sequence[str]) -> list[Loss]:
    members = aggregate_members(cloud)
    for name in names:
        if name not in members:
            raise unknown("aggregate", name, members)
    return [Loss(name, tuple(members[name])) for name in dict.fromkeys(names)]


def domains(cloud: Cloud, key: str) -> list[Loss]:
    """Aggregates with the same value of the key fail together."""
    members, specs = aggregate_members(cloud), cloud.aggregates
    found: dict[str, set[int]] = {}
    for spec in specs:
        if key in spec.metadata:
            found.setdefault(spec.metadata[key], set()).update(members[spec.name])
    if not found:
        raise unknown("key of aggregate metadata", key, (k for a in specs for k in a.metadata))
    return [Loss(f"{key}={value}", tuple(sorted(hosts))) for value, hosts in found.items()]


def drained(cloud: Cloud, names: Sequence[str]) -> Loss:
    try:
        hosts = hosts_named(names, host_sets(cloud.instance), "")
    except InputError as error:
        raise InputError(error.cause) from None
    return Loss(some_of(hosts), tuple(sorted(cloud.host_index[name] for name in hosts)))
