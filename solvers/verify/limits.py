"""The verifier's own terms: limits, the amounts taken of them, and broken rules."""

from typing import NamedTuple

from instances.model.units import amount as figure
from instances.model.units import quantity


class HostLimit(NamedTuple):
    """Something of which a host, or a shared provider, has only so much."""

    rule: str
    unit: str
    where: str
    capacity: int

    @property
    def what(self) -> str:
        return f"{self.unit} {self.where}"

    @property
    def resource(self) -> str:
        return "MEMORY_MB" if self.unit == "MiB" else self.unit

    def describe(self, count: int) -> str:
        return f"{quantity(self.resource, count)} {self.where}"

    def shortfall(self, needed: int) -> str:
        """The ending of a sentence with rounded sizes in it, which might hide what is lacking."""
        sized = self.resource in ("MEMORY_MB", "DISK_GB")
        return f", so it is {figure(self.resource, needed - self.capacity)} short" if sized else ""


Amounts = tuple[tuple[HostLimit, int], ...]
Used = dict[HostLimit, int]


class BrokenRule(Exception):
    """A placement breaks a rule."""

    def __init__(self, rule: str, reason: str) -> None:
        super().__init__(rule, reason)
        self.rule, self.reason = rule, reason


def require_room(usage: Used, amounts: Amounts) -> None:
    for limit, amount in amounts:
        if (used := usage.get(limit, 0)) + amount > limit.capacity:
            taken = " of ".join(figure(limit.resource, n) for n in (used, limit.capacity))
            reason = f"needs {limit.describe(amount)}, but {taken} are taken"
            raise BrokenRule(limit.rule, reason + limit.shortfall(used + amount))


def add(usage: Used, amounts: Amounts) -> None:
    for limit, amount in amounts:
        usage[limit] = usage.get(limit, 0) + amount


def remove(usage: Used, amounts: Amounts) -> None:
    for limit, amount in amounts:
        usage[limit] -= amount
