"""Vector bin packing files: dimensions, capacities, a number of lines, then sizes and a count."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from instances.errors import InputError, located
from instances.formats import limits
from instances.formats.csv_file import parse_whole
from instances.formats.files import FilePath, encodable, read_text
from instances.formats.schema import FlavorSpec, HostSpec, Instance, RequestSpec

MOST_DIMENSIONS = 256
_OPEN_BINS = 512  # first fit looks back this far, which keeps its time linear

_Sizes = tuple[int, ...]
_Lines = Iterator[tuple[str, list[str]]]


def read_vbp(path: FilePath) -> Instance:
    with located(file=path):
        capacities, items = _parse(read_text(path))
        weightless = items.pop((0,) * len(capacities), 0)
        needed = _first_fit_bins(capacities, items)
    # Half as many again as first fit needs, so that a weaker policy has room to be worse.
    hosts = max(1, min(needed + (needed + 1) // 2, items.total(), limits.HOSTS))
    classes = [f"CUSTOM_DIM_{number}" for number in range(1, len(capacities) + 1)]
    inventories = dict(zip(classes, capacities, strict=True))
    bins = HostSpec.model_validate({"name": "bin", "count": hosts, "inventories": inventories})
    flavors = [_flavor(f"item{n}", classes, sizes) for n, sizes in enumerate(items, 1)]
    return Instance(
        name=encodable(Path(path).stem)[: limits.NAME_LENGTH],
        notes=(f"{weightless:,} items of size 0 are dropped",) if weightless else (),
        hosts=(bins,),
        flavors=tuple(flavors),
        requests=tuple(
            RequestSpec(name=flavor.name, flavor=flavor.name, count=count if count > 1 else None)
            for flavor, count in zip(flavors, items.values(), strict=True)
        ),
    )


def _parse(text: str) -> tuple[_Sizes, Counter[_Sizes]]:
    numbered = enumerate(io.StringIO(text, newline=""), 1)
    lines = ((f"line {n}", words) for n, line in numbered if (words := line.split()))
    _, (dimensions,) = _numbers(lines, 1, "the number of dimensions", 1, MOST_DIMENSIONS)
    _, capacities = _numbers(lines, dimensions, "the capacities", 1)
    _, (listed,) = _numbers(lines, 1, "the number of item lines", 0, limits.GUESTS)
    items: Counter[_Sizes] = Counter()
    for number in range(1, listed + 1):
        what = f"the sizes and count of item {number:,} of {listed:,}"
        place, (*sizes, count) = _numbers(lines, dimensions + 1, what)
        for size, capacity in zip(sizes, capacities, strict=True):
            if size > capacity:
                raise InputError(f"size {size} exceeds the capacity {capacity}", place)
        items[tuple(sizes)] += count
    if extra := next(lines, None):
        raise InputError(f"more item lines than the {listed:,} that the file announces", extra[0])
    if items.total() > limits.GUESTS:
        raise InputError(f"{items.total():,} items are past the limit of {limits.GUESTS:,}")
    return capacities, +items


def _numbers(
    lines: _Lines, count: int, what: str, least: int = 0, most: int = limits.AMOUNT
) -> tuple[str, _Sizes]:
    """The next line's place and its numbers."""
    place, words = next(lines, ("", []))
    if not words:
        raise InputError(f"the file ends before {what}")
    if len(words) != count:
        raise InputError(f"{len(words)} values, but {count} expected for {what}", place)
    try:
        return place, tuple(parse_whole(word, least, most) for word in words)
    except InputError as error:
        raise InputError(f"{what}: {error.cause}", place) from None


def _first_fit_bins(capacities: _Sizes, items: Mapping[_Sizes, int]) -> int:
    empty = np.array(capacities, dtype=np.int64)
    free, bins = np.empty((0, len(empty)), dtype=np.int64), 0
    for sizes, count in items.items():
        size = np.array(sizes, dtype=np.int64)
        used = size > 0
        fresh = -(-count // int((empty[used] // size[used]).min()))
        if fresh > limits.HOSTS:
            bins = fresh
            break
        offered = np.vstack([free, np.tile(empty, (fresh, 1))])
        room = (offered[:, used] // size[used]).min(axis=1)
        taken = np.diff(np.minimum(room.cumsum(), count), prepend=0)
        opened = int(np.count_nonzero(taken[len(free) :]))
        free = (offered - np.outer(taken, size))[: len(free) + opened][-_OPEN_BINS:]
        bins += opened
    if bins > limits.HOSTS:
        raise InputError(f"first fit needs more hosts than the limit of {limits.HOSTS:,}")
    return bins


def _flavor(name: str, classes: Sequence[str], sizes: _Sizes) -> FlavorSpec:
    amounts = {"VCPU": 0, "MEMORY_MB": 0} | dict(zip(classes, sizes, strict=True))
    specs = {f"resources:{resource}": str(amount) for resource, amount in amounts.items()}
    return FlavorSpec(name=name, vcpus=1, ram=1, extra_specs=specs)
