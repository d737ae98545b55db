"""JSON that is quick to write and easy to grep, even with a million placements."""

import gc
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_NEXT_LINE = ",\n    "
_encode = json.JSONEncoder(check_circular=False).encode


def json_text(document: Mapping[str, Any]) -> str:
    """A line for each entry of a list. `indent` would give up the C encoder, and its speed."""
    fields = []
    for key, value in document.items():
        listed = isinstance(value, list) and value
        text = f"[\n    {_lines(value)}\n  ]" if listed else _encode(value)
        fields.append(f"  {_encode(key)}: {text}")
    return "{\n" + ",\n".join(fields) + "\n}\n"


def _lines(entries: list[Any]) -> str:
    if not (isinstance(entries[0], dict) and "request" in entries[0]):
        return _NEXT_LINE.join(map(_encode, entries))
    # One call to the encoder for all. No string can hold this opening: its quotes would be escaped.
    opening = '{"request": '
    return _encode(entries)[1:-1].replace(", " + opening, _NEXT_LINE + opening)


@contextmanager
def collector_paused() -> Iterator[None]:
    """A document has no cycles, and looking for them takes longer than building it."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
