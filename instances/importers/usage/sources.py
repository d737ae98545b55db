"""What `--usage` names: URLs, files and folders, each read by the reader of its kind."""

import codecs
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from instances.errors import InputError, located
from instances.formats import limits
from instances.formats.files import FilePath
from instances.formats.json_file import read_json
from instances.importers.usage.prometheus import read_prometheus
from instances.importers.usage.replies import Replies
from instances.importers.usage.roster import Roster
from instances.importers.usage.rrddata import RrdFiles
from instances.importers.usage.spool import Use, scratch_file
from instances.importers.usage.times import FINEST_STEP, parse_time
from instances.model.measurements import DAY

DEFAULT_DAYS = 30
_MOST_DAYS = limits.INTERVALS * FINEST_STEP // DAY
_SUFFIXES = ".csv", ".tsv", ".json"


@dataclass(frozen=True, repr=False)  # A URL may hold a password.
class UsageSources:
    """Where the measurements are, and the period to take from them."""

    urls: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    days: float | None = None
    until: int | None = None

    @classmethod
    def of(
        cls, sources: Sequence[FilePath] | None, days: float | None = None, until: str | None = None
    ) -> "UsageSources":
        if not sources and (days is not None or until is not None):
            raise InputError("--usage-days and --usage-until need --usage")
        if days is not None and not 0 < days <= _MOST_DAYS:
            raise InputError(f"should be above 0 and at most {_MOST_DAYS}", "--usage-days")
        with located("--usage-until"):
            end = None if until is None else round(parse_time(until.strip()))
        texts = list(dict.fromkeys(os.fspath(source) for source in sources or ()))
        files = (file for text in texts if "://" not in text for file in _files(text))
        return cls(tuple(t for t in texts if "://" in t), tuple(dict.fromkeys(files)), days, end)

    def __bool__(self) -> bool:
        return bool(self.urls or self.files)

    def read(self, roster: Roster, use: Use, announce: Callable[[str], None]) -> None:
        with scratch_file() as scratch:
            replies, rrd_files = Replies(scratch), RrdFiles(roster)
            for path in self.files:
                announce(f"reading {path.name}")
                with located(file=path):
                    _read_file(path, roster, use, replies, rrd_files)
            end = int(time.time()) if self.until is None else self.until
            start = max(0, end - round(DAY * (self.days or DEFAULT_DAYS)))
            for url in self.urls:
                read_prometheus(url, start, end, replies, announce)
            replies.store(roster, use)
            rrd_files.store(use)


def _files(source: str) -> Iterator[Path]:
    path = Path(source)
    if not os.access(path, os.R_OK):
        if "@" in source or "?" in source:  # It may be a URL with a password, so it is not shown.
            raise InputError("there is no such file, and a URL starts with https://", "--usage")
        raise InputError("cannot read it: there is no such file, or no permission", file=path)
    if not path.is_dir():
        yield path
        return
    files = [
        f for f in sorted(path.rglob("[!.]*")) if f.suffix.lower() in _SUFFIXES and f.is_file()
    ]
    if not files:
        raise InputError("the folder has no .csv or .json file", file=path)
    yield from files


def _read_file(path: Path, roster: Roster, use: Use, replies: Replies, rrd_files: RrdFiles) -> None:
    if not _is_json(path):
        from instances.importers.usage.table import read_usage_table  # pandas is slow to load

        read_usage_table(path, roster, use)
        return
    document = read_json(path)
    if isinstance(document, dict) and isinstance(document.get("data"), list):
        document = document["data"]  # Proxmox's API wraps what pvesh prints.
    if isinstance(document, list):
        rrd_files.add(document, path)
    else:
        replies.add(document, is_saved=True)


def _is_json(path: Path) -> bool:
    """A pipe can be read only once, so it is taken for CSV."""
    if path.suffix.lower() in _SUFFIXES or not path.is_file():
        return path.suffix.lower() == ".json"
    with path.open("rb") as file:
        return file.read(100).removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"["))
