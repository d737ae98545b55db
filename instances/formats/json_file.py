"""Reading JSON strictly, and writing it with a line for each entry of a list."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from instances.errors import InputError, located
from instances.formats.files import FilePath, read_text

_NEXT_LINE = ",\n    "
_encode = json.JSONEncoder(check_circular=False).encode


def read_json(path: FilePath) -> Any:
    with located(file=path):
        return parse_json(read_text(path))


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeated_keys)
    except json.JSONDecodeError as error:
        if not text.strip():
            raise InputError("it is empty") from None
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"not valid JSON: {_syntax_fault(error)}", place) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except InputError:
        raise
    except ValueError:
        raise InputError("a number has too many digits") from None


def _syntax_fault(error: json.JSONDecodeError) -> str:
    """The cause, if it is a common slip. The parser says only what it expected."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 300]
    if error.msg.startswith(("Expecting", "Extra data", "Illegal trailing")):
        if after.startswith(("//", "/*", "#")):
            return "JSON has no comments; remove this one"
        if re.match(r",\s*[]}]", before[-1:] * before.endswith(",") + after):
            return "a trailing comma; remove the comma before the closing bracket"
        if after.startswith("```"):
            return "remove the ``` lines of the Markdown code block"
        if after.startswith(("'", "\u2018", "\u201c", "\u201d")):
            return 'text needs straight double quotes (")'
        if word := re.match(r"True|False|None", after):
            return f"write {word[0]} as {word[0].lower().replace('none', 'null')}"
        if not after:
            return "it ends too early; a bracket is not closed, or the file is cut short"
        if not before and re.match(r"---|- |[\w$]+:\s", after):
            return "it looks like YAML, which is read from a file named .yaml"
    return error.msg


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        place = f"the object named {found['name']!r}" if "name" in found else ""
        raise InputError(f"the key {key!r} appears twice in one object", place)
    return found


def json_text(document: Mapping[str, Any]) -> str:
    """Text that is easy to grep. `indent` would give up the C encoder, and its speed."""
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
