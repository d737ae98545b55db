"""Counts of guests by host, such as of each server group's members, that are cheap to copy."""

from collections import Counter
from collections.abc import Hashable, Mapping


class HostCounts:
    """For each key, how many guests each host has. Copies share a key's counts until it changes."""

    def __init__(self, counts: Mapping[Hashable, Counter[int]] | None = None) -> None:
        self._counts = dict(counts or {})
        self._unshared: set[Hashable] = set()

    def __getitem__(self, key: Hashable) -> Counter[int]:
        """The hosts that have any. The caller must not change it."""
        return self._counts.get(key) or Counter()

    def add(self, key: Hashable, host: int, count: int) -> None:
        if key not in self._unshared:
            self._unshared.add(key)
            self._counts[key] = self[key].copy()
        counts = self._counts[key]
        counts[host] += count
        if not counts[host]:
            del counts[host]

    def copy(self) -> "HostCounts":
        self._unshared.clear()
        return HostCounts(self._counts)
