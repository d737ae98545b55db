"""Which hosts are left after Placement and after each filter."""

from collections.abc import Iterator
from copy import copy

import numpy as np

from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.nova.catalogue import GROUP_FILTERS
from instances.nova.config import NovaConfig
from instances.nova.host_filters import INSTANCE_LIMITS
from instances.nova.stages import PLACEMENT, SOURCE_HOST
from solvers.greedy.nova.arrays import GUESTS, Indices, Mask
from solvers.greedy.nova.compilation import run
from solvers.greedy.nova.decisions import count_listed, mark_passing
from solvers.greedy.nova.fitting import Fitter
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.kinds import Kinds, RequestKind
from solvers.greedy.nova.out_of_tree import OutOfTree
from solvers.greedy.nova.static_filters import StaticFilters

REACH = "move rules"
"""The stage that keeps a server off the hosts to which it cannot move, as in other cells."""


class FilterChain:
    """Placement and the filters, in their order, at work on the hosts of one manager."""

    def __init__(
        self,
        cloud: Cloud,
        config: NovaConfig,
        manager: HostManager,
        fitter: Fitter,
        out_of_tree: OutOfTree | None = None,
    ) -> None:
        self.manager, self.fitter, self._out_of_tree = manager, fitter, out_of_tree
        self.own_filters = out_of_tree.filters if out_of_tree else ()
        """The names of the operator's filter classes. Those that are not enabled come last."""
        self.static = StaticFilters(cloud, config)
        running = {*config.filters, *self.own_filters}
        enabled = (name for name in config.enabled_filters if name in running)
        self.stages = (PLACEMENT, *dict.fromkeys((*enabled, *self.own_filters)))
        self.guest_limits = {
            name: np.array([INSTANCE_LIMITS[name](host, config) for host in cloud.hosts], float)
            for name in self.stages
            if name in INSTANCE_LIMITS
        }
        limits = np.min([np.full(len(cloud.hosts), np.inf), *self.guest_limits.values()], axis=0)
        self.kinds = Kinds(manager, fitter, self.static, limits)
        self._last_narrowing: tuple[object, list[tuple[str, Mask]]] = None, []

    def fork(self) -> "FilterChain":
        """The same filters on a copy of the host manager. The two share their caches."""
        other = copy(self)
        other.manager = self.manager.copy()
        return other

    def stages_of(self, request: Request) -> tuple[str, ...]:
        """Nova drops the source host of a move after Placement, and before the filters."""
        leaves = bool(request.origin and not request.origin.may_stay)
        if not leaves and request.only_hosts is None:
            return self.stages
        of_a_move = (SOURCE_HOST,) * leaves + (REACH,) * (request.only_hosts is not None)
        return PLACEMENT, *of_a_move, *self.stages[1:]

    def source_of(self, request: Request) -> int | None:
        """The host that the request moves from, if any."""
        return self.manager.cloud.host_index.get(request.origin.host) if request.origin else None

    def guests_left(self, host: int) -> float:
        """How many more guests the limits on instances allow."""
        return float(self.kinds.tables.guest_limits[host]) - self.manager.figure(GUESTS, host)

    def kind_of(self, request: Request) -> RequestKind:
        """With its searches brought up to date for the shared providers."""
        kind = self.kinds.of(request)
        kind.fits.watch_shared(self.manager)
        return kind

    def row_of(self, request: Request, kind: RequestKind) -> int:
        """The row of the tables for this very request. It holds until the next call."""
        if not request.group and not request.origin and request.only_hosts is None:
            return kind.number
        return self.kinds.narrowed(kind, [mask for _, mask in self._own_masks(request)])

    def survivors(self, request: Request) -> Indices:
        if self.own_filters:
            return [*self.narrowing(request)][-1][1].nonzero()[0]
        manager, kind = self.manager, self.kind_of(request)
        row, left = self.row_of(request, kind), np.empty(len(manager.hosts), np.bool_)
        run(mark_passing, manager.arrays, self.kinds.tables, kind.fits.searches, row, left)
        return kind.fits.fitting(manager, left).nonzero()[0]

    def narrowing(self, request: Request) -> Iterator[tuple[str, Mask]]:
        """The hosts left after each stage, up to the first that leaves none."""
        manager, kind = self.manager, self.kind_of(request)
        tables = self.kinds.tables
        left = tables.masks[kind.row.listable]
        passed = kind.fits.passed(manager, tables, kind.number, left)
        yield PLACEMENT, (left := left & (passed > 0))
        if not np.count_nonzero(left):
            return
        masks = [(stage, passed > number) for number, stage in enumerate(self.fitter.stages)]
        masks += *self.static.masks(request).items(), *self._own_masks(request)
        masks += ((n, manager.figures[GUESTS] < limits) for n, limits in self.guest_limits.items())
        for stage in self.stages_of(request)[1:]:
            for owner, mask in masks:
                if owner == stage:
                    left = left & mask
            if self._out_of_tree and stage in self.own_filters:
                left = self._out_of_tree.passing(stage, manager, request, left)
            yield stage, left
            if not left.any():
                return

    def own_refusal(self, request: Request, host: int) -> str | None:
        """The operator's filter that drops this host, if the host gets as far as one that does."""
        if not self.own_filters:
            return None
        asked = request, self.manager.arrays.versions.tobytes()
        if self._last_narrowing[0] != asked:  # callers go through host after host
            self._last_narrowing = asked, [*self.narrowing(request)]
        stage = next((stage for stage, left in self._last_narrowing[1] if not left[host]), None)
        return stage if stage in self.own_filters else None

    def lists_more(self, kind: RequestKind, limit: int) -> bool:
        """Whether Placement's answer is sure to have more candidates than the limit."""
        if kind.row.most_listed <= limit:
            return False
        manager, tables = self.manager, self.kinds.tables
        listed = run(count_listed, manager.arrays, tables, kind.number, limit)
        if listed <= limit:
            listed += kind.fits.listed_by_search(manager, tables.masks[kind.row.listable])
        return listed > limit

    def _own_masks(self, request: Request) -> Iterator[tuple[str, Mask]]:
        """Where its origin and its group let this request go, unlike others of its kind."""
        manager, group = self.manager, request.group
        source = self.source_of(request)
        if source is not None and SOURCE_HOST in self.stages_of(request):
            yield SOURCE_HOST, np.arange(len(manager.hosts)) != source
        if request.only_hosts is not None:
            yield REACH, manager.cloud.mask(request.only_hosts)
        if group and group.policy in GROUP_FILTERS and (members := manager.members[group.name]):
            together = group.policy == "affinity"
            least = 1 if together else group.max_per_host
            mask = np.full(len(manager.hosts), not together)
            mask[[index for index, count in members.items() if count >= least]] = together
            if source is not None:  # neither filter keeps a member off its own host
                mask[source] = True
            yield GROUP_FILTERS[group.policy], mask
