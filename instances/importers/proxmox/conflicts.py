"""The HA rules that Proxmox discards because they cannot hold, alone or together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple


class Rule(NamedTuple):
    """An HA rule whose lists have been read."""

    name: str
    kind: str
    """It is `node` for node affinity, and otherwise `positive` or `negative`."""
    guests: frozenset[str]
    priorities: Mapping[str, int]
    strict: bool


def connected(rules: Sequence[Rule]) -> list[list[Rule]]:
    """The rules in sets that are linked by shared guests."""
    sets: list[tuple[frozenset[str], list[Rule]]] = []
    for rule in rules:
        linked = [member for guests, held in sets if guests & rule.guests for member in held]
        sets = [(guests, held) for guests, held in sets if not guests & rule.guests]
        sets.append((guests_of([*linked, rule]), [*linked, rule]))
    return [held for _, held in sets]


def guests_of(rules: Sequence[Rule]) -> frozenset[str]:
    return frozenset[str]().union(*(rule.guests for rule in rules))


def conflicts(rules: Sequence[Rule], nodes: int) -> Iterator[tuple[str, Sequence[Rule]]]:
    """Each reason, with the rules that it discards. Every check sees the discarded rules too."""
    by_node, positive, negative = (
        [rule for rule in rules if rule.kind == kind] for kind in ("node", "positive", "negative")
    )

    def placing(guests: frozenset[str]) -> list[Rule]:
        return [rule for rule in by_node if rule.guests & guests]

    uses = Counter(guest for rule in by_node for guest in rule.guests)
    shared = frozenset(guest for guest, count in uses.items() if count > 1)
    yield "share a guest with another node-affinity rule", placing(shared)
    for rule in (*positive, *negative):
        paired = placing(rule.guests)
        if len(rule.guests) < 2:
            yield "name fewer than two guests", [rule]
        if any(len(set(other.priorities.values())) > 1 for other in paired):
            yield "combine resource affinity with several node priorities", [rule, *paired]
    for rule in negative:
        paired = placing(rule.guests)
        if len(rule.guests) > nodes:
            yield "keep more guests apart than there are nodes", [rule]
        allowed = {node for other in paired for node in other.priorities}
        if len(allowed) < len(rule.guests & guests_of(paired)):
            yield "leave too few nodes for guests that are kept apart", [rule, *paired]
    for linked in connected(positive):
        unit = guests_of(linked)
        if opposed := [rule for rule in negative if len(rule.guests & unit) > 1]:
            yield "keep the same guests both together and apart", [*linked, *opposed]
        if len(paired := placing(unit)) > 1:
            yield "put guests that stay together under several node rules", [*linked, *paired]
