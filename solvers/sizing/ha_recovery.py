"""Losses in a Proxmox cluster, where only HA restarts guests, and only while quorum holds."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from instances.formats.caveats import Caveat
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request, Server
from instances.model.ha import Quorum, apart_rules, are_kept_apart, ha_state, is_restarted
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.sizing.evacuation import Evacuation, Evacuator, Order


class HaEvacuator(Evacuator):
    """An evacuator that leaves down what HA would. A drained node still runs, and still votes."""

    def __init__(
        self, cloud: Cloud, policy: Policy, seed: int, drain: bool, managed_only: bool
    ) -> None:
        super().__init__(cloud, policy, seed, drain)
        self._managed_only = managed_only

    def is_tied(self, server: Server) -> bool:
        return is_restarted(server) and super().is_tied(server)

    def guests_of(self, lost: Collection[str]) -> list[Request]:
        return list(filter(is_restarted, super().guests_of(lost)))

    def replay(self, lost: Collection[str], order: Order = tuple) -> Evacuation:
        """HA takes the guests in the order of their ids, which an import keeps."""
        no_quorum = self._lack_of_quorum(lost)
        if no_quorum and not self._drain:
            return self._without_quorum(lost, no_quorum)
        moved = super().replay(lost, order)
        valid = self._kept_apart(moved.valid)
        broken = {p.request for p in moved.valid}.difference(p.request for p in valid)
        reason = "breaks a rule: its node holds a guest that it must be kept apart from"
        others = () if self._managed_only else super().guests_of(lost)
        left = [guest for guest in others if not is_restarted(guest)]
        homeless = moved.homeless | dict.fromkeys(sorted(broken), reason)
        homeless |= {guest.name: self._why_left(guest) for guest in left}
        caveats = list(moved.caveats)
        if no_quorum:
            caveats.append(Caveat(f"the drained nodes must stay on, or there is {no_quorum}"))
        guests = (*moved.guests, *left)
        return replace(moved, guests=guests, homeless=homeless, valid=valid, caveats=caveats)

    def best(
        self, lost: Collection[str], replayed: Evacuation, budget: Budget
    ) -> tuple[tuple[Placement, ...], int]:
        """A drain may also migrate, by hand, the guests that HA does not move."""
        if not self._drain:
            if self._lack_of_quorum(lost):
                return (), 0
            replayed = replace(replayed, guests=tuple(filter(is_restarted, replayed.guests)))
        placements, most = super().best(lost, replayed, budget)
        return max(self._kept_apart(placements), replayed.valid, key=len), most

    def _lack_of_quorum(self, lost: Collection[str]) -> str | None:
        return Quorum.of(self.cloud).lack(sum(self.cloud.host_named[name].up for name in lost))

    def _without_quorum(self, lost: Collection[str], lack: str) -> Evacuation:
        """Nothing is recovered, and the watchdog resets each node that still runs HA guests."""
        active = {server.placement.host for server in self.cloud.servers if is_restarted(server)}
        down, reset = self._servers_on(lost), self._servers_on(active.difference(lost))
        homeless = {server.name: f"it stays down: {lack}" for server in down}
        homeless |= {s.name: f"{s.placement.host} fences itself: {lack}" for s in reset}
        guests = tuple(server.as_request() for server in (*down, *reset))
        return Evacuation(guests, homeless, caveats=[Caveat(f"the cluster has {lack}")])

    def _why_left(self, guest: Request) -> str:
        state = ha_state(guest)
        cause = f"its HA state is {state}" if state else "HA does not manage it"
        return f"{'it must be migrated by hand' if self._drain else 'it stays down'}: {cause}"

    def _kept_apart(self, placements: Iterable[Placement]) -> tuple[Placement, ...]:
        """Those of the placements that also keep the rules which the verifier does not know."""
        arrived: defaultdict[str, list[Request | Server]] = defaultdict(list)
        kept = []
        others: list[Request | Server]
        for placement in placements:
            guest, host = self.cloud.request_named[placement.request], placement.host
            others = [*self.cloud.servers_on(host), *arrived[host]] if apart_rules(guest) else []
            if not any(are_kept_apart(guest, other) for other in others):
                arrived[host].append(guest)
                kept.append(placement)
        return tuple(kept)
