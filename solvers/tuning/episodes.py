"""Draws of a cloud's arrivals, and quick replays of them.

A quick replay runs the real score on the cloud's hosts, but leaves out server groups and Nova's
other weighers.
"""

from collections.abc import Sequence
from math import ceil
from statistics import fmean
from typing import NamedTuple

import numpy as np

from room_weigher.score import Guest, Weights
from room_weigher.settings import Settings
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.room.compiled import blank_fleet, compiled, records, set_host
from solvers.greedy.nova.room.facts import guest_of, room_of
from solvers.greedy.nova.room.loops import REFUSED, WAITING, Arrivals, Fleet, Ledger, Records
from solvers.model.fits import Floats, Ints
from solvers.sizing.host_pools import linked_sets
from solvers.tuning.workload import Workload

# A larger cloud is sampled, along with the same share of its arrivals.
_MOST_HOSTS, _MOST_ARRIVALS = 500, 120_000
_LIGHTER = 0.6, 0.7, 0.8, 0.9
_LOADS = 1, 1.1, 1.2, 1.3, 1.45, 1.6, 1.75, 1.9, 2.1, 2.3, 2.6, 3, 3.5, 4, 5, 6, 8
_REFUSED = 0.002, 0.01  # These shares of a pool's value count as few and as many.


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
        self._by_count = len(np.unique(value)) == 1
        if self._by_count:  # By count alone, it would learn to shut out large guests.
            value = self._sizes(self._guests[1])[self._type_of]
        self._value = value * (self._allowed.sum(axis=1) > 0)[self._type_of]
        self._pool_of = np.zeros(len(demands), np.int64)
        for number, pool in enumerate(linked_sets(np.flatnonzero(own) for own in self._allowed)):
            self._pool_of[self._allowed[:, list(pool)].any(axis=1)] = number
        self._by_size = np.lexsort((self._allowed.sum(axis=0), *self._fleet.free.T))

    def _sizes(self, guests: Records) -> Floats:
        """By type, the larger share of a suitable host's CPUs or memory."""
        hosts = np.maximum(self._allowed.sum(axis=1), 1)
        cpus, memory = (self._allowed @ n / hosts for n in (self._fleet.cpus, self._fleet.memory))
        cpu_share = (guests["vcpus"] + guests["pinned"]) / np.maximum(cpus, 1)
        sizes: Floats = np.maximum(cpu_share, guests["memory"] / np.maximum(memory, 1))
        return sizes

    def loads(self, weights: Weights) -> list[Floats]:
        """By pool, the multiples of the arrivals at which these weights refuse few, and many.

        A pool that refuses nobody has nothing to teach until it is fuller.
        """
        pools = self._pool_of.max() + 1
        found = np.full((len(_REFUSED), pools), np.inf)
        # A batch that overfills the cloud is the very case to fit. A timeline has calmer days too.
        for load in (*_LIGHTER, *_LOADS) if np.isfinite(self._depart).any() else _LOADS:
            episode = self.draw(np.minimum(found[-1], load))
            pool_of, value = self._pool_of[episode.arrivals.type], episode.arrivals.value
            asked, refused = (
                np.bincount(pool_of, own, pools)
                for own in (value, value * (self._replay(episode, weights) == REFUSED))
            )
            for loads, share in zip(found, _REFUSED, strict=True):
                loads[np.isinf(loads) & (refused >= share * asked)] = load
            if np.isfinite(found).all():
                break
        return list(np.unique(np.minimum(found, _LOADS[-1]), axis=0))

    def draw(self, loads: Floats) -> Episode:
        """Hosts of each size in proportion, and these multiples of their share of the arrivals."""
        hosts, count, rng = len(self._by_size), len(self._type_of), self._rng
        multiples = loads[self._pool_of[self._type_of]]
        kept = ceil(hosts * min(1, _MOST_HOSTS / hosts, _MOST_ARRIVALS / multiples.sum()))
        places = (np.arange(kept) + rng.random()) * hosts / kept
        chosen = np.sort(self._by_size[places.astype(int)])
        copies = (multiples * kept / hosts + rng.random(count)).astype(int)
        drawn = rng.permutation(np.repeat(np.arange(count), copies))
        is_copy = np.ones(len(drawn), bool)
        is_copy[np.unique(drawn, return_index=True)[1]] = False
        # A copy takes the time of another guest, so that it does not come along with its original.
        arrive = self._arrive[drawn]
        arrive[is_copy] = rng.choice(self._arrive, is_copy.sum())
        depart = arrive + self._depart[drawn] - self._arrive[drawn]
        leaving = np.flatnonzero((arrive < depart) & (depart <= arrive.max(initial=0)))
        events = np.argsort(np.concatenate([depart[leaving], arrive]), kind="stable")
        guests = np.concatenate([leaving, np.arange(len(drawn))])[events]
        allowed, (seen, real) = np.ascontiguousarray(self._allowed[:, chosen]), self._guests
        types, values = self._type_of[drawn], self._value[drawn]
        return Episode(chosen, Arrivals(seen, real, self._disks, allowed, guests, types, values))

    def refused(self, episodes: Sequence[Episode], weights: Weights) -> float:
        """The mean share of the value that is refused."""
        shares = (
            (own.arrivals.value @ (self._replay(own, weights) == REFUSED), own.arrivals.value.sum())
            for own in episodes
        )
        return fmean(refused / (asked or 1) for refused, asked in shares)

    def losses(self, weights: Weights, episode: Episode) -> tuple[float, float]:
        """What is refused: by the value that is trained on, and by the cloud's own."""
        lost = episode.arrivals.value * (self._replay(episode, weights) == REFUSED)
        return lost.sum(), float(np.count_nonzero(lost) if self._by_count else lost.sum())

    def _replay(self, episode: Episode, weights: Weights) -> Ints:
        """Each guest's host."""
        hosts, arrivals = episode
        fleet, guests = Fleet._make(array[hosts] for array in self._fleet), len(arrivals.type)
        by_type_and_host, figures = arrivals.allowed.shape, fleet.free.shape[1]
        ledger = Ledger(
            disk=self._disk[hosts],
            seen_groups=self._seen_groups[hosts],
            worth=np.zeros(len(hosts)),
            versions=np.zeros(len(hosts), np.int64),
            scores=np.zeros(by_type_and_host),
            groups=np.zeros(by_type_and_host, np.int64),
            scored=np.zeros(by_type_and_host, np.int64),
            host=np.full(guests, WAITING),
            taken=np.empty((guests, figures)),
            trial=np.zeros(figures),
        )
        compiled().quick_replay(fleet, arrivals, weights, ledger)
        return ledger.host


def _free_disk(manager: HostManager, index: int) -> float:
    """A disk that a shared provider gives sets no limit here."""
    state = manager.state(index)
    own = zip(state.layout.slots, state.free, strict=False)
    return float(next((free for slot, free in own if slot.resource == "DISK_GB"), np.inf))
