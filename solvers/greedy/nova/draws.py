"""The random number of each decision: the first 32 bits of `default_rng((seed, decision))`.

Seeding a generator takes longer than a decision, so this works out many at once, by the
arithmetic of NumPy's SeedSequence and PCG64.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import chain, islice, permutations

import numpy as np
from numpy.typing import NDArray

_Words = NDArray[np.integer]

_AT_ONCE = 1024
_PCG_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645


def draw(seed: int, decision: int) -> int:
    return _page(seed, decision // _AT_ONCE)[decision % _AT_ONCE]


def draws(seed: int, first: int, count: int) -> list[int]:
    """For this many decisions, from the one with the number `first` on."""
    skipped, pages = first % _AT_ONCE, range(first // _AT_ONCE, (first + count) // _AT_ONCE + 1)
    return [*islice(chain.from_iterable(_page(seed, n) for n in pages), skipped, skipped + count)]


@lru_cache(maxsize=256)
def _page(seed: int, page: int) -> list[int]:
    high, low = divmod(seed % 2**64, 2**32)
    decisions = np.arange(_AT_ONCE, dtype=np.uint32) + page * _AT_ONCE
    entropy = (low, high, decisions, 0) if high else (low, decisions, 0, 0)
    mix_in, mix_out = _hasher(0x43B0D7E5, 0x931E8875), _hasher(0x8B51F9DD, 0x58F38DED)
    pool = [mix_in(np.zeros_like(decisions) + word) for word in entropy]
    for source, target in permutations(range(4), 2):
        mixed = pool[target] * 0xCA01F9DD - mix_in(pool[source]) * 0x4973F715
        pool[target] = mixed ^ mixed >> 16
    words = np.column_stack([mix_out(pool[n % 4]) for n in range(8)]).astype(np.uint64)
    return [_first_output(*row) for row in (words[:, ::2] | words[:, 1::2] << 32).tolist()]


def _hasher(key: int, step: int) -> Callable[[_Words], _Words]:
    """A hash whose key moves on with each call."""

    def hashed(words: _Words) -> _Words:
        nonlocal key
        words, key = words ^ key, key * step % 2**32
        words = words * key
        return words ^ words >> 16

    return hashed


def _first_output(state_high: int, state_low: int, stream_high: int, stream_low: int) -> int:
    increment = stream_high << 65 | stream_low << 1 | 1
    seeded = ((state_high << 64 | state_low) + increment) * _PCG_MULTIPLIER + increment
    high, low = divmod((seeded * _PCG_MULTIPLIER + increment) % 2**128, 2**64)
    folded = high ^ low
    return (folded << 64 | folded) >> (high >> 58) & 0xFFFFFFFF
