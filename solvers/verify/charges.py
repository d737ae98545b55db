"""What the rules speak in: limits, charges against them, and faults."""

from typing import NamedTuple


class Limit(NamedTuple):
    """Something of which a host, or a shared provider, has only so much."""

    rule: str
    what: str
    capacity: int


Charges = tuple[tuple[Limit, int], ...]
Usage = dict[Limit, int]


class Fault(Exception):
    """A placement breaks a rule."""

    def __init__(self, rule: str, reason: str) -> None:
        super().__init__(rule, reason)
        self.rule, self.reason = rule, reason


def require_room(usage: Usage, charges: Charges) -> None:
    for limit, amount in charges:
        if usage.get(limit, 0) + amount > limit.capacity:
            taken = f"{usage.get(limit, 0)} of {limit.capacity} are taken"
            raise Fault(limit.rule, f"needs {amount} {limit.what}, but {taken}")


def add(usage: Usage, charges: Charges) -> None:
    for limit, amount in charges:
        usage[limit] = usage.get(limit, 0) + amount


def remove(usage: Usage, charges: Charges) -> None:
    for limit, amount in charges:
        usage[limit] -= amount
