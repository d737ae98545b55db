"""The JSON form of an answer whose keys are its fields."""

from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from typing import Any


def json_fields(record: Any, omit: Collection[str] = ()) -> dict[str, Any]:
    """Like `asdict`, but tuples become lists, and a part that has `to_dict` is asked for it."""
    names = (field.name for field in fields(record) if field.name not in omit)
    return {name: json_value(getattr(record, name)) for name in names}


def json_value(value: Any) -> Any:
    """The same for a record, or for a collection of records, at any depth."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, tuple | list):
        return [json_value(entry) for entry in value]
    if isinstance(value, Mapping):
        return {key: json_value(entry) for key, entry in value.items()}
    return json_fields(value) if is_dataclass(value) else value
