"""Finished runs on disk, each under a key of its inputs."""

import json
import tempfile
from hashlib import sha256
from pathlib import Path
from typing import Any

from instances.cache import cache_folder
from instances.errors import InputError
from instances.formats.files import FilePath, write_text
from instances.formats.json_file import read_json


def digest(content: Any) -> str:
    """The order of keys counts, as the order in a file decides a scheduler's ties."""
    return sha256(json.dumps(content).encode()).hexdigest()


class Store:
    """A folder with one checksummed JSON file for each finished run."""

    def __init__(self, folder: FilePath | None = None) -> None:
        self.folder = cache_folder() / "runs" if folder is None else Path(folder)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            cause = f"cannot save runs there: {error.strerror}; choose another with --cache"
            raise InputError(cause, file=self.folder) from None

    def get(self, key: str) -> Any:
        """None if the entry is missing or damaged."""
        try:
            entry = read_json(self.folder / f"{key}.json")
            return entry["content"] if entry["check"] == digest([key, entry["content"]]) else None
        except (InputError, KeyError, TypeError):
            return None

    def put(self, key: str, content: Any) -> None:
        entry = {"check": digest([key, content]), "content": content}
        write_text(self.folder / f"{key}.json", json.dumps(entry))
