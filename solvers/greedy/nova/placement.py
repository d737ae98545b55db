"""Placement's allocation candidates on one host, in order and one at a time.

Placement lists every order in which like groups can take a set of providers. Only the first of
those is made here, so six of eight like GPUs are 28 candidates and not 20,160.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import factorial, perm
from typing import NamedTuple

from solvers.greedy.nova.query import Offer, Query, QueryStep
from solvers.greedy.nova.state import Amounts, Layout

DeviceMap = tuple[tuple[int, int | None], ...]
"""For each device that Placement chose: the guest's request, and the pool if it is one."""


class AllocationCandidate(NamedTuple):
    """An allocation candidate: the amounts that a guest would take of each inventory."""

    slots: Amounts
    devices: DeviceMap
    listed: int
    """How many of Placement's candidates this one stands for."""


class CandidateSearch:
    """A depth-first walk over the steps of a query."""

    def __init__(
        self,
        query: Query,
        steps: Sequence[QueryStep],
        layout: Layout,
        free: Sequence[int],
        order: int,
    ) -> None:
        """`order` is 1 to try the fullest provider first, -1 the emptiest, 0 for file order."""
        self._query, self._steps, self._layout = query, steps, layout
        self._free, self._order = free, order
        self._taken = [0] * len(free)
        self._chosen: list[Offer] = []
        self._found = 0
        self._dead_ends: set[tuple[object, ...]] = set()

    def candidates(self) -> Iterator[AllocationCandidate]:
        steps, free = self._steps, self._free
        for step in steps:
            if not any(all(free[s] >= n for s, n in offer.amounts) for offer in step.offers):
                return
        if not steps:
            return
        stack = [self._choices(steps[0], steps[0].offers)]
        while stack:
            untried = next(stack[-1], None)
            if untried is None:
                stack.pop()
            elif len(stack) == len(steps):
                self._found += 1
                yield self._candidate()
            elif (step := steps[len(stack)]).repeats:
                stack.append(self._choices(step, untried))
            else:
                stack.append((self._once if step.part.named else self._choices)(step, step.offers))

    def _once(self, step: QueryStep, offers: Sequence[Offer]) -> Iterator[Sequence[Offer]]:
        """Unlike groups reach one dead end in many orders; walk into it only once."""
        apart = frozenset(self._named_providers()) if self._query.isolate else None
        place, found = (len(self._chosen), apart, *self._taken), self._found
        if place not in self._dead_ends:
            yield from self._choices(step, offers)
            if found == self._found:
                self._dead_ends.add(place)

    def _choices(self, step: QueryStep, offers: Sequence[Offer]) -> Iterator[Sequence[Offer]]:
        """Hold each offer in turn, yielding those that a like step after it may still take."""
        if self._order:
            offers = sorted(offers, key=self._free_share)
        copies = [self._copies(step, offer) for offer in offers]
        room = sum(copies)
        for index, offer in enumerate(offers):
            if room < step.left:
                return
            room -= copies[index]
            if copies[index]:
                self._chosen.append(offer)
                for slot, amount in offer.amounts:
                    self._taken[slot] += amount
                if not self._query.required or self._traits_can_be_met():
                    yield offers[index:]
                for slot, amount in offer.amounts:
                    self._taken[slot] -= amount
                self._chosen.pop()

    def _copies(self, step: QueryStep, offer: Offer) -> int:
        """How many more like parts the provider can serve."""
        copies = step.left
        if step.part.named and self._query.isolate and not offer.one_by_one:
            copies = int(offer.provider not in self._named_providers())
        for slot, amount in offer.amounts:
            room = self._free[slot]
            if not offer.one_by_one:
                room = min(room, self._layout.slots[slot].inventory.max_unit)
            copies = min(copies, (room - self._taken[slot]) // amount)
        return max(copies, 0)

    def _named_providers(self) -> list[object]:
        pairs = zip(self._steps, self._chosen, strict=False)
        return [offer.provider for step, offer in pairs if step.part.named]

    def _traits_can_be_met(self) -> bool:
        """This is judged when the last class of the unnamed group has its provider."""
        depth, steps = len(self._chosen), self._steps
        if steps[depth - 1].part.named or (depth < len(steps) and not steps[depth].part.named):
            return True
        return not self._query.required.difference(*(o.provider.traits for o in self._chosen))

    def _free_share(self, offer: Offer) -> float:
        slots = self._layout.slots
        return self._order * sum(
            (self._free[slot] - self._taken[slot]) / max(slots[slot].inventory.capacity, 1)
            for slot, _ in offer.amounts
        )

    def _candidate(self) -> AllocationCandidate:
        slots = tuple((slot, amount) for slot, amount in enumerate(self._taken) if amount)
        if not self._steps[-1].part.named:
            return AllocationCandidate(slots, (), 1)
        devices = tuple(
            (step.part.device, self._layout.pool_of.get(offer.provider))
            for step, offer in zip(self._steps, self._chosen, strict=True)
            if step.part.device is not None
        )
        return AllocationCandidate(slots, devices, self._orders())

    def _orders(self) -> int:
        orders = 1
        for start, step in enumerate(self._steps):
            if step.part.named and not step.repeats:
                orders *= factorial(step.left)
                for count in Counter(self._chosen[start : start + step.left]).values():
                    orders //= factorial(count)
        for slot in {offer.amounts[0][0] for offer in self._chosen if offer.one_by_one}:
            orders *= perm(self._free[slot], self._taken[slot])
        return orders
