"""Page sizes that placements leave open, chosen jointly over a cell's guests and over time."""

from dataclasses import dataclass, replace

from instances.model.guests import Request
from solvers.verify.choice import Alternative, Ceiling, choose
from solvers.verify.limits import Amounts, BrokenRule, HostLimit, Used


@dataclass(frozen=True, slots=True)
class OpenPages:
    """The guests of one cell whose page size is open. A refused guest leaves it unchanged."""

    guests: tuple[tuple[Alternative, ...], ...] = ()
    """Each guest's options."""
    chosen: tuple[Alternative, ...] = ()
    """A choice that works so far. It lacks a guest that has joined and is yet to be fitted."""
    alive: tuple[tuple[Request, int], ...] = ()
    past: tuple[Ceiling, ...] = ()
    """The ceilings of the moments just before departures."""
    present: tuple[Ceiling, ...] = ()

    def joined(self, request: Request, memory: tuple[Amounts, ...]) -> "OpenPages":
        guests = (*self.guests, tuple(dict(amounts) for amounts in memory))
        return replace(self, guests=guests, alive=(*self.alive, (request, len(self.guests))))

    def left(self, request: Request) -> "OpenPages":
        alive = tuple(entry for entry in self.alive if entry[0] is not request)
        return replace(self, alive=alive, past=self.past + self.present, present=())

    def fitted(self, usage: Used) -> "OpenPages":
        """Raises BrokenRule unless some sizes fit beside `usage`, now and at earlier moments."""
        members = [index for _, index in self.alive]
        limits = (limit for i in members for option in self.guests[i] for limit in option)
        room = {limit: max(limit.capacity - usage.get(limit, 0), 0) for limit in limits}
        present = tuple(Ceiling(members, limit, most) for limit, most in room.items())
        chosen = self._extended(room) or choose(self.guests, self.past + present)
        if chosen is None:
            need = sum(max(self.guests[index][0].values()) for index in members)
            free = ", ".join(f"{most} {limit.what}" for limit, most in room.items())
            reason = f"no choice of page sizes, now and earlier, fits {need} MiB of guests"
            raise BrokenRule("pages", f"{reason} in the remaining {free}")
        return replace(self, chosen=tuple(chosen), present=present)

    def _extended(self, room: dict[HostLimit, int]) -> tuple[Alternative, ...] | None:
        """A choice that changes no earlier guest's size, and so need not revisit the past."""
        kept = [self.chosen[index] for _, index in self.alive if index < len(self.chosen)]
        new = range(len(self.alive) - len(kept))
        rest = [Ceiling(new, k, most - sum(o.get(k, 0) for o in kept)) for k, most in room.items()]
        newest = choose(self.guests[len(self.chosen) :], rest)
        return None if newest is None else self.chosen + tuple(newest)
