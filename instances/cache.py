"""The one folder in which compiled code and finished runs are cached."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("PLANNER_CACHE_DIR") or user_cache_path("planner")).absolute()
