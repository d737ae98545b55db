"""Modes: how a guest can sit on a host, as independent choices that are never multiplied out."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from solvers.model.rows import Limit, Row

Usage = tuple[tuple[int, int], ...]
"""Pairs of a row's number and an amount."""


class OnCell(NamedTuple):
    """A pick that puts a guest cell on a host cell, which is given by its position."""

    guest_cells: tuple[int, ...]
    """Like guest cells, any one of which this places."""
    cell: int
    page_size_kb: int


class FromProvider(NamedTuple):
    """A pick that takes resources from a provider, which is given by its position."""

    provider: int
    resources: tuple[tuple[str, int], ...]


class FromPool(NamedTuple):
    """A pick that takes one device from a PCI pool, which is given by its position."""

    pool: int


Pick = OnCell | FromProvider | FromPool


@dataclass(frozen=True, slots=True, eq=False)
class Way:
    """Picks that place a guest, or a part of one, and what they use."""

    picks: tuple[Pick, ...]
    usage: Usage
    shared_usage: Usage
    """What it uses of the cloud-wide rows."""
    misses: int

    def vector(self, rows: int) -> list[int]:
        amounts = dict(self.usage)
        return [amounts.get(row, 0) for row in range(rows)]


class Option(NamedTuple):
    """One alternative of a choice."""

    way: Way
    most: int = 1
    """How often one guest can take it, as far as the host's size tells."""
    holds: tuple[tuple[Hashable, int], ...] = ()
    """Amounts of sites, such as a cell, of which one guest may hold only a limited amount."""
    near: frozenset[Hashable] = frozenset()
    """The guest must hold one of these sites, if any are listed."""


class Choice(NamedTuple):
    """A guest takes `picks` of the options."""

    picks: int
    options: tuple[Option, ...]


class Mode(NamedTuple):
    """One manner of placing a guest, in which it makes every one of these choices."""

    choices: tuple[Choice, ...]
    site_limits: tuple[tuple[Hashable, int], ...] = ()
    """A site that is not listed has a limit of 1."""

    @property
    def countable(self) -> bool:
        """Whether counting each option over many guests is enough to place every one of them."""
        chooser: dict[Hashable, int] = {}
        return not self.site_limits and all(
            not option.near
            and all(chooser.setdefault(site, index) == index for site, _ in option.holds)
            for index, choice in enumerate(self.choices)
            for option in choice.options
        )


class Misfit(Exception):
    """Why a guest has no mode on a host, and the stage at which Nova would find that."""

    def __init__(self, stage: str, reason: str) -> None:
        super().__init__(stage, reason)
        self.stage, self.reason = stage, reason


class WayRegistry:
    """Numbers the rows and keeps one object for each way, so that ways compare by identity."""

    def __init__(self) -> None:
        self.rows: dict[Row, int] = {}
        self.shared_rows: dict[Row, int] = {}
        self._ways: dict[tuple[object, ...], Way] = {}

    def number(self, row: Row) -> int:
        return self.rows.setdefault(row, len(self.rows))

    def way(self, picks: Iterable[Pick], usage: Mapping[Row, int], misses: int = 0) -> Way:
        local: dict[int, int] = {}
        shared: dict[int, int] = {}
        for row, amount in usage.items():
            if amount and row.limit is Limit.SHARED:
                shared[self.shared_rows.setdefault(row, len(self.shared_rows))] = amount
            elif amount:
                local[self.number(row)] = amount
        return self._intern(picks, local, shared, misses)

    def join(self, parts: Iterable[Way]) -> Way:
        picks: list[Pick] = []
        local: Counter[int] = Counter()
        shared: Counter[int] = Counter()
        misses = 0
        for part in parts:
            picks += part.picks
            misses += part.misses
            for row, amount in part.usage:
                local[row] += amount
            for row, amount in part.shared_usage:
                shared[row] += amount
        return self._intern(picks, local, shared, misses)

    def _intern(
        self, picks: Iterable[Pick], local: dict[int, int], shared: dict[int, int], misses: int
    ) -> Way:
        fields = tuple(picks), tuple(sorted(local.items())), tuple(sorted(shared.items())), misses
        return self._ways.get(fields) or self._ways.setdefault(fields, Way(*fields))
