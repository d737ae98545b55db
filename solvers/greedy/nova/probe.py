"""Questions that an audit puts to Nova about single hosts and weighers. They change nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from instances.formats.limits import AMOUNT
from instances.formats.schema import AllocationSpec
from instances.model.guests import Request
from instances.nova.config import NovaConfig
from solvers.greedy.decision import Blocker
from solvers.greedy.nova.blockers import host_blockers
from solvers.greedy.nova.filter_chain import FilterChain
from solvers.greedy.nova.ranking import Ranking
from solvers.greedy.nova.room.weigher import listed_weighers
from solvers.greedy.nova.state import Holding, HostState
from solvers.greedy.nova.weighers import BoundWeigher


class NovaProbe:
    """The hosts as a Nova scheduler saw them when `probe` was called. Hosts go by number."""

    def __init__(self, filters: FilterChain) -> None:
        self._filters, self._manager, self._fitter = filters, filters.manager, filters.fitter

    def without(self, allocations: Iterable[AllocationSpec]) -> "NovaProbe":
        """The same hosts, once these amounts are given back."""
        filters = self._filters.fork()
        filters.manager.allocate(allocations, -1)
        return NovaProbe(filters)

    def differs_on(self, other: "NovaProbe") -> Iterator[int]:
        """The hosts that have another amount free there, of their own or in a shared provider."""
        mine, theirs = self._manager, other._manager
        shared = {key[0] for key, n in mine.shared_free.items() if n != theirs.shared_free[key]}
        for n, host in enumerate(mine.hosts):
            if mine.state(n) != theirs.state(n) or shared.intersection(host.shared_providers):
                yield n

    def free(self, hosts: Iterable[int]) -> Counter[str]:
        """By resource class. An inventory that is over capacity takes nothing from another."""
        free: Counter[str] = Counter()
        states = [self._manager.state(host) for host in hosts]
        for layout, slots, _, devices in states:
            pools = list(devices)
            for slot, left in zip(layout.slots, slots, strict=False):
                if (pool := layout.pool_of.get(slot.provider)) is None:
                    free[slot.resource] += max(left, 0)
                else:
                    pools[pool] = min(pools[pool], left)
            for kind, left in zip(layout.pools, pools, strict=True):
                free[kind.resource_class] += max(left, 0)
        reached = {slot[:2] for state in states for slot in state.layout.slots}
        for key in reached & self._manager.shared_free.keys():
            free[key[1]] += max(self._manager.shared_free[key], 0)
        return free

    def admits(self, guest: Request, host: int) -> bool:
        """Whether the host would take the guest if it had room."""
        return not any(self._filters.static.refusals(guest, self._manager.hosts[host]))

    def takes(self, guest: Request, host: int) -> bool:
        holding = self._claim(guest, *self._manager.room(host, guest.demand))
        return (
            bool(holding)
            and self.admits(guest, host)
            and not self._filters.own_refusal(guest, host)
        )

    def blockers(self, guest: Request, host: int) -> tuple[Blocker, ...]:
        return host_blockers(guest, host, self._filters)

    def candidates(self, guest: Request, host: int, most: int) -> list[int]:
        """For each of the first distinct allocation candidates, how often Placement lists it."""
        found = self._fitter.candidates(guest.demand, *self._manager.room(host, guest.demand))
        return [candidate.listed for candidate in islice(found, most)]

    def batches(self, guest: Request, hosts: Iterable[int]) -> Iterator[int]:
        """Fill host after host, and yield counts. Simple guests go in many at a time."""
        shared = self._manager.shared_free
        for host in (host for host in hosts if self.admits(guest, host)):
            state, room = self._manager.state(host), min(self._filters.guests_left(host), AMOUNT)
            layout = state.layout
            keys = [slot[:2] for slot in layout.slots[layout.own_slots :]]
            while room > 0 and (held := self._claim(guest, state, tuple(shared[k] for k in keys))):
                free = (*state.free, *(shared[key] for key in keys))
                count = min(int(room), *(free[slot] // amount for slot, amount in held.slots))
                count = 1 if held.cells or held.devices else count
                for slot, amount in held.slots:
                    if slot >= layout.own_slots:
                        shared[layout.slots[slot][:2]] -= count * amount
                state, room = state.after(held, count), room - count
                yield count

    def weighers(self, config: NovaConfig) -> list[BoundWeigher]:
        """The weighers of this configuration that have a say, but for an operator's own."""
        return [w for w in listed_weighers(self._manager, config)[0] if w.has_a_say]

    def boot(
        self, guest: Request, count: int, weighers: Sequence[BoundWeigher], subset: int
    ) -> Counter[str]:
        """Where `count` guests land. The best `subset` hosts take turns, with no random draw."""
        filters, landed = self._filters.fork(), Counter[str]()
        ranking = Ranking(weighers, len(filters.manager.hosts))
        for turn in range(count):
            if not len(hosts := filters.survivors(guest)):
                break
            weights = ranking.weights(filters, guest, hosts)
            best = hosts[np.argsort(-weights, kind="stable")[:subset]]
            host = int(best[turn % len(best)])
            if holding := self._claim(guest, *filters.manager.room(host, guest.demand)):
                filters.manager.change(host, guest, holding, +1)
                landed[filters.manager.hosts[host].name] += 1
        return landed

    def _claim(self, guest: Request, state: HostState, shared: tuple[int, ...]) -> Holding | None:
        candidate = self._fitter.host_fit(guest.demand, state, shared).candidate
        return self._fitter.claim(guest.demand, state, candidate).holding if candidate else None
