"""The verifier's own terms: limits, the amounts taken of them, and broken rules."""

from typing import NamedTuple


class HostLimit(NamedTuple):
    """Something of which a host, or a shared provider, has only so much."""

    rule: str
    what: str
    capacity: int


Amounts = tuple[tuple[HostLimit, int], ...]
Used = dict[HostLimit, int]


class BrokenRule(Exception):
    """A placement breaks a rule."""

    def __init__(self, rule: str, reason: str) -> None:
        super().__init__(rule, reason)
        self.rule, self.reason = rule, reason


def require_room(usage: Used, amounts: Amounts) -> None:
    for limit, amount in amounts:
        if usage.get(limit, 0) + amount > limit.capacity:
            taken = f"{usage.get(limit, 0)} of {limit.capacity} are taken"
            raise BrokenRule(limit.rule, f"needs {amount} {limit.what}, but {taken}")


def add(usage: Used, amounts: Amounts) -> None:
    for limit, amount in amounts:
        usage[limit] = usage.get(limit, 0) + amount


def remove(usage: Used, amounts: Amounts) -> None:
    for limit, amount in amounts:
        usage[limit] -= amount
