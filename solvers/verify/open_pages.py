"""Page sizes that placements leave open, chosen jointly over a cell's guests and over time."""

from dataclasses import dataclass, replace

from instances.cloud import Request
from solvers.verify.charges import Charges, Fault, Usage
from solvers.verify.choice import Ceiling, Option, choose


@dataclass(frozen=True, slots=True)
class OpenPages:
    """One cell, since it last had no such guest. Immutable, so a refused guest leaves no trace."""

    guests: tuple[tuple[Option, ...], ...] = ()
    """Each guest's options, led by the one of a choice that is known to work."""
    alive: tuple[tuple[Request, int], ...] = ()
    past: tuple[Ceiling, ...] = ()
    """The ceilings of the moments just before departures."""
    present: tuple[Ceiling, ...] = ()

    def joined(self, request: Request, memory: tuple[Charges, ...]) -> "OpenPages":
        guests = (*self.guests, tuple(dict(charges) for charges in memory))
        return replace(self, guests=guests, alive=(*self.alive, (request, len(self.guests))))

    def left(self, request: Request) -> "OpenPages":
        alive = tuple(entry for entry in self.alive if entry[0] is not request)
        return replace(self, alive=alive, past=self.past + self.present, present=())

    def fitted(self, usage: Usage) -> "OpenPages":
        """Raises Fault unless some sizes fit beside `usage`, and did at each earlier moment."""
        members = [index for _, index in self.alive]
        limits = dict.fromkeys(key for i in members for option in self.guests[i] for key in option)
        present = tuple(
            Ceiling(members, limit, max(limit.capacity - usage.get(limit, 0), 0))
            for limit in limits
        )
        chosen = choose(self.guests, self.past + present)
        if chosen is None:
            need = sum(max(self.guests[index][0].values()) for index in members)
            room = ", ".join(f"{c.most} {key.what}" for key, c in zip(limits, present, strict=True))
            reason = f"no choice of page sizes, now and earlier, fits {need} MiB of guests"
            raise Fault("pages", f"{reason} in the remaining {room}")
        guests = tuple(
            (first, *(option for option in options if option is not first))
            for first, options in zip(chosen, self.guests, strict=True)
        )
        return replace(self, guests=guests, present=present)
