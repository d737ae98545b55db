"""Requests from an order sheet: a CSV file with a flavor and a count in each row."""

import re
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

from instances.errors import InputError, suggestion, unknown
from instances.formats import limits
from instances.formats.csv_file import CsvRow
from instances.formats.fields import Model, validated
from instances.formats.files import FilePath
from instances.formats.schema import FlavorSpec, GroupSpec, Instance, RequestSpec
from instances.model.cloud import DEFAULT_ZONE
from instances.model.names import FreeNames, copy_names
from instances.reshape.order_rows import ignored_columns, number, order_rows, size

_MOST_TITLES = 200  # This many fit in one note.


def with_orders(instance: Instance, path: FilePath) -> Instance:
    """The sheet's requests follow the instance's own."""
    reader = _SheetReader(instance)
    requests = [reader.request(row) for row in order_rows(path)]
    ignored = ", ".join(repr(title[:60]) for title in ignored_columns(path)[:_MOST_TITLES])
    notes = [f"these columns of the order sheet are ignored: {ignored}"] if ignored else []
    return instance.model_copy(
        update={
            "flavors": tuple(reader.flavors.specs.values()),
            "server_groups": tuple(reader.groups.specs.values()),
            "requests": (*instance.requests, *requests),
            "notes": (*instance.notes, *notes),
        }
    )


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter, and web pages have no-break spaces."""
    return normalize("NFKC", name).casefold()


class _Spellings:
    """Known names, found in any letter case where that leaves no doubt."""

    def __init__(self, named: Iterable[tuple[str, Any]]) -> None:
        self.specs: dict[str, Any] = {}
        self._folded: dict[str, set[str]] = {}
        for name, spec in named:
            self.add(name, spec)

    def add(self, name: str, spec: Any) -> None:
        self.specs[name] = spec
        self._folded.setdefault(_folded(name), set()).add(name)

    def spelt(self, typed: str) -> str:
        alike = self._folded.get(_folded(typed), set())
        return min(alike) if len(alike) == 1 else typed


class _SheetReader:
    """Turns rows into requests, and collects the flavors and groups that they define."""

    def __init__(self, instance: Instance) -> None:
        self.flavors = _Spellings((flavor.name, flavor) for flavor in instance.flavors)
        self.groups = _Spellings((group.name, group) for group in instance.server_groups)
        zones = (aggregate.metadata.get("availability_zone") for aggregate in instance.aggregates)
        self._zones = _Spellings((zone, None) for zone in (DEFAULT_ZONE, *zones) if zone)
        self._names = FreeNames(n for r in instance.requests for n in copy_names(r.name, r.count))
        self._total = 0

    def request(self, row: CsvRow) -> RequestSpec:
        flavor, count = self._flavor(row), row.whole("count", most=limits.GUESTS)
        self._total += count
        if self._total > limits.GUESTS:
            raise row.error("count", f"the sheet is past the limit of {limits.GUESTS:,} requests")
        copies = None if count == 1 else count
        fields = {
            "name": self._names.take(row.text("name") or flavor, copies),
            "flavor": flavor,
            "count": copies,
            "group": self._group(row),
            "availability_zone": self._zone(row),
            "project": row.text("project") or "default",
        }
        numbers = {c: float(number(row, c)) for c in ("value", "arrive", "depart") if row.text(c)}
        request = _checked(row, RequestSpec, fields | numbers)
        if request.depart is not None and request.depart <= request.arrive:
            raise row.error("depart", f"must be later than arrive ({request.arrive:g})")
        return request

    def _flavor(self, row: CsvRow) -> str:
        name, sizes = self.flavors.spelt(row.name("flavor")), _sizes(row)
        if known := self.flavors.specs.get(name):
            for column, amount in sizes.items():
                if amount != getattr(known, column):
                    cause = f"flavor {name} has {getattr(known, column)}, not {amount}"
                    raise row.error(column, f"{cause}; give a new flavor a new name")
        elif {"vcpus", "ram"} <= sizes.keys():
            self.flavors.add(name, _checked(row, FlavorSpec, {"name": name, **sizes}))
        else:
            hint = suggestion(name, self.flavors.specs) or "; a new one needs vcpus and ram"
            raise row.error("flavor", f"no flavor is named {name!r}{hint}")
        return name

    def _group(self, row: CsvRow) -> str | None:
        name = self.groups.spelt(row.text("group"))
        policy = re.sub(r"[\s_-]+", "-", row.text("policy").lower())
        if known := self.groups.specs.get(name):
            if policy not in ("", known.policy):
                raise row.error("policy", f"group {name} has the policy {known.policy}")
        elif name and policy:
            self.groups.add(name, _checked(row, GroupSpec, {"name": name, "policy": policy}))
        elif name:
            hint = suggestion(name, self.groups.specs) or "; a new one needs a column `policy`"
            raise row.error("group", f"no server group is named {name!r}{hint}")
        elif policy:
            raise row.error("group", "a policy needs the name of a group")
        return name or None

    def _zone(self, row: CsvRow) -> str | None:
        zone = self._zones.spelt(row.text("zone"))
        if zone and zone not in self._zones.specs:
            raise row.error("zone", unknown("zone", zone, self._zones.specs).cause)
        return zone or None


def _sizes(row: CsvRow) -> dict[str, int]:
    sizes = {"vcpus": row.whole("vcpus", least=1)} if row.text("vcpus") else {}
    units = {"ram": "m", "disk": "g"}
    return sizes | {column: size(row, column, u) for column, u in units.items() if row.text(column)}


def _checked(row: CsvRow, model: type[Model], fields: dict[str, Any]) -> Model:
    try:
        return validated(model, fields)
    except InputError as error:
        column = "zone" if error.place == "availability_zone" else error.place
        raise row.error(column, error.cause) from None
