"""Sends a cloud to workers with task after task, at the cost of sending bytes."""

import pickle
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class Parcel(Generic[_Value]):
    """A value that never changes. It is pickled once, and each worker keeps the last few."""

    def __init__(self, value: _Value) -> None:
        self.value = value

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self.value)

    def __reduce__(self) -> tuple[Callable[[bytes], "Parcel[Any]"], tuple[bytes]]:
        return _opened, (self._pickled,)


@lru_cache(maxsize=8)
def _opened(pickled: bytes) -> Parcel[Any]:
    return Parcel(pickle.loads(pickled))
