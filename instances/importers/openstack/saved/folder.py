"""A folder's rows, sorted by what they describe."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from instances.errors import InputError
from instances.formats.files import encodable
from instances.importers.openstack.saved.listings import LISTINGS, kind_of, listed_by
from instances.importers.openstack.saved.outputs import Output, read_outputs
from instances.importers.openstack.saved.rows import OutputRow

MOST_FILES = 500_000  # stops the walk of a folder that was given by mistake

_SUFFIXES = (".json", ".csv", ".tsv", ".txt", ".table", ".out", "")
_OF_ONE_PROVIDER = ("inventory", "usage", "trait", "membership", "consumer")
# What a file's name or command says, for an output with no rows or few columns to go by.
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
_WITHOUT_TITLES = re.compile(r"(-f|--format)[ =]*value\b")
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
        outputs: defaultdict[str, list[Output]] = defaultdict(list)
        for output in (output for file in self._files() for output in read_outputs(file)):
            if kind := self._kind(output):
                outputs[kind].append(output)
        for kind in (kind for kind in outputs if kind not in _OF_ONE_PROVIDER):
            self.kinds.add(kind)
            for output in self._usable(kind, outputs[kind]):
                self.lengths[kind].add(len(output.rows or ()))
                self.rows[kind] += output.rows or ()
        self._uuids = {
            name: row.name("uuid")
            for row in self.rows["provider"]
            for name in (row.text("name"), row.name("uuid"))
            if name
        }
        for kind in _OF_ONE_PROVIDER if self._uuids else ():
            self._add_to_providers(kind, outputs[kind])

    def _add_to_providers(self, kind: str, outputs: list[Output]) -> None:
        """Of several outputs on one provider, the last with the most columns counts."""
        of_each: defaultdict[str, list[Output]] = defaultdict(list)
        for output in outputs:
            if uuid := self._provider(output):
                of_each[uuid].append(output)
        for uuid, own in of_each.items():
            fullest = max(reversed(self._usable(kind, own)), key=lambda output: len(output.keys))
            require_columns(kind, fullest.rows or ())
            self.of_provider[kind][uuid] = list(fullest.rows or ())

    def _usable(self, kind: str, outputs: list[Output]) -> list[Output]:
        """Those whose rows say what they are about. The others are refused if they stand alone."""
        usable, others = list[Output](), list[Output]()
        for output in outputs:
            known = output.rows is not None and all(
                row.has(key) for row in output.rows[:1] for key in LISTINGS[kind].identity
            )
            (usable if known else others).append(output)
        if others and not any(output.rows for output in usable):
            require_columns(kind, others[0].rows or ())
            cause = "`-f value` prints no column titles; save it with `-f json`"
            raise InputError(cause, others[0].command[:200], others[0].file)
        self.skipped += map(_short_name, others)
        return usable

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
        listed = listed_by(output.command)
        meant = listed or _named_in(self._label(output))
        if listed and _WITHOUT_TITLES.search(output.command) and output.rows is None:
            return listed
        if meant and not Path(output.file).stat().st_size:
            raise InputError("it is empty, as when its command has failed", file=output.file)
        if output.rows is None and meant:
            cause = "no JSON, CSV or table with the client's columns; its command may have failed"
            raise InputError(cause, output.command[:200], output.file)
        if not output.rows:
            kind = meant
        elif output.command:
            kind = kind_of(output.keys, listed, guess=False)
        else:
            kind = kind_of(output.keys, _named_by_file(output))
        if kind is None:
            self.skipped.append(_short_name(output))
        elif output.wrapped:
            self.wrapped.append(encodable(Path(output.file).name))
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
            self.skipped.append(_short_name(output))
            return None
        cause = "this output does not name its provider; put the uuid in the file's name"
        if output.command:
            cause = "a command names none of the listed providers; put the uuid in the command"
        raise InputError(cause, file=output.file)


def require_columns(kind: str, rows: Iterable[OutputRow]) -> None:
    listing = LISTINGS[kind]
    for row in rows:
        if lacking := listing.lacks(row.values):
            columns = f"column {lacking[0]} is"
            if len(lacking) > 1:
                columns = f"columns {', '.join(lacking[:-1])} and {lacking[-1]} are"
            advice = f"save `openstack {listing.command}` as an admin, with all of its columns"
            raise InputError(f"the {columns} missing; {advice}", row.place, row.file)


def _named_in(label: str) -> str | None:
    label = label.lower()
    kind = next((kind for word, kind in _WORDS.items() if word in label), None)
    of_provider = "provider" in label or _UUID.search(label)
    return "membership" if kind == "aggregate" and of_provider else kind


def _named_by_file(output: Output) -> str | None:
    """A provider's traits and aggregates have one column, and may be saved under any name."""
    name = Path(output.file).name
    kind = _named_in(name)
    members = kind == "aggregate" and output.keys == ["uuid"]
    return None if members or (output.keys in (["name"], ["uuid"]) and _UUID.search(name)) else kind


def _short_name(output: Output) -> str:
    """The rest of a command is left out, since an option may hold a password."""
    words = re.match(r"[a-z ]*?\b(list|show)\b", output.command)
    return encodable(Path(output.file).name) + (f" ({words[0]})" if words else "")
