"""The columns in which Nova's databases keep objects as JSON."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from instances.formats.csv_file import CsvRow
from instances.formats.schema import PortSpec
from instances.importers.openstack.snapshot import Json

Parsed = TypeVar("Parsed")


def json_column(row: CsvRow, column: str, parse: Callable[[Any], Parsed]) -> Parsed:
    try:
        text = row.text(column) or "null"
        value = json.loads(text, object_hook=lambda entry: entry.get("nova_object.data", entry))
    except (ValueError, RecursionError):
        raise row.error(column, "not valid JSON; the line may be cut or wrapped") from None
    try:
        return parse(value)
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        raise row.error(column, "this is not what Nova stores in this column") from None


def sriov_ports(requests: list[Json] | None) -> dict[str, PortSpec]:
    return {
        str(request.get("request_id") or number): PortSpec(
            physical_network=network,
            count=request["count"],
            numa_policy=request.get("numa_policy"),
            device_type=request["spec"][0].get("dev_type"),
        )
        for number, request in enumerate(requests or ())
        if not request.get("alias_name") and (network := request["spec"][0].get("physical_network"))
    }
