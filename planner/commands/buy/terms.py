"""Turns the options of a dated plan into its terms."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from instances.errors import InputError, located, unknown
from instances.host_types import HostType
from instances.model.cloud import Cloud, Request
from instances.model.names import some_of
from instances.purchases import PlanTerms, Retirement
from planner.questions.growth import MOST_MONTHS
from planner.questions.load import parse_ceilings
from planner.questions.reclaim import parse_reserve
from planner.run import whole_number
from solvers import HostPool

_USUAL_MONTHS = 12
_RETIREMENT = re.compile(r"(.+)@\s*([0-9]{1,4})\s*")
_YEARLY = re.compile(r"(\ba|\bper|/)\s*(year|yr|annum)\b|\b(yearly|annually)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    """What `buy` is asked. None stands for an option that is not given."""

    growth: float | None
    months: int | None
    retirements: Sequence[Retirement]
    every: int | None
    pools: Sequence[str]
    reserve: float | str | None
    ceiling: float | str | None
    survive_failure: bool

    @property
    def needs_dates(self) -> bool:
        """Whether an option is given that only a dated plan has."""
        given = (option is not None for option in (self.every, self.reserve, self.ceiling))
        return bool(self.retirements or self.pools) or any(given)

    @property
    def horizon(self) -> int:
        last = max((entry.month for entry in self.retirements), default=0)
        if self.months is None:
            return max(_USUAL_MONTHS, last)
        if (horizon := whole_number("the months", self.months, 1, MOST_MONTHS)) < last:
            raise InputError(f"hosts retire in month {last}, after the last of --months")
        return horizon

    def check(self, cloud: Cloud, has_history: bool) -> None:
        """Refuse the options that this cloud gives no meaning."""
        if self.needs_dates and cloud.is_timed:
            cause = "a dated plan starts from a running cloud, but these requests depart"
            hint = "save one with `simulate --at TIME --save FILE`"
            raise InputError(f"{cause}; {hint}", file=cloud.source)
        if (
            self.months is not None
            and self.growth is None
            and not (self.needs_dates or has_history)
        ):
            raise InputError("--months needs something that changes: give --growth or --retire")

    def terms(
        self, cloud: Cloud, types: Sequence[HostType], arrivals: Sequence[Sequence[Request]]
    ) -> PlanTerms | None:
        """None if all is bought at once."""
        if len(arrivals) == 1 or cloud.is_timed:
            return None
        every = 1 if self.every is None else self.every
        return PlanTerms(
            arrivals,
            whole_number("the months between purchases", every, 1, MOST_MONTHS),
            self.retirements,
            parse_reserve(self.reserve),
            _ceiling(cloud, self.ceiling),
            self.survive_failure,
            _counts_owned_cost(cloud, types),
        )


def _ceiling(cloud: Cloud, given: float | str | None) -> float | None:
    ceiling = parse_ceilings(given).cpu
    if ceiling and given is not None and not cloud.measured:
        raise InputError("--ceiling needs measured load; attach it with `reshape --usage`")
    return ceiling if cloud.measured else None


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


def _counts_owned_cost(cloud: Cloud, types: Sequence[HostType]) -> bool:
    """Only if both the instance and the catalogue give costs by the year can they be compared."""
    return bool(_YEARLY.search(cloud.cost_unit or "")) and any(kind.yearly_cost for kind in types)
