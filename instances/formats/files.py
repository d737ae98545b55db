"""Reading and writing files, with errors that name the file."""

import codecs
import io
import os
import secrets
import shutil
from pathlib import Path

from instances.errors import InputError
from instances.formats import limits

FilePath = str | os.PathLike[str]

# Tried in this order, after a byte order mark. Latin-1 takes the five bytes that cp1252 lacks.
_ENCODINGS = ("utf-8", "cp1252", "latin-1")
_EMPTY = b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


def decode(content: bytes) -> tuple[str, str]:
    """The text and its encoding. Statistical detectors are no use here: they misread UTF-8."""
    from bs4 import UnicodeDammit  # slow to load, and --help reads no file

    if content in _EMPTY:  # The library would warn that it is undecodable.
        return "", "utf-8"
    decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def read_bytes(path: FilePath) -> bytes:
    content = io.BytesIO()
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # In blocks, since a pipe has no size, and `read(limit)` would reserve that much memory.
            while size <= limits.FILE_BYTES and (block := file.read(2**20)):
                content.write(block)
                size = content.tell()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=path) from None
    if size > limits.FILE_BYTES:
        raise InputError(f"it is larger than the limit of {limits.FILE_BYTES >> 20} MiB", file=path)
    return content.getvalue()


def read_text(path: FilePath) -> str:
    text, _ = decode(read_bytes(path))
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise InputError(
            "it holds a NUL, so it is not text; save it as UTF-8", f"line {line}", path
        )
    return text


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
