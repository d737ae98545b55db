"""The installed version, which takes a while to look up."""

from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import instances
import planner
import solvers

__version__ = version("planner")


def code_version() -> str:
    """The version with a digest of the source, since code changes between two releases."""
    return f"{planner.__version__}+{_source_digest()}"


@cache
def _source_digest() -> str:
    folders = (Path(package.__path__[0]) for package in (instances, planner, solvers))
    texts = (file.read_text("utf-8") for folder in folders for file in sorted(folder.rglob("*.py")))
    return sha256("".join(texts).encode()).hexdigest()[:12]
