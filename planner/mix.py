"""A mix is a number of guests of each of some flavors, such as `web=2,db=1`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import TypeVar

from instances.errors import InputError, unknown

Mix = str | Mapping[str, int]
Member = TypeVar("Member")

_MOST_DIGITS = 9


def parse_mix(mix: Mix, flavors: Collection[str], most: int) -> dict[str, int]:
    """The count of each flavor, in the order given. A flavor whose count is 0 is left out.

    In text, commas or semicolons part the terms. A term is `FLAVOR=N`, or `FLAVOR` for one.
    """
    counts: dict[str, int] = {}
    for name, count in _terms(mix, flavors) if isinstance(mix, str) else mix.items():
        if name not in flavors:
            raise unknown("flavor", name, flavors, "mix")
        if name in counts:
            raise InputError(f"{name} is given twice", "mix")
        if not isinstance(count, int) or count < 0:
            raise InputError(f"{name} needs a whole number from 0 up; got {count!r}", "mix")
        counts[name] = count
    if not 0 < (total := sum(counts.values())) <= most:
        cause = f"it must have from 1 to {most:,} guests, as in a=2,b=1; got {total:,}"
        raise InputError(cause, "mix")
    return {name: count for name, count in counts.items() if count}


def _terms(text: str, flavors: Collection[str]) -> Iterator[tuple[str, int | str]]:
    """A flavor's own name may hold a semicolon or an equals sign."""
    for term in filter(None, map(str.strip, text.split(","))):
        name, equals, count = map(str.strip, term.rpartition("="))
        if term in flavors and name not in flavors:
            yield term, 1
        elif ";" in term and (name not in flavors or ";" in count):
            yield from _terms(term.replace(";", ","), flavors)
        elif equals:
            yield name, int(count) if count.isdecimal() and len(count) <= _MOST_DIGITS else count
        else:
            yield term, 1


def interleaved(groups: Iterable[Sequence[Member]]) -> list[Member]:
    """All the members, in an order of which every stretch has nearly the groups' proportions."""
    spaced = [((n + 0.5) / len(group), each) for group in groups for n, each in enumerate(group)]
    return [member for _, member in sorted(spaced, key=itemgetter(0))]
