"""Series that arrive in pieces and in any order, kept on disk since they may outgrow memory."""

import tempfile
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import IO, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from instances.errors import InputError
from instances.model.measurements import Resource

Key = TypeVar("Key", bound=Hashable)
Times = NDArray[np.int64]
Values = NDArray[np.float64]


@contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        cause = f"cannot keep the samples in a temporary file: {error.strerror}; set TMPDIR"
        raise InputError(cause, "--usage") from None


class Spool(Generic[Key]):
    """A series of times and values for each key."""

    def __init__(self, file: IO[bytes], precision: type[np.floating]) -> None:
        self._file = file
        self._point = np.dtype([("time", np.uint32), ("value", precision)])
        self._pieces: defaultdict[Key, array[int]] = defaultdict(lambda: array("q"))
        self._size = 0

    def __iter__(self) -> Iterator[Key]:
        return iter(self._pieces)

    def __contains__(self, key: Key) -> bool:
        return key in self._pieces

    def add(self, key: Key, times: Times, values: Values) -> None:
        self.add_runs([key], [len(times)], times, values)

    def add_runs(self, keys: list[Key], ends: list[int], times: Times, values: Values) -> None:
        """Each key has the points from the end of the previous run to the end of its own."""
        points: NDArray[Any] = np.empty(len(times), self._point)
        points["time"], points["value"] = times, values
        self._file.seek(self._size)
        self._file.write(points.tobytes())
        width, begin = self._point.itemsize, 0
        for key, end in zip(keys, ends, strict=True):
            if end > begin:
                self._pieces[key].extend((self._size + begin * width, (end - begin) * width))
            begin = end
        self._size += points.nbytes

    def read(self, key: Key) -> tuple[Times, Values]:
        """In order of time and without NaN. Of several values for one time, the highest counts."""
        pieces, content = self._pieces[key], []
        for offset, length in zip(pieces[::2], pieces[1::2], strict=True):
            self._file.seek(offset)
            content.append(self._file.read(length))
        points: NDArray[Any] = np.frombuffer(b"".join(content), self._point)
        times, values = points["time"].astype(np.int64), points["value"].astype(np.float64)
        if (unknown := np.isnan(values)).any():
            times, values = times[~unknown], values[~unknown]
        if (np.diff(times) > 0).all():
            return times, values
        order = np.argsort(times)
        times, firsts = np.unique(times[order], return_index=True)
        return times, np.maximum.reduceat(values[order], firsts)


Use = Spool[tuple[int, Resource]]
"""By a server's number in the `Roster`: the CPUs or MiB that it used from each time on."""
