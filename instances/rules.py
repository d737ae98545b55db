"""The hard rules that exist only through a scheduler's filters."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from instances.cloud import Cloud, Host, Request


@dataclass(frozen=True)
class Rules:
    """The default has none. Policies whose rules are equal share an optimum."""

    def host_key(self, host: Host) -> Hashable:
        """All that `refusal` and `guest_limit` read of a host besides its hardware."""
        return None

    def guest_key(self, request: Request) -> Hashable:
        """All that `refusal` reads of a request besides its demand."""
        return None

    def refusal(self, request: Request, host: Host) -> tuple[str, str] | None:
        """The stage and the reason, if the request may never be on this host."""
        return None

    def guest_limit(self, host: Host) -> tuple[str, int] | None:
        """The filter and its limit, if the host may hold only so many guests at a time."""
        return None

    def unapplied(self, cloud: Cloud) -> Iterator[tuple[str, str]]:
        """(what, warning) for what the cloud holds that only a filter that is off would apply."""
        yield from ()
