"""Reads the files that people write by hand: YAML, or JSON by its suffix.

PyYAML parses, and the values are built here, since no library has these guards. PyYAML and
ruamel.yaml set no limit on what aliases expand to and read the PCI id `0710` as a number, and
StrictYAML refuses anchors and `[a, b]`.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from instances.errors import InputError, located
from instances.formats.files import FilePath, read_text
from instances.formats.json_file import parse_json

# Far more than a person writes, and little enough for a parser in pure Python.
MOST_CHARACTERS = 2**20
MOST_VALUES = 200_000
MOST_NESTING = 32

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})?\.[0-9]+")


def read_yaml(path: FilePath) -> Any:
    """Values that JSON could hold. Keys, and words like `no`, `0710` or `1e30`, stay text."""
    text = read_text(path)
    with located(file=path):
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"it is longer than the limit of {MOST_CHARACTERS:,} characters")
        if Path(path).suffix.lower() == ".json":
            return parse_json(text)
        try:
            return _YamlReader(text).document()
        except yaml.MarkedYAMLError as error:
            cause = ", ".join(filter(None, (error.context, error.problem)))
            hint = "; indent with spaces, not tabs" if r"'\t'" in cause else ""
            if "'`'" in cause:
                hint = "; remove the ``` lines of a Markdown code block, or quote the text"
            raise InputError(f"not valid YAML: {cause}{hint}", _place(error.problem_mark)) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise InputError(f"not valid YAML: {error.reason}", f"line {line}") from None


class _YamlReader:
    """Builds from the parser's events, so that the limits hold before anything is expanded."""

    def __init__(self, text: str) -> None:
        self._events = _events(text)
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Any:
        documents: list[Any] = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(self._events)
                found = self._value(first, 0)
                if found is not None and documents:
                    raise _fault("a second document starts here; a file holds one", event)
                documents += [] if found is None else [found]
        if not documents:
            raise InputError("it is empty")
        return documents[0]

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _fault(f"no finished value has the anchor &{event.anchor}", event)
            value, size, height = self._anchors[event.anchor]
            self._count(size, depth + height, event)
            return value
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _fault(f"the tag {event.tag} is not read; quote text that starts with !", event)
        before, deepest, self._deepest = self._values, self._deepest, 0
        self._count(1, depth, event)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(entry, depth + 1) for entry in self._entries()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _entries(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key in self._entries():
            if not isinstance(key, yaml.ScalarEvent):
                raise _fault("a key should be plain text", key)
            if key.value in own:
                raise _fault(f"the key {key.value!r} appears twice in one object", key)
            value = own[key.value] = self._value(next(self._events), depth)
            if key.value == "<<":
                own["<<"] = value if isinstance(value, list) else [value]
                if not all(isinstance(merged, dict) for merged in own["<<"]):
                    raise _fault("<< merges only objects", key)
        return {k: v for part in reversed(own.pop("<<", [])) for k, v in part.items()} | own

    def _count(self, values: int, depth: int, event: Any) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MOST_NESTING:
            raise _fault(f"it is nested past the limit of {MOST_NESTING} levels", event)
        if self._values > MOST_VALUES:
            cause = f"with aliases spelt out, it is past the limit of {MOST_VALUES:,} values"
            raise _fault(cause, event)


def _events(text: str) -> Iterator[Any]:
    parser: Any = yaml.BaseLoader(text)
    try:
        yield from iter(parser.get_event, None)
    except (ValueError, OverflowError):  # PyYAML does not check these two itself
        cause = "not valid YAML: an escape or a version number is out of range"
        raise InputError(cause, _place(parser.get_mark())) from None


def _scalar(text: str) -> Any:
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text.lower(), text)


def _fault(cause: str, event: Any) -> InputError:
    return InputError(cause, _place(event.start_mark))


def _place(mark: Any) -> str:
    return f"line {mark.line + 1}, column {mark.column + 1}" if mark else ""
