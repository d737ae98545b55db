"""Nova's records of past and present servers, from the saved rows of its databases."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from instances.formats.csv_file import CsvRow
from instances.formats.schema import PortSpec
from instances.importers.openstack.columns import json_column, sriov_ports
from instances.importers.openstack.snapshot import (
    DONE_MIGRATIONS,
    Flavor,
    Json,
    Lifetime,
    NovaServer,
    ServerGroup,
    utc,
)

_STATUSES = {"building": "BUILD"}  # The API's name, where that matters and is not the state's.


@dataclass
class HistoryRows:
    """The rows of the queries of `--history`, by server. Archived rows join the others here."""

    servers: dict[str, CsvRow] = field(default_factory=dict)
    flavors: dict[str, Flavor] = field(default_factory=dict)
    ports: dict[str, tuple[PortSpec, ...]] = field(default_factory=dict)
    images: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    moves: set[tuple[str, str]] = field(default_factory=set)
    """A server and a type of migration that it went through."""
    requests: dict[str, tuple[str, ServerGroup | None]] = field(default_factory=dict)
    """The zone that each asked for, or "", and its group."""
    hinted: set[str] = field(default_factory=set)

    def add(self, kind: str, row: CsvRow) -> None:
        uuid = row.name("uuid" if kind == "server" else "instance_uuid").lower()
        match kind:
            case "server":
                _lifetime(row)  # so that a fault is found before the APIs are read
                self.servers[uuid] = row
            case "flavor":
                if flavor := json_column(row, "flavor", _flavor):
                    self.flavors[uuid] = flavor
                self.ports[uuid] = tuple(json_column(row, "pci_requests", sriov_ports).values())
            case "image":
                self.images[uuid][row.name("key").removeprefix("image_")] = row.text("value")
            case "move" if row.text("status") in DONE_MIGRATIONS:
                self.moves.add((uuid, row.text("migration_type")))
            case "request":
                self.requests[uuid] = json_column(row, "spec", _request)
                if json_column(row, "spec", _is_hinted):
                    self.hinted.add(uuid)

    def records(self) -> Iterator[NovaServer]:
        """The servers, with those of one second in the order in which their cell made them."""
        for uuid, row in sorted(self.servers.items(), key=lambda entry: entry[1].whole("id")):
            zone, group = self.requests.get(uuid, (None, None))
            state = row.text("vm_state")
            yield NovaServer(
                uuid,
                row.text("hostname") or uuid,
                "DELETED" if _is_deleted(row) else _STATUSES.get(state, state.upper()),
                service_host=row.text("host") or None,
                flavor=self.flavors.get(uuid) or _bare_flavor(row),
                project=row.text("project_id") or None,
                boot_from_volume=not row.text("image_ref"),
                image_properties=self.images.get(uuid, {}),
                pinned_zone=zone,
                lifetime=_lifetime(row),
                zone=row.text("availability_zone") or None,
                group=None if zone is None else group.id if group else "",
                hinted=uuid in self.hinted,
                flavor_purged=uuid not in self.flavors,
            )


def _time(row: CsvRow, column: str) -> datetime:
    try:
        return utc(row.text(column))
    except (ValueError, OverflowError):
        raise row.error(column, "should be a time such as 2026-01-31 23:59:00") from None


def _is_deleted(row: CsvRow) -> bool:
    """A soft-deleted server has the time too, but holds its resources until it is reclaimed."""
    return bool(row.text("deleted_at")) and row.text("vm_state") != "soft-delete"


def _lifetime(row: CsvRow) -> Lifetime:
    end = "deleted_at" if _is_deleted(row) else ""
    if row.text("vm_state") == "shelved_offloaded":
        end = end or "updated_at"
    ended = _time(row, end) if end else None
    return Lifetime(_time(row, "created_at"), bool(row.text("launched_at")), ended)


def _flavor(stored: Json | None) -> Flavor | None:
    if not stored:
        return None
    now = stored["cur"]
    sizes = (
        int(now.get(key) or 0) for key in ("vcpus", "memory_mb", "root_gb", "ephemeral_gb", "swap")
    )
    vcpus, ram, disk, ephemeral, swap = sizes
    specs = {key: str(value) for key, value in (now.get("extra_specs") or {}).items()}
    return Flavor(str(now["name"]), vcpus, ram, disk, ephemeral, swap, specs)


def _bare_flavor(row: CsvRow) -> Flavor:
    """The sizes that `instances` repeats, for a server whose row of `instance_extra` is gone."""
    columns = "vcpus", "memory_mb", "root_gb", "ephemeral_gb"
    vcpus, ram, disk, ephemeral = (row.whole(c) if row.text(c) else 0 for c in columns)
    return Flavor("unknown", vcpus, ram, disk, ephemeral)


def _is_hinted(spec: Json) -> bool:
    hints = {*(spec.get("scheduler_hints") or ())} - {"group"}
    return bool(hints or spec.get("force_hosts") or spec.get("force_nodes"))


def _request(spec: Json) -> tuple[str, ServerGroup | None]:
    zone, group = str(spec.get("availability_zone") or ""), spec.get("instance_group")
    if not group:
        return zone, None
    most = (group.get("_rules") or {}).get("max_server_per_host")
    policy = group.get("policy") or group["policies"][0]
    name = str(group.get("name") or group["uuid"])
    return zone, ServerGroup(str(group["uuid"]), name, str(policy), (), most and int(most))
