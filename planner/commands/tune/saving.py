"""Writes the weigher's folder as a whole, and only over a folder that `tune` wrote."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from instances.errors import InputError
from instances.formats.files import FilePath, write_text
from instances.formats.schema import AliasSpec
from instances.nova.config import NovaConfig
from planner.commands.tune.folder import folder_files
from planner.commands.tune.report import TuningReport, WeigherFolder
from planner.commands.tune.summary import weigher_verdict
from solvers import NovaPolicy

_STOCK = "stock"
_CHECKSUMS = ".planner-checksums"  # It tells the files that `tune` wrote from a user's.
# Python and pip leave these behind when the package is imported or installed.
_LEFT_BEHIND = "__pycache__/*", "build/lib/room_weigher/*.py", "nova_room_weigher.egg-info/*"


def check_folder(folder: FilePath, present_conf: str = "") -> None:
    """Refuse, before the work starts, a folder that could not or should not be written."""
    try:
        target = Path(os.path.realpath(folder))
        if Path.cwd().is_relative_to(target):
            raise InputError("the command runs in this folder; name a new one", file=folder)
        if present_conf and Path(present_conf).resolve().is_relative_to(target):
            raise InputError("it holds the present settings; name a new folder", file=folder)
        if target.exists() and not target.is_dir():
            raise InputError("cannot write it: it is not a folder", file=folder)
        if foreign := _foreign_file(target):
            cause = f"it holds {foreign}, which is not as `tune` wrote it; name a new folder"
            raise InputError(cause, file=folder)
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", file=folder) from None


def save_weigher(
    folder: FilePath, report: TuningReport, present: NovaConfig, aliases: Sequence[AliasSpec]
) -> WeigherFolder | None:
    """None if no weigher was judged. Beside a proposal goes the weigher that stock Nova can run."""
    if report.best_weigher is None:
        return None

    def files_of(index: int, *notes: str) -> dict[str, str]:
        cure, verdict = report.candidates[index].cure, weigher_verdict(report, index)
        assert isinstance(cure.policy, NovaPolicy)
        return folder_files(cure.policy, present, cure.is_proposal, aliases, (verdict, *notes))

    files, stock_path = files_of(report.best_weigher), None
    for index, cure in enumerate(candidate.cure for candidate in report.candidates):
        if cure.kind == "weigher" and not cure.is_proposal and index != report.best_weigher:
            note = f"The folder `{_STOCK}` holds the weigher that stock Nova can run."
            files = files_of(report.best_weigher, note)
            files |= {f"{_STOCK}/{name}": text for name, text in files_of(index).items()}
            stock_path = str(Path(folder) / _STOCK)
    write_folder(folder, files)
    return WeigherFolder(os.fspath(folder), stock_path)


def write_folder(folder: FilePath, files: Mapping[str, str]) -> None:
    """A write that fails leaves the earlier folder whole."""
    check_folder(folder)
    target = Path(os.path.realpath(folder))
    try:
        scratch = Path(tempfile.mkdtemp(".tmp", ".", target.parent))
        draft, earlier = scratch / "new", scratch / "earlier"
        try:
            for name, text in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                write_text(draft / name, text)
            write_text(draft / _CHECKSUMS, "".join(f"{_entry(draft, n)}\n" for n in files))
            if target.exists():
                target.rename(earlier)
            draft.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", file=folder) from None


def _foreign_file(folder: Path) -> str | None:
    """The first file that was added or edited since `tune` wrote the folder, if it ever did."""
    listing = folder / _CHECKSUMS
    written = listing.read_text(errors="replace").splitlines() if listing.is_file() else []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        is_built = written and any(map(path.match, _LEFT_BEHIND))
        if path == listing or is_built or (path.is_dir() and not path.is_symlink()):
            continue
        listed = path.is_file() and any(line.endswith(f"  {name}") for line in written)
        if not listed or _entry(folder, name) not in written:
            return name
    return None


def _entry(folder: Path, name: str) -> str:
    """A line as `sha256sum` writes it."""
    return f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}"
