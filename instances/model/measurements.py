"""What the running servers really used of their hosts' CPUs and memory, interval by interval."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from instances.errors import InputError, located
from instances.formats import limits
from instances.formats.schema import Instance, SeriesSpec
from instances.formats.series import FULL_SIZE, MISSING, Samples, decode
from instances.model.guests import Server
from instances.model.host import Host

Resource = Literal["cpu", "memory"]
Load = NDArray[np.int64]
"""By interval, in parts of a CPU or of a MiB. `FULL_SIZE` parts make one."""

RESOURCES: tuple[Resource, ...] = "cpu", "memory"
RESOURCE_CLASS: Mapping[Resource, str] = {"cpu": "VCPU", "memory": "MEMORY_MB"}
DAY = 86_400
LEAST_SECONDS = DAY
"""A server whose samples cover less than this counts at its full size."""
GAP_PERCENTILE = 95
"""A long gap in a server's series counts at this percentile of its samples."""
_SHORT_GAP = 3600  # A gap of up to this many seconds counts at the higher of the samples beside it.
_MOST_BYTES_KEPT = 2**27
_LATER_PART = 3  # The last of this many parts of the series is held out.


def physical(host: Host, resource: Resource) -> int:
    """What the host has for its guests without overcommit, in the unit of a `Load`."""
    inventory = host.hardware.root.inventories.get(RESOURCE_CLASS[resource])
    return FULL_SIZE * max(0, inventory.total - inventory.reserved) if inventory else 0


def allocated(server: Server, resource: Resource) -> int:
    """The shared CPUs or the MiB that it holds. Its pinned CPUs burden no other guest."""
    return server.resources.get(RESOURCE_CLASS[resource], 0)


class Measurements:
    """The series of a file. An interval in which no server has a sample is left out."""

    def __init__(
        self,
        times: NDArray[np.int64],
        step: int,
        raw: Mapping[tuple[SeriesSpec, Resource], Samples],
    ) -> None:
        sampled = np.zeros(len(times), dtype=bool)
        for samples in raw.values():
            sampled |= samples != MISSING
        self.times, self.step = times[sampled], step
        """When each interval begins, in Unix seconds, and how long it is."""
        self._raw = raw if sampled.all() else {key: own[sampled] for key, own in raw.items()}
        self._filled: dict[tuple[SeriesSpec, Resource], Samples | None] = {}
        self._totals: dict[tuple[tuple[Server, ...], Resource], Load] = {}

    @property
    def days(self) -> float:
        return len(self.times) * self.step / DAY

    def samples(self, server: Server, resource: Resource = "cpu") -> Samples | None:
        """A server's samples as they are stored, with their gaps, however few they are."""
        series = server.spec and server.spec.usage
        return self._raw.get((series, resource)) if series else None

    def is_measured(self, server: Server, resource: Resource = "cpu") -> bool:
        """Whether it has enough samples to count at less than its full size."""
        return self._without_gaps(server, resource) is not None

    def use(self, server: Server, resource: Resource = "cpu") -> Load:
        """What it takes of its host in each interval."""
        full, flavor = FULL_SIZE * allocated(server, resource), server.demand.flavor
        if not full or (samples := self._without_gaps(server, resource)) is None:
            return np.full(len(self.times), full, dtype=np.int64)
        use: Load = samples * np.int64(flavor.vcpus if resource == "cpu" else flavor.ram)
        is_mixed = resource == "cpu" and "PCPU" in server.resources
        return np.minimum(use, full) if is_mixed else use

    def total(self, servers: Iterable[Server], resource: Resource = "cpu") -> Load:
        """The sum of their use. Do not change the array, since the same hosts are summed often."""
        if (key := (tuple(servers), resource)) in self._totals:
            return self._totals[key]
        load = np.zeros(len(self.times), dtype=np.int64)
        for server in key[0]:
            load += self.use(server, resource)
        if len(key[0]) > 1 and len(self._totals) * load.nbytes < _MOST_BYTES_KEPT:
            load.flags.writeable, self._totals[key] = False, load
        return load

    @cached_property
    def first_later(self) -> int:
        """The first interval that a trial holds out. It is 0 if the series is too short for one."""
        day = -(-DAY // self.step)
        later = max(1, len(self.times) // day // _LATER_PART) * day
        return len(self.times) - later if len(self.times) >= later + day else 0

    @cached_property
    def earlier(self) -> "Measurements":
        """All that was known before the later days began."""
        end = self.first_later or len(self.times)
        raw = {key: samples[:end] for key, samples in self._raw.items()}
        return Measurements(self.times[:end], self.step, raw)

    def _without_gaps(self, server: Server, resource: Resource) -> Samples | None:
        if not (series := server.spec and server.spec.usage):
            return None
        if (key := (series, resource)) not in self._filled:
            self._filled[key] = self._fill(self._raw[key]) if key in self._raw else None
        return self._filled[key]

    def _fill(self, samples: Samples) -> Samples | None:
        known = samples[samples != MISSING]
        if len(known) * self.step < LEAST_SECONDS:
            return None
        if len(known) == len(samples):
            return samples
        places, gaps = np.flatnonzero(samples != MISSING), np.flatnonzero(samples == MISSING)
        following = np.searchsorted(places, gaps)
        beside = np.clip([following - 1, following], 0, len(places) - 1)
        ends = np.concatenate([[-1], places, [len(samples)]])
        is_short = (ends[following + 1] - ends[following] - 1) * self.step <= _SHORT_GAP
        filled, usual = samples.copy(), np.percentile(known, GAP_PERCENTILE, method="higher")
        filled[gaps] = np.where(is_short, known[beside].max(axis=0), usual)
        return filled


def read_measurements(instance: Instance) -> Measurements | None:
    """None if no server has a series."""
    listed = [(index, spec.usage) for index, spec in enumerate(instance.servers) if spec.usage]
    if not listed:
        return None
    if not (period := instance.usage):
        raise InputError("this field is required where a server has a `usage`", "usage")
    if (count := len(listed) * period.intervals) > limits.SAMPLES:
        raise InputError(f"{count:,} samples are past the limit of {limits.SAMPLES:,}", "usage")
    raw: dict[tuple[SeriesSpec, Resource], Samples] = {}
    for index, series in listed:
        for resource in RESOURCES:
            if (text := getattr(series, resource)) is not None:
                with located(f"servers[{index}].usage.{resource}"):
                    raw[series, resource] = decode(text, period.intervals)
    times = period.start + period.step * np.arange(period.intervals, dtype=np.int64)
    return Measurements(times, period.step, raw)
