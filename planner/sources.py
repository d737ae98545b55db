"""The ways to name an instance: a path, `example:NAME`, `-`, a dict or a `Cloud`."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from instances import Cloud
from instances.examples import locate
from instances.formats.schema import parse_instance
from instances.resolve import read_cloud, resolve

Document = str | PathLike[str] | Mapping[str, Any]
InstanceSource = Document | Cloud


def load(instance: InstanceSource) -> Cloud:
    """Read and check an instance: a path, `"example:NAME"`, or a dict in the file's format."""
    if isinstance(instance, Cloud):
        return instance
    if isinstance(instance, str | PathLike):
        return read_cloud(locate(instance))
    return resolve(parse_instance(instance))
