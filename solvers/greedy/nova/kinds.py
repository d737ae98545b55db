"""Sorts requests into kinds, and keeps the tables that say what each kind asks of the hosts."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from instances.model.demand import Demand
from instances.model.guests import Request
from instances.nova.stages import PLACEMENT
from solvers.greedy.nova import arrays as at
from solvers.greedy.nova.arrays import KindRow, Mask, OfferRow, Tables
from solvers.greedy.nova.compilation import viewed
from solvers.greedy.nova.decisions import MOST_COUNTED, parts_taken
from solvers.greedy.nova.demand_fits import DemandFits
from solvers.greedy.nova.fitting import Fitter
from solvers.greedy.nova.holdings import Providers, providers_of
from solvers.greedy.nova.host_manager import HostManager, weighed_size
from solvers.greedy.nova.offer_table import MOST_PARTS, NO_OFFER, offer_rows
from solvers.greedy.nova.query import steps
from solvers.greedy.nova.state import Holding
from solvers.greedy.nova.static_filters import StaticFilters

_REMEMBERED = 2**19  # About this many pairs of a query and a host are known to have no candidate.
_SPARE = 0  # This row of the kinds and of the masks is for one request at a time.


@dataclass(frozen=True, slots=True, eq=False)
class RequestKind:
    """Requests that are alike but for their groups and origins."""

    number: int
    row: KindRow
    fits: DemandFits
    is_plain: bool
    """Whether the tables settle the claim too, so that it needs no Python."""


class _Queries(NamedTuple):
    """What the tables have on one demand."""

    first: int
    fallback: int
    fits: DemandFits
    has_choice: bool
    """Whether some host may have several candidates."""
    equipped: Mask
    """The hosts that have the providers, cells and devices for it."""


class Kinds:
    """The kinds met so far on one cloud."""

    def __init__(
        self, manager: HostManager, fitter: Fitter, static: StaticFilters, guest_limits: at.Floats
    ) -> None:
        self._manager, self._fitter, self._static = manager, fitter, static
        hosts, blocks = len(manager.hosts), len(manager.arrays.outdated)
        remembered_queries = min(2 ** (_REMEMBERED // (hosts + 1)).bit_length(), 256)
        self.tables = Tables(
            kinds=np.zeros((1, len(KindRow._fields)), np.int64),
            offers=np.zeros((0, len(OfferRow._fields)), np.int64),
            first_offer=np.zeros((0, len(manager.layouts) + 1), np.int64),
            masks=np.zeros((1, hosts), np.bool_),
            open_blocks=np.zeros((1, blocks), np.bool_),
            guest_limits=guest_limits,
            too_full=np.zeros((remembered_queries, hosts), np.int64),
            ways=np.zeros(MOST_PARTS + 1),
        )
        self._used = {"kinds": 1, "offers": 0, "first_offer": 0, "masks": 1, "open_blocks": 1}
        self._kinds: dict[Hashable, RequestKind] = {}
        self._queries: dict[Demand, _Queries] = {}
        self._masks: dict[bytes, int] = {}
        self.in_loop: dict[Hashable, int] = {}
        """What `Batch` has made of the requests so far."""
        self.claim = lru_cache(maxsize=2**16)(self._claim)

    def of(self, request: Request) -> RequestKind:
        key = self._static.key(request)
        if key not in self._kinds:
            self._kinds[key] = self._add_kind(request)
        return self._kinds[key]

    def narrowed(self, kind: RequestKind, masks: Iterable[Mask]) -> int:
        """The number of a row like the kind's, for only these hosts. The next call replaces it."""
        tables, allowed = self.tables, kind.row.allowed
        tables.kinds[_SPARE] = tables.kinds[kind.number]
        tables.kinds[_SPARE, at.ALLOWED] = _SPARE
        tables.open_blocks[_SPARE] = tables.open_blocks[allowed]
        left = tables.masks[_SPARE]
        left[:] = tables.masks[allowed]
        for mask in masks:
            left &= mask
        return _SPARE

    def _claim(self, kind: int, layout: int, choice: int) -> tuple[Holding, Providers]:
        """What a guest of a plain kind holds, by its choice of providers."""
        tables, numbers = self.tables, self._manager.layouts[layout].slot_of
        first, last = tables.first_offer[tables.kinds[kind, at.QUERY], layout : layout + 2].tolist()
        slots, views = [], viewed(tables)
        for offer, row in enumerate(tables.offers[first:last].tolist(), first):
            if taken := parts_taken(views, offer, choice):
                slot = row[at.SLOT]
                slot = slot if row[at.IS_OWN] else numbers[[*self._manager.shared_slots][slot]]
                slots.append((slot, taken * row[at.AMOUNT]))
        holding = Holding(tuple(sorted(slots)), (), ())
        return holding, providers_of(self._manager.layouts[layout], holding)

    def _add_kind(self, request: Request) -> RequestKind:
        demand, static = request.demand, self._static
        if demand not in self._queries:
            self._queries[demand] = self._add_queries(demand)
        first, fallback, fits, has_choice, equipped = self._queries[demand]
        listable = static.masks(request).get(PLACEMENT, self._manager.cloud.mask(None))
        row = KindRow(
            first,
            fallback,
            self._add_mask(static.allowed(request) & equipped),
            self._add_mask(listable),
            int(np.count_nonzero(listable)) * (MOST_COUNTED if has_choice else 1),
            bool(fits.shared_slots),
            *weighed_size(demand),
            fits.needs_pinnable,
            fits.needs_devices,
        )
        sorts = has_choice and self._fitter.sorts_providers
        is_plain = not (fits.needs_search or demand.topology or demand.devices or sorts)
        return RequestKind(self._append("kinds", [row]), row, fits, is_plain)

    def _add_queries(self, demand: Demand) -> _Queries:
        manager, fitter = self._manager, self._fitter
        numbers, untabulated, has_choice = [], [], False
        offering = np.zeros(len(manager.layouts), np.bool_)
        for query in fitter.queries(demand):
            offers = [
                offer_rows(query, steps(query, layout), layout, manager.shared_slots)
                for layout in manager.layouts
            ]
            rows = [*chain.from_iterable(offers)]
            starts = accumulate(map(len, offers), initial=self._append("offers", rows))
            numbers.append(self._append("first_offer", [[*starts]]))
            untabulated.append([not rows for rows in offers])
            offering |= np.array([rows is not NO_OFFER for rows in offers], np.bool_)
            has_choice |= not all(offers) or not all(row.ends_run for row in rows)
        fits = DemandFits(demand, manager, fitter, untabulated)
        if fits.needs_pinnable or fits.needs_devices:
            offering &= np.array(
                [fits.may_fit(layout.empty) for layout in manager.layouts], np.bool_
            )
        return _Queries(
            numbers[0], numbers[-1], fits, has_choice, offering[manager.arrays.layout_of]
        )

    def _add_mask(self, mask: Mask) -> int:
        if (key := mask.tobytes()) not in self._masks:
            self._masks[key] = self._append("masks", [mask])
            starts = np.arange(0, len(mask), at.BLOCK)
            self._append("open_blocks", [np.logical_or.reduceat(mask, starts)])
        return self._masks[key]

    def _append(self, name: str, rows: Sequence[Any]) -> int:
        """Add rows to one of the tables, which doubles when it is full. Returns the first."""
        table: NDArray[Any] = getattr(self.tables, name)
        first, last = self._used[name], self._used[name] + len(rows)
        if last > len(table):
            table = np.concatenate((table, np.zeros((last, table.shape[1]), table.dtype)))
            self.tables = self.tables._replace(**{name: table})
        if rows:
            table[first:last] = rows
        self._used[name] = last
        return first
