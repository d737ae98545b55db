"""The JSON form of an answer whose keys are its fields."""

from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any


def json_fields(record: Any, omit: Collection[str] = ()) -> dict[str, Any]:
    """Like `asdict`, but tuples become lists, and a part that has `to_dict` is asked for it."""
    kind: type = type(record)
    return {name: json_value(getattr(record, name)) for name in _names(kind) if name not in omit}


@cache
def _names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def json_value(value: Any) -> Any:
    """The same for a record, or for a collection of records, at any depth."""
    if isinstance(value, str):  # The commonest value comes first, for speed.
        return value
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, tuple | list):
        return [json_value(entry) for entry in value]
    if isinstance(value, Mapping):
        return {key: json_value(entry) for key, entry in value.items()}
    return json_fields(value) if is_dataclass(value) else value
