"""The JSON form of an answer whose keys are its fields."""

from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from typing import Any


def json_fields(record: Any, omit: Collection[str] = ()) -> dict[str, Any]:
    """Like `asdict`, but tuples become lists, and a part that has `to_dict` is asked for it."""
    return {f.name: _json(getattr(record, f.name)) for f in fields(record) if f.name not in omit}


def _json(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, tuple):
        return [_json(entry) for entry in value]
    if is_dataclass(value):
        return json_fields(value)
    return dict(value) if isinstance(value, Mapping) else value
