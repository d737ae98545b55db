"""Fits the weigher's weights by the cross-entropy method, on quick replays.

A quick replay runs the real score on the cloud's hosts, but leaves out server groups and Nova's
other weighers. Each generation meets a new draw of the arrivals, so that none is learnt by heart.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from instances.model.cloud import Cloud
from instances.model.guests import Request
from room_weigher.score import Guest, Weights
from solvers.budget import Budget
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.pci import pci_tracking
from solvers.greedy.nova.policy import NovaPolicy
from solvers.greedy.nova.room.compiled import as_arrays, blank_fleet, compiled, records, set_host
from solvers.greedy.nova.room.facts import guest_of, room_of
from solvers.greedy.nova.room.loops import Arrivals, Fleet, Ledger
from solvers.greedy.nova.room.vocabulary import Vocabulary
from solvers.greedy.nova.state import PciTracking
from solvers.model.fits import Floats, Ints
from solvers.sizing.free_capacity import FreeCapacity

_POPULATION, _ELITE, _GENERATIONS = 32, 8, 24
_LEARNING_RATE = 0.6
_LEAST_SPREAD = 0.15  # The search always looks this far, as a share of how far it first did.
_MOST_HOSTS = 240  # A larger cloud is sampled, along with the same share of its arrivals.
_MOST_ARRIVALS = 60_000
_LOADS = 1, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 2.5, 3, 4, 6, 10
_REFUSED = 0.002, 0.02  # The arrivals are multiplied until about these shares are refused.


@dataclass(frozen=True)
class FittedWeigher:
    """Nova with the weigher, and how much fitting went into it."""

    policy: NovaPolicy
    is_proposal: bool
    """Whether it reads the use of child providers, which stock Nova hands no weigher."""
    replays: int
    complete: bool


class _Episode(NamedTuple):
    hosts: Ints
    arrivals: Arrivals


class WeigherFitter:
    """Fits to the requests of a cloud."""

    def __init__(self, cloud: Cloud, present: NovaPolicy) -> None:
        self._cloud, self._present = cloud.under(present.rules), present
        config, types = present.nova_config, dict[Hashable, Request]()
        keys = ((r.demand, r.zone, self._cloud.rules.guest_key(r)) for r in cloud.requests)
        alike = [types.setdefault(key, r) for key, r in zip(keys, cloud.requests, strict=True)]
        self._counts = Counter(alike)
        numbers = {request: number for number, request in enumerate(self._counts)}
        self._type_of = np.array([numbers[request] for request in alike], np.int64)
        plain = [replace(request, group=None) for request in self._counts]
        empty = FreeCapacity(self._cloud.emptied().with_requests(plain))
        self._allowed = {r: empty.most(p) > 0 for r, p in zip(self._counts, plain, strict=True)}
        self._tracked = pci_tracking(cloud, config) is not PciTracking.OFF
        self._manager = HostManager(cloud, pci_tracking(cloud, config), config)
        self._whole = Vocabulary(self._cloud, self._allowed, self._counts, providers=True)
        self.has_proposal = self._whole.settings({}).reads_providers
        """Whether guests ask for child providers, so that a weigher that sees them may do better."""

    def fit(self, budget: Budget, providers: bool = False) -> FittedWeigher:
        """Only with `providers` is it a proposal. The same seed gives the same weights."""
        words = self._whole
        if not providers:
            words = Vocabulary(self._cloud, self._allowed, self._counts, providers=False)
        training = _Training(self, words, np.random.default_rng(budget.seed % 2**63))
        names, (mean, spread) = [*words.parameters()], np.array([*words.parameters().values()]).T
        least, done = _LEAST_SPREAD * spread, 0

        def weights(vector: Floats) -> Weights:
            return as_arrays(words.settings(dict(zip(names, vector.tolist(), strict=True))).weights)

        loads = training.loads(weights(mean))
        with ThreadPoolExecutor(budget.cores) as threads:
            while done < _GENERATIONS and budget.remaining:
                budget.count("generations", done, _GENERATIONS, "fitting the weigher")
                steps = training.rng.standard_normal((_POPULATION // 2, len(names)))
                population = mean + spread * np.vstack([steps, -steps])
                loss = partial(training.loss, [training.episode(load) for load in loads])
                losses = list(threads.map(loss, map(weights, population)))
                elite = population[np.argsort(losses, kind="stable")[:_ELITE]]
                spread = np.maximum(least, spread + _LEARNING_RATE * (elite.std(axis=0) - spread))
                mean = mean + _LEARNING_RATE * (elite.mean(axis=0) - mean)
                done += 1
        config = words.config(self._present.config, dict(zip(names, mean.tolist(), strict=True)))
        policy, replays = self._present.with_nova_config(config), done * _POPULATION * len(loads)
        return FittedWeigher(policy, providers and self.has_proposal, replays, done == _GENERATIONS)


class _Training:
    """Draws episodes, and replays them."""

    def __init__(self, fitter: WeigherFitter, words: Vocabulary, rng: np.random.Generator) -> None:
        self.rng, cloud, manager = rng, fitter._cloud, fitter._manager
        seen, real = words.settings({}), fitter._whole.settings({})
        rooms = [room_of(real, manager, index) for index in range(len(cloud.hosts))]
        sizes = max(room.host.cells for room in rooms), max(len(room.groups) for room in rooms)
        self._fleet, self._seen_groups = blank_fleet(len(rooms), *sizes), np.zeros(len(rooms), int)
        for index, room in enumerate(rooms):
            own = room_of(seen, manager, index)  # Its groups of devices are the first of all.
            set_host(self._fleet, index, room)
            self._fleet.flavors[index], self._seen_groups[index] = own.host.flavors, len(own.groups)
        self._disk = np.array([_free_disk(manager, index) for index in range(len(rooms))])
        demands = [request.demand for request in fitter._counts]
        self._types = (
            *(
                records(Guest, [guest_of(s, d, fitter._tracked) for d in demands])
                for s in (seen, real)
            ),
            np.array([float(demand.resources.get("DISK_GB", 0)) for demand in demands]),
        )
        self._allowed, self._type_of = np.array([*fitter._allowed.values()]), fitter._type_of
        fields = [
            (r.arrive, np.inf if r.depart is None else r.depart, r.value) for r in cloud.requests
        ]
        self._arrive, self._depart, self._value = np.array(fields, np.float64).T
        self._value = self._value * self._allowed.any(axis=1)[self._type_of]
        self._order = np.lexsort((self._allowed.sum(axis=0), *self._fleet.free.T))

    def loads(self, weights: Weights) -> list[float]:
        """The multiples of the arrivals at which these weights begin to refuse, and refuse many."""
        found: list[float] = []
        for load in _LOADS:
            refused = self.loss([self.episode(load)], weights)
            found += [load] * (refused >= _REFUSED[0] or load == _LOADS[-1])
            if refused >= _REFUSED[1]:
                break
        return found

    def episode(self, load: float) -> _Episode:
        """Some of the hosts, of each size in proportion, and arrivals at this multiple of theirs."""
        hosts, count = len(self._order), len(self._type_of)
        share = min(1, _MOST_HOSTS / hosts, _MOST_ARRIVALS / (load * count))
        places = (np.arange(kept := ceil(share * hosts)) + self.rng.random()) * hosts / kept
        chosen, wanted = (
            np.sort(self._order[places.astype(int)]),
            round(load * count * kept / hosts),
        )
        drawn = np.concatenate([self.rng.permutation(count) for _ in range(ceil(load))])[:wanted]
        # A guest takes the arrival time of another, so that no copy comes along with its original.
        arrive = self._arrive[drawn]
        arrive[count:] = self.rng.choice(self._arrive, len(arrive[count:]))
        depart = arrive + self._depart[drawn] - self._arrive[drawn]
        leaving = np.flatnonzero(depart <= arrive.max(initial=0))
        events = np.argsort(np.concatenate([depart[leaving], arrive]), kind="stable")
        guests = np.concatenate([leaving, np.arange(len(drawn))])[events]
        allowed, types = np.ascontiguousarray(self._allowed[:, chosen]), self._type_of[drawn]
        return _Episode(chosen, Arrivals(*self._types, allowed, guests, types, self._value[drawn]))

    def loss(self, episodes: Sequence[_Episode], weights: Weights) -> float:
        """The mean share of the value that is refused."""
        return sum(self._refused(episode, weights) for episode in episodes) / len(episodes)

    def _refused(self, episode: _Episode, weights: Weights) -> float:
        hosts, arrivals = episode
        fleet, guests = Fleet(*(array[hosts] for array in self._fleet)), len(arrivals.type)
        shape, figures = arrivals.allowed.shape, fleet.free.shape[1]
        ledger = Ledger(
            *(self._disk[hosts], self._seen_groups[hosts]),
            *(np.zeros(len(hosts)), np.zeros(len(hosts), np.int64)),
            *(np.zeros(shape), np.zeros(shape, np.int64), np.zeros(shape, np.int64)),
            *(np.full(guests, -1), np.empty((guests, figures)), np.zeros(figures)),
        )
        refused = compiled().quick_replay(fleet, arrivals, weights, ledger)
        return refused / (float(arrivals.value.sum()) or 1)


def _free_disk(manager: HostManager, index: int) -> float:
    """A disk that a shared provider gives sets no limit here."""
    state = manager.state(index)
    own = zip(state.layout.slots, state.free, strict=False)
    return float(next((free for slot, free in own if slot.resource == "DISK_GB"), np.inf))
