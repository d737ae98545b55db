"""Reading and writing files, with errors that name the file."""

import io
import json
import os
import secrets
import shutil
from collections import Counter
from pathlib import Path
from typing import Any, BinaryIO

from instances.errors import InputError
from instances.formats import limits

FilePath = str | os.PathLike[str]


def read_bytes(path: FilePath) -> bytes:
    try:
        with Path(path).open("rb") as file:
            # A pipe has no size, so the read is capped as well.
            too_large = os.fstat(file.fileno()).st_size > limits.FILE_BYTES
            content = b"" if too_large else _read_past(file, limits.FILE_BYTES)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=path) from None
    if too_large or len(content) > limits.FILE_BYTES:
        raise InputError(f"it is larger than the limit of {limits.FILE_BYTES >> 20} MiB", file=path)
    return content


def _read_past(file: BinaryIO, most: int) -> bytes:
    """In blocks, since `file.read(most)` reserves that much memory for the smallest file."""
    content = io.BytesIO()
    while content.tell() <= most and (block := file.read(2**20)):
        content.write(block)
    return content.getvalue()


def read_text(path: FilePath) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(error, path) from None


def read_json(path: FilePath) -> Any:
    return parse_json(read_bytes(path), path)


def parse_json(content: str | bytes, path: FilePath = "") -> Any:
    try:
        return json.loads(content, object_pairs_hook=_without_repeated_keys)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"not valid JSON: {error.msg}", place, path) from None
    except UnicodeDecodeError as error:
        raise _not_utf8(error, path) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply", file=path) from None
    except InputError as error:
        raise InputError(error.cause, error.place, path) from None
    except ValueError:
        raise InputError("a number has too many digits", file=path) from None


def encodable(text: str) -> str:
    """A file name that is not UTF-8 holds lone surrogates; they become their escapes."""
    return text.encode(errors="backslashreplace").decode()


def write_text(path: FilePath, text: str) -> None:
    """Replace a file atomically: a failed or killed write leaves the old one whole."""
    content = encodable(text).encode()
    try:
        if Path(path).exists() and not Path(path).is_file():  # /dev/stdout, a pipe
            Path(path).write_bytes(content)
        else:
            _replace(Path(path).resolve(), content)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", file=path) from None


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        place = f"the object named {found['name']!r}" if "name" in found else ""
        raise InputError(f"the key {key!r} appears twice in one object", place)
    return found


def _not_utf8(error: UnicodeDecodeError, path: FilePath) -> InputError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return InputError("this is not UTF-8 text; save the file as UTF-8", f"line {line}", path)
