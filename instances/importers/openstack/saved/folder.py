"""A folder's rows, sorted by what they describe. An output is known by its columns."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from instances.errors import InputError
from instances.formats.files import encodable
from instances.importers.openstack.saved.outputs import Output, kind_of, read_outputs
from instances.importers.openstack.saved.rows import OutputRow

MOST_FILES = 500_000  # stops the walk of a folder that was given by mistake

_SUFFIXES = (".json", ".csv", ".tsv", ".txt", ".table", ".out", "")
_OF_ONE_PROVIDER = ("inventory", "usage", "trait", "membership")
# What a file's name or command says, for an output with no rows to go by.
_WORDS = {
    "inventor": "inventory",
    "usage": "usage",
    "trait": "trait",
    "migration": "migration",
    "group": "group",
    "hypervisor": "hypervisor",
    "service": "service",
    "flavor": "flavor",
    "aggregate": "aggregate",
    "provider": "provider",
    "allocations": "provider",
    "server": "server",
    "versions": "version",
}
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Folder:
    """Every row in a folder of saved output, or in one saved terminal session."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: defaultdict[str, list[OutputRow]] = defaultdict(list)
        self.kinds: set[str] = set()
        """The kinds of output that were saved, even if with no rows."""
        self.of_provider: defaultdict[str, dict[str, list[OutputRow]]] = defaultdict(dict)
        """The rows that concern one provider, by kind and then by its uuid."""
        self.lengths: defaultdict[str, set[int]] = defaultdict(set)
        """How many rows the outputs of each kind have."""
        self.unfinished: set[str] = set()
        """The lists that the collection script could not read to their end, by its names."""
        self.skipped: list[str] = []
        self.wrapped: list[str] = []
        outputs = [o for file in self._files() for o in read_outputs(file)]
        kinds = [self._kind(output) for output in outputs]
        for output, kind in zip(outputs, kinds, strict=True):
            if kind and kind not in _OF_ONE_PROVIDER:
                self.kinds.add(kind)
                self.lengths[kind].add(len(output.rows or ()))
                self.rows[kind] += output.rows or ()
        self._uuids = {
            row.name(column): row.name("uuid")
            for row in self.rows["provider"]
            for column in ("name", "uuid")
        }
        for output, kind in zip(outputs, kinds, strict=True):
            if kind in _OF_ONE_PROVIDER and self._uuids and (uuid := self._provider(output)):
                self.of_provider[kind][uuid] = list(output.rows or ())

    def _files(self) -> Iterator[Path]:
        if not self.path.is_dir():
            yield self.path  # a saved terminal session
            return
        found = list(islice(self.path.rglob("*"), MOST_FILES + 1))
        if len(found) > MOST_FILES:
            raise InputError(f"more files than the limit of {MOST_FILES:,}", file=self.path)
        for file in sorted(filter(Path.is_file, found)):
            if any(part.startswith(".") for part in file.relative_to(self.path).parts):
                continue
            if file.suffix.lower() in _SUFFIXES:
                yield file
            elif file.suffix == ".unfinished":
                self.unfinished.add(file.stem)
            elif file.suffix not in (".sh", ".conf"):
                self.skipped.append(encodable(file.name))

    def _label(self, output: Output) -> str:
        return output.command or Path(output.file).relative_to(self.path).as_posix()

    def _kind(self, output: Output) -> str | None:
        label, name = self._label(output).lower(), encodable(Path(output.file).name)
        meant = next((kind for word, kind in _WORDS.items() if word in label), None)
        if meant == "aggregate" and ("provider" in label or _UUID.search(label)):
            meant = "membership"
        if meant and not Path(output.file).stat().st_size:
            raise InputError("it is empty, as when its command has failed", file=output.file)
        if output.rows is None and meant:
            cause = "no JSON, CSV or table with the client's columns; its command may have failed"
            raise InputError(cause, output.command[:200], output.file)
        kind = kind_of(output.rows[0].values) if output.rows else meant
        if kind is None:
            self.skipped.append(name)
        elif output.wrapped:
            self.wrapped.append(name)
        return kind

    def _provider(self, output: Output) -> str | None:
        """These outputs do not name their provider, so the command or the file's name must."""
        label = self._label(output)
        named = _UUID.findall(label.lower())
        named = named or [
            name
            for name in self._uuids
            if name in label and re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", label)
        ]
        if known := [name for name in named if name in self._uuids]:
            return self._uuids[max(known, key=len)]  # a child's name starts with its host's
        if named or not output.rows:
            self.skipped.append(encodable(Path(output.file).name))
            return None
        cause = "this output does not name its provider; put the uuid in the file's name"
        raise InputError(cause, file=output.file)
