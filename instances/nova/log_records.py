"""Cuts a log into records, however it was wrapped, coloured, prefixed or packed into JSON."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from instances.errors import InputError
from instances.formats.files import FilePath, decode

MOST_CHARACTERS = 16 * 2**20
"""The longest line that is read. A DEBUG line lists every host once for each filter."""

_SAMPLE_BYTES = 2**20  # This much of the start decides the encoding.
_COLOUR = re.compile(r"(?:\x1b|\\x1b|\\u001b|\\033|\\e|#033|\^\[|ESC)\[[0-9;]{0,20}[mK]")
_HEADER = re.compile(
    r"(?<![^\s:|\[-])(?:\d{4}-\d\d-\d\d[ T]|[A-Z][a-z]{2} [ \d]?\d )\d\d:\d\d:\d\d"
    r"|\b(?:DEBUG|INFO|WARNING|ERROR|CRITICAL|TRACE)\s{1,8}(?:nova|placement|oslo)"
    r"|^\[(?:None )?req-"
)
_HEADER_REACH, _ID_REACH = 160, 500  # how far into a line its header and its ids may stand
# A record's own ids stand side by side. One further on is that of a call that it made.
_UUID_IDS = re.compile(r"(?:req-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}){1,4}")
_EDITED_IDS = re.compile(r"(?<=[\[ ])req-[\w-]{1,36}(?: req-[\w-]{1,36}){0,3}(?=[ \]])")
# A mail program curls quotes; a table adds bars, and a quoted fault backslashes.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "|\\")
_MESSAGE_KEYS = ("message", "MESSAGE", "log", "Payload", "msg")
_ID_KEYS = ("global_request_id", "GLOBAL_REQUEST_ID", "request_id", "REQUEST_ID")


class LogRecord(NamedTuple):
    """One entry of a log, which may have taken several lines."""

    request_ids: tuple[str, ...]
    """As oslo.log writes them: the caller's global id, if there is one, and then its own."""
    squeezed: str
    """The text without white space, since a wrap may fall between words or inside one."""
    text: str
    """The text with its white space and line ends."""


def records(path: FilePath) -> Iterator[LogRecord]:
    size, parts = 0, list[str]()
    for number, raw in enumerate(_lines(path), 1):
        if len(raw) > MOST_CHARACTERS:
            cause = f"it is longer than the limit of {MOST_CHARACTERS >> 20} MiB"
            raise InputError(cause, f"line {number}", path)
        unpacked = _unpacked(raw)
        line = _COLOUR.sub("", unpacked or raw).lstrip("> \t\ufeff")
        starts = unpacked or size > MOST_CHARACTERS or _HEADER.search(line, 0, _HEADER_REACH)
        if starts and parts:
            yield _record(parts)
            size, parts = 0, []
        parts.append(line)
        size += len(line) + 1
    if parts:
        yield _record(parts)


def _lines(path: FilePath) -> Iterator[str]:
    """A log may be larger than memory, and a stray byte in one line is no reason to refuse it."""
    try:
        raw = gzip.GzipFile(path) if Path(path).suffix == ".gz" else io.FileIO(path)
        with io.BufferedReader(raw, _SAMPLE_BYTES) as file:
            _, encoding = decode(file.peek())
            text = io.TextIOWrapper(file, encoding, errors="replace")
            yield from iter(partial(text.readline, MOST_CHARACTERS + 1), "")
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole gzip file"
        raise InputError(f"cannot read it: {cause}", file=path) from None


def _unpacked(line: str) -> str | None:
    """The ids and message of a JSON line: oslo.log's, journald's, Docker's or Fluentd's."""
    start = line.find('{"', 0, _HEADER_REACH)
    if start < 0:
        return None
    try:
        entry = json.loads(line[start:])
    except (ValueError, RecursionError):
        return None
    message = next((entry[key] for key in _MESSAGE_KEYS if isinstance(entry.get(key), str)), None)
    if message is None:
        return None
    holders = [holder for holder in (entry.get("context"), entry) if isinstance(holder, dict)]
    ids = [holder[key] for key in _ID_KEYS for holder in holders if holder.get(key)]
    trace = f"{entry.get('error_summary') or ''} {entry.get('traceback') or ''}"
    own = f"{entry.get('name') or ''} [{' '.join(map(str, ids))}] " if ids else "[] "
    return f"{own}{message} {trace}"


def _record(parts: list[str]) -> LogRecord:
    text = " ".join(parts)
    squeezed = _COLOUR.sub("", "".join(text.split())).translate(_PLAIN)
    run = _UUID_IDS.search(squeezed, 0, _ID_REACH) or _EDITED_IDS.search(text, 0, _ID_REACH)
    ids = (f"req-{rest.strip()}" for rest in run[0].split("req-")[1:]) if run else ()
    return LogRecord(tuple(dict.fromkeys(ids))[:2], squeezed, text)
