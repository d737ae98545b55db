"""`planner.reshape`."""

import logging
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from instances.export import as_instance
from instances.formats.files import FilePath
from instances.formats.schema import Instance
from instances.importers.usage.sources import UsageSources
from planner.reshaping import reshaped
from planner.sources import InstanceSource, load


def reshape(
    instance: InstanceSource,
    *,
    usage: FilePath | Sequence[FilePath] = (),
    usage_days: float | None = None,
    usage_until: str | None = None,
    orders: FilePath | None = None,
    servers_as_requests: bool = False,
    anonymize: bool = False,
) -> dict[str, Any]:
    """The changed instance, as a dict. Series and servers that are left out cause a warning."""
    listed = [usage] if isinstance(usage, str | PathLike) else usage
    sources = UsageSources.of(listed, usage_days, usage_until)
    sheet, log = None if orders is None else Path(orders), logging.getLogger("planner")
    whole = whole_instance(instance)
    changed = reshaped(
        whole, sources, anonymize, servers_as_requests, sheet, log.info, warnings.warn
    )
    return changed.to_dict()


def whole_instance(instance: InstanceSource) -> Instance:
    cloud = load(instance)
    return cloud.history_file or as_instance(cloud)
