"""Turns the options of a dated plan into its terms."""

import re
from collections.abc import Iterator, Sequence

from instances.errors import InputError, located, unknown
from instances.host_types import HostType
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.purchases import Retirement
from planner.questions.growth import MOST_MONTHS
from solvers import HostPool

USUAL_MONTHS = 12
_RETIREMENT = re.compile(r"(.+)@\s*([0-9]{1,4})\s*")
_YEARLY = re.compile(r"(\ba|\bper|/)\s*(year|yr|annum)\b|\b(yearly|annually)\b", re.IGNORECASE)


def retirements(cloud: Cloud, given: Sequence[str]) -> list[Retirement]:
    """From `HOSTS@MONTH`, with commas between names. A host that is named twice goes first."""
    with located("--retire"):
        asked = sorted(_parsed(cloud, given), key=lambda entry: entry.month)
    found, gone = [], frozenset[str]()
    for retirement in asked:
        if hosts := retirement.hosts - gone:
            found.append(retirement._replace(hosts=hosts))
            gone |= hosts
    return found


def _parsed(cloud: Cloud, given: Sequence[str]) -> Iterator[Retirement]:
    known = {*cloud.host_index, *cloud.host_sets, *cloud.aggregate_members}
    for text in given:
        if not (match := _RETIREMENT.fullmatch(text)) or int(match[2]) > MOST_MONTHS:
            cause = f"give HOSTS@MONTH, as in rack-7@6, with a month up to {MOST_MONTHS}"
            raise InputError(f"{cause}; got {text!r}")
        listed = match[1].strip()
        names = [listed] if listed in known else [name.strip() for name in listed.split(",")]
        if not (hosts := cloud.hosts_within(names)):
            raise InputError(f"{some_of(names)} has no hosts")
        yield Retirement(listed, frozenset(hosts), int(match[2]))


def chosen_hosts(cloud: Cloud, pools: Sequence[HostPool], names: Sequence[str]) -> set[str] | None:
    """The hosts of these pools, aggregates or hosts. None stands for all."""
    of_pool = {pool.name: pool.hosts for pool in pools}
    places = {*cloud.host_index, *cloud.host_sets, *cloud.aggregate_members}
    for name in (name for name in names if name not in of_pool and name not in places):
        raise unknown("pool, aggregate or host", name, (*of_pool, *places), "--pool")
    hosts = (of_pool.get(name) or cloud.hosts_within([name]) for name in names)
    return set[str]().union(*hosts) if names else None


def counts_owned_cost(cloud: Cloud, types: Sequence[HostType]) -> bool:
    """Only if both the instance and the catalogue give costs by the year can they be compared."""
    return bool(_YEARLY.search(cloud.cost_unit or "")) and any(kind.yearly_cost for kind in types)
