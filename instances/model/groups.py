"""The rules of server groups. Only the verifier and Nova's replay keep their own, on purpose.

Ask a `Group` these questions, and never compare its `policy` with a string to enforce a rule.
`members` always counts the live members by host, and lists no host that has none. A host may be
given by name, by position or as an object, as long as `members` does the same.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypeVar

from instances.formats.schema import GroupPolicy

H = TypeVar("H")


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    """A server group. A hard policy forbids hosts, and a soft one only counts misses."""

    name: str
    policy: GroupPolicy
    max_per_host: int
    """It binds only under `anti-affinity`."""

    @property
    def is_soft(self) -> bool:
        return self.policy in ("soft-affinity", "soft-anti-affinity")

    @property
    def wants_together(self) -> bool:
        """Whether the members must, or would like to, share a host."""
        return self.policy in ("affinity", "soft-affinity")

    @property
    def must_be_together(self) -> bool:
        return self.policy == "affinity"

    @property
    def must_be_apart(self) -> bool:
        """Whether a host may hold only `max_per_host` members."""
        return self.policy == "anti-affinity"

    @property
    def prefers_together(self) -> bool:
        return self.policy == "soft-affinity"

    @property
    def prefers_apart(self) -> bool:
        return self.policy == "soft-anti-affinity"

    @property
    def refusal(self) -> tuple[str, str]:
        """The stage and the reason for a member that a hard policy keeps off all that it fits."""
        if self.must_be_together:
            return "ServerGroupAffinityFilter", f"it fits no host on which {self.name} runs"
        return "ServerGroupAntiAffinityFilter", f"{self.name} runs on every host that it fits"

    def required_hosts(self, members: Mapping[H, int]) -> Collection[H] | None:
        """The only hosts that a new member may join, or None if it is not tied to any."""
        return members.keys() if self.must_be_together and members else None

    def full_hosts(self, members: Mapping[H, int]) -> list[H]:
        """The hosts that may take no more members."""
        if not self.must_be_apart:
            return []
        return [host for host, count in members.items() if count >= self.max_per_host]

    def is_miss(self, members: Mapping[H, int], host: H) -> bool:
        """Whether a new member on this host counts as a soft miss."""
        if self.prefers_apart:
            return host in members
        return self.prefers_together and bool(members) and host not in members

    def broken_on(self, members: Mapping[H, int]) -> list[H]:
        """The hosts on which the members already break a hard policy."""
        if self.must_be_apart:
            return [host for host, count in members.items() if count > self.max_per_host]
        return list(members) if self.must_be_together and len(members) > 1 else []
