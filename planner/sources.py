"""The ways to name an instance: a path, `example:NAME`, `-`, a dict or a `Cloud`."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from instances.errors import InputError
from instances.examples import locate
from instances.formats.schema import parse_instance
from instances.model.cloud import Cloud
from instances.model.ha import is_cluster
from instances.resolve import as_it_runs, read_cloud, resolve

Document = str | PathLike[str] | Mapping[str, Any]
InstanceSource = Document | Cloud


def load(instance: InstanceSource) -> Cloud:
    """Read and check an instance: a path, `"example:NAME"`, or a dict in the file's format."""
    if isinstance(instance, Cloud):
        return instance
    if isinstance(instance, str | PathLike):
        return read_cloud(locate(instance))
    return resolve(parse_instance(instance))


def load_running(instance: InstanceSource, qdevice: bool = False) -> Cloud:
    """The cloud as it runs today, which is where a history ends."""
    cloud = as_it_runs(load(instance))
    if qdevice and not is_cluster(cloud):
        raise InputError("--qdevice is only for an imported Proxmox cluster", file=cloud.source)
    return cloud.with_file_fields(qdevice=True) if qdevice else cloud
