"""Reads a file that programs write as JSON and people may write as YAML."""

from pathlib import Path
from typing import Any

from instances.formats.files import FilePath
from instances.formats.json_file import read_json


def read_document(path: FilePath) -> Any:
    """YAML if the name ends in .yaml or .yml, and otherwise JSON."""
    if Path(path).suffix.lower() not in (".yaml", ".yml"):
        return read_json(path)
    from instances.formats.yaml_file import read_yaml  # slow to load

    return read_yaml(path)
