"""How to change the hosts to switch off, when a plan for them has broken a promise."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from solvers.model.fits import Mask
from solvers.moves.assignment import Assignment
from solvers.moves.emptying import Target
from solvers.moves.problem import MoveProblem
from solvers.moves.promises import BlockedFlavors, Breach, FatalLoss, Overloaded, Promises, Refused
from solvers.moves.volumes import Volumes


class Repair(NamedTuple):
    """Another target, and whether the guests must be placed anew for it."""

    target: Target
    anew: bool


class PlanRepairs:
    """Each repair leaves one more host on, empty or as it is today, so repairs come to an end."""

    def __init__(
        self, problem: MoveProblem, volumes: Volumes, promises: Promises, pinned: Mask
    ) -> None:
        self._problem, self._volumes, self._promises = problem, volumes, promises
        self._pinned, self._cost = pinned, problem.packing.cost
        self._weights = volumes.today @ volumes.weight
        self._hosts = np.arange(len(pinned))
        self._guest_named = {server.name: index for index, server in enumerate(problem.servers)}

    def of(
        self, breach: Breach, end: Assignment, target: Target, covered: set[str]
    ) -> Iterator[Repair]:
        """The likeliest first. `covered` has the hosts that were already given a spare."""
        match breach:
            case FatalLoss():
                yield from self._of_loss(breach, end, target, covered)
            case BlockedFlavors():
                yield from self._of_flavors(breach, target)
            case Refused():
                yield from self._of_refusals(breach, target)
            case Overloaded(hosts):
                yield from _frozen(target, self._problem.cloud.mask(frozenset(hosts)))

    def _of_loss(
        self, loss: FatalLoss, end: Assignment, target: Target, covered: set[str]
    ) -> Iterator[Repair]:
        """An empty host that could take all of the lost host's guests is a sure spare."""
        volumes, lost = self._volumes, self._problem.cloud.host_index[loss.host]
        guests = end.on(lost)
        known = [self._guest_named[name] for name in loss.homeless if name in self._guest_named]
        homes: Mask = (self._refuges(loss.homeless).sum(axis=0) > 0) | (not loss.homeless)
        relative = volumes.full_room / np.maximum(volumes.full_room[lost], 1)
        size = relative[:, volumes.guest_use[guests].any(axis=0)].min(axis=1, initial=np.inf)
        # With a standby host of that size in reach, only some guests, such as a zone's, lack one.
        near = target.standby & volumes.refuges[volumes.type_of[guests]].any(axis=0)
        partly = bool(known) and (near & (size >= 1)).any()
        needy = known if partly else guests
        suited = self._refuges(self._problem.servers[n].name for n in needy).all(axis=0) & homes
        suited &= (volumes.full_room >= volumes.guest_use[needy].sum(axis=0)).all(axis=1)
        suited &= ~self._pinned & (self._hosts != lost)
        if partly and (suited & target.off).any():
            yield Repair(self._reopened(target, suited), False)
        if guests and loss.host not in covered and (free := suited & target.receiving).any():
            covered.add(loss.host)
            chosen = np.lexsort((self._weights, size if partly else -size, ~free))[0]
            yield Repair(target._replace(standby=target.standby | (self._hosts == chosen)), True)
        if (homes & target.off).any():
            yield Repair(
                self._reopened(target, suited if (suited & target.off).any() else homes), False
            )
        yield from _frozen(target, self._hosts == lost)
        yield from _frozen(target, homes | (self._hosts == lost))

    def _refuges(self, servers: Iterable[str]) -> Mask:
        """By server and host, whether it could restart there."""
        cloud, problem = self._promises.today.losses.evacuator.cloud, self._problem
        guests = (cloud.request_named[name] for name in servers)
        rows = [problem.suited(guest) & cloud.mask(guest.only_hosts) for guest in guests]
        return np.array(rows, dtype=bool).reshape(len(rows), len(self._hosts))

    def _of_flavors(self, blocked: BlockedFlavors, target: Target) -> Iterator[Repair]:
        """A host on which the flavor boots today takes no more guests, or else stays on."""
        cloud, today = self._problem.cloud, self._promises.today
        witnesses = np.zeros_like(target.off)
        for guest, hosts in blocked.guests:
            for among in (witnesses, ~target.off, target.off):
                names = frozenset(name for name in hosts if among[cloud.host_index[name]])
                if home := names and today.home_for(guest, names):
                    witnesses[cloud.host_index[home]] = True
                    break
        yield from _frozen(target, witnesses)
        suited = (self._problem.suited(g) & cloud.mask(hosts) for g, hosts in blocked.guests)
        yield from self._one_of_each_reopened(target, suited)

    def _of_refusals(self, refusals: Refused, target: Target) -> Iterator[Repair]:
        kinds = {self._problem.suitability(guest): guest for guest in refusals.requests}
        suited = sorted(map(self._problem.suited, kinds.values()), key=np.sum)
        yield from self._one_of_each_reopened(target, suited)
        yield from _frozen(target, np.any(suited, axis=0))

    def _one_of_each_reopened(self, target: Target, sets: Iterable[Mask]) -> Iterator[Repair]:
        reopened = target
        for hosts in sets:
            if not (hosts & reopened.standby & target.off).any() and (hosts & reopened.off).any():
                reopened = self._reopened(reopened, hosts)
        if reopened is not target:
            yield Repair(reopened, False)

    def _reopened(self, target: Target, among: Mask) -> Target:
        """The cheapest of these hosts is not switched off after all, and stays empty."""
        again = self._hosts == np.lexsort((self._weights, self._cost, ~(among & target.off)))[0]
        return target._replace(off=target.off & ~again, standby=target.standby | again)


def _frozen(target: Target, hosts: Mask) -> Iterator[Repair]:
    """These hosts stay on, and take no guest."""
    if (hosts & ~target.frozen).any():
        yield Repair(target.freezing(hosts), True)
