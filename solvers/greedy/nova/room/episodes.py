"""Draws of a cloud's arrivals, and quick replays of them.

A quick replay runs the real score on the cloud's hosts, but leaves out server groups and Nova's
other weighers.
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from room_weigher.score import Guest, Weights
from room_weigher.settings import Settings
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.room.compiled import blank_fleet, compiled, records, set_host
from solvers.greedy.nova.room.facts import guest_of, room_of
from solvers.greedy.nova.room.loops import Arrivals, Fleet, Ledger
from solvers.greedy.nova.room.workload import Workload
from solvers.model.fits import Ints

# A larger cloud is sampled, along with the same share of its arrivals.
_MOST_HOSTS, _MOST_ARRIVALS = 500, 120_000
_LOADS = 1, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 2.5, 3, 4, 6, 10
_FEW_REFUSED, _MANY_REFUSED = 0.002, 0.02


class Episode(NamedTuple):
    """Some of the hosts, and what arrives there."""

    hosts: Ints
    arrivals: Arrivals


class Episodes:
    """The weigher knows the devices of `seen`. Those of `real` begin with the same ones."""

    def __init__(
        self, workload: Workload, seen: Settings, real: Settings, rng: np.random.Generator
    ) -> None:
        manager, self._rng = workload.manager, rng
        rooms = [room_of(real, manager, index) for index in range(len(manager.hosts))]
        sizes = max(room.host.cells for room in rooms), max(len(room.groups) for room in rooms)
        self._fleet, self._seen_groups = blank_fleet(len(rooms), *sizes), np.zeros(len(rooms), int)
        for index, room in enumerate(rooms):
            set_host(self._fleet, index, room)
            own = room_of(seen, manager, index)
            self._fleet.flavors[index], self._seen_groups[index] = own.host.flavors, len(own.groups)
        self._disk = np.array([_free_disk(manager, index) for index in range(len(rooms))])
        demands, tracked = [guest.demand for guest in workload.counts], workload.pci_in_placement
        self._guests = [
            records(Guest, [guest_of(settings, demand, tracked) for demand in demands])
            for settings in (seen, real)
        ]
        self._disks = np.array([float(demand.resources.get("DISK_GB", 0)) for demand in demands])
        self._allowed, self._type_of = workload.allowed, workload.type_of
        requests = workload.cloud.requests
        fields = [(r.arrive, np.inf if r.depart is None else r.depart, r.value) for r in requests]
        self._arrive, self._depart, value = np.array(fields, np.float64).T
        self._value = value * self._allowed.any(axis=1)[self._type_of]
        self._by_size = np.lexsort((self._allowed.sum(axis=0), *self._fleet.free.T))

    def loads(self, weights: Weights) -> list[float]:
        """Multiples of the arrivals, from where these weights refuse few to where they refuse many.

        A cloud that refuses nobody has nothing to teach until it is fuller.
        """
        found: list[float] = []
        for load in _LOADS:
            refused = self.refused([self.draw(load)], weights)
            if refused >= _FEW_REFUSED or load == _LOADS[-1]:
                found.append(load)
            if refused >= _MANY_REFUSED:
                break
        return found

    def draw(self, load: float) -> Episode:
        """Hosts of each size in proportion, and this multiple of their share of the arrivals."""
        hosts, count, rng = len(self._by_size), len(self._type_of), self._rng
        kept = ceil(hosts * min(1, _MOST_HOSTS / hosts, _MOST_ARRIVALS / (load * count)))
        places = (np.arange(kept) + rng.random()) * hosts / kept
        chosen = np.sort(self._by_size[places.astype(int)])
        drawn = np.concatenate([rng.permutation(count) for _ in range(ceil(load))])
        drawn = drawn[: round(load * count * kept / hosts)]
        # A copy takes the time of another guest, so that it does not come along with its original.
        arrive = self._arrive[drawn]
        arrive[count:] = rng.choice(self._arrive, len(arrive[count:]))
        depart = arrive + self._depart[drawn] - self._arrive[drawn]
        leaving = np.flatnonzero((arrive < depart) & (depart <= arrive.max(initial=0)))
        events = np.argsort(np.concatenate([depart[leaving], arrive]), kind="stable")
        guests = np.concatenate([leaving, np.arange(len(drawn))])[events]
        allowed, (seen, real) = np.ascontiguousarray(self._allowed[:, chosen]), self._guests
        types, values = self._type_of[drawn], self._value[drawn]
        return Episode(chosen, Arrivals(seen, real, self._disks, allowed, guests, types, values))

    def refused(self, episodes: Sequence[Episode], weights: Weights) -> float:
        """The mean share of the value that is refused."""
        return sum(self._replay(episode, weights) for episode in episodes) / len(episodes)

    def _replay(self, episode: Episode, weights: Weights) -> float:
        hosts, arrivals = episode
        fleet, guests = Fleet(*(array[hosts] for array in self._fleet)), len(arrivals.type)
        by_type_and_host, figures = arrivals.allowed.shape, fleet.free.shape[1]
        ledger = Ledger(
            disk=self._disk[hosts],
            seen_groups=self._seen_groups[hosts],
            worth=np.zeros(len(hosts)),
            versions=np.zeros(len(hosts), np.int64),
            scores=np.zeros(by_type_and_host),
            groups=np.zeros(by_type_and_host, np.int64),
            scored=np.zeros(by_type_and_host, np.int64),
            host=np.full(guests, -1),
            taken=np.empty((guests, figures)),
            trial=np.zeros(figures),
        )
        refused = compiled().quick_replay(fleet, arrivals, weights, ledger)
        return refused / (float(arrivals.value.sum()) or 1)


def _free_disk(manager: HostManager, index: int) -> float:
    """A disk that a shared provider gives sets no limit here."""
    state = manager.state(index)
    own = zip(state.layout.slots, state.free, strict=False)
    return float(next((free for slot, free in own if slot.resource == "DISK_GB"), np.inf))
