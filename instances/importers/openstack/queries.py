"""The read-only queries of Nova's cell database, and the rows of their saved output."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from instances.errors import InputError
from instances.formats.csv_file import CsvRow, split_line, title_key
from instances.formats.files import FilePath, read_text
from instances.importers.openstack.snapshot import MARKER, OLD_IMAGE_KEYS

# During a resize across cells, both cells have the server, and one copy is `hidden`.
_TABLES = {
    "node": (
        "n.hypervisor_hostname, n.host, n.numa_topology, n.pci_stats, n.stats",
        "compute_nodes n\nWHERE n.deleted = 0",
    ),
    "device": (
        "n.hypervisor_hostname, d.address, d.parent_addr, d.vendor_id, d.product_id, d.dev_type,\n"
        "  d.numa_node, d.instance_uuid, d.request_id, d.extra_info, d.status",
        "pci_devices d JOIN compute_nodes n ON n.id = d.compute_node_id\n"
        "WHERE d.deleted = 0 AND n.deleted = 0",
    ),
    "guest": (
        "e.instance_uuid, e.numa_topology, e.pci_requests",
        "instance_extra e JOIN instances i ON i.uuid = e.instance_uuid\n"
        "WHERE i.deleted = 0 AND COALESCE(i.hidden, 0) = 0",
    ),
}
# The columns, table and condition of each kind of row of a history. Shadow tables have no
# indexes, so nothing is joined here. `hostname` stands for the name, which may hold separators.
_HISTORY = {
    "server": (
        "t.uuid, t.id, t.hostname, t.project_id, t.host, t.availability_zone, t.image_ref,\n"
        "  t.vcpus, t.memory_mb, t.root_gb, t.ephemeral_gb,\n"
        "  t.created_at, t.launched_at, t.updated_at, t.deleted_at,\n"
        # A soft deletion on a host that is down is final, but leaves the state `soft-delete`.
        # `deleted` has no `t.`, which would make it a column of the output.
        "  CASE WHEN deleted <> 0 THEN 'deleted' ELSE t.vm_state END AS vm_state",
        "instances",
        "\n  AND COALESCE(t.hidden, 0) = 0",
    ),
    "flavor": ("t.instance_uuid, t.flavor, t.pci_requests", "instance_extra", ""),
    "image": (
        "t.instance_uuid, t.value, t.key",
        "instance_system_metadata",
        "\n  AND (SUBSTR(t.key, 1, 9) IN ('image_hw_', 'image_img', 'image_os_', 'image_tra')\n"
        "    OR t.key IN (" + ", ".join(f"'image_{name}'" for name in OLD_IMAGE_KEYS) + "))",
    ),
    "move": (
        "t.instance_uuid, t.migration_type, t.status",
        "migrations",
        "\n  AND COALESCE(t.updated_at, t.created_at) >= {since}",
    ),
}
_REQUESTS = "r.instance_uuid, r.spec"
EVERY_COLUMN = {
    kind: ["kind", *re.findall(r"\.(\w+)", selected)]
    for kind, (selected, *_) in {**_TABLES, **_HISTORY, "request": (_REQUESTS,)}.items()
}
COLUMNS = {kind: EVERY_COLUMN[kind] for kind in _TABLES}
"""The columns of the rows of an import without a history."""
QUERIES = tuple(
    f"SELECT '{kind}' AS kind,\n  {selected}\nFROM {source};"
    for kind, (selected, source) in _TABLES.items()
)
"""Each row names its kind, so results can be saved together, apart, or without their headers."""

_SEPARATORS = "|", ",", ";"
_ESCAPED = {"\\\\": "\\", "\\t": "\t", "\\n": "\n"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPED)))
_NULLS = {"null", "\\n", "none"}
_NO_ROW = re.compile(
    r"[\s,;|+\"-]*|(\(?\d+ rows?\b|Empty set|mysql>|MariaDB \[|\s*->|--|#|```).*"
    r"|(\S*(mysql|mariadb): (\[Warning\]|Deprecated program name)|Defaulted container ).*"
)


def query_text(since: datetime | None = None) -> str:
    """With `since`, also the servers that have run after that time, archived or not."""
    usage = "-- Read-only. For each cell database: mysql --batch nova < query.sql > cell1.tsv"
    if since is None:
        return "\n\n".join([usage, *QUERIES]) + "\n"
    start = f"'{since:%Y-%m-%d %H:%M:%S}'"
    history = (
        f"SELECT '{kind}' AS kind,\n  {selected}\nFROM {prefix}{table} t\n"
        f"WHERE (t.deleted_at IS NULL OR t.deleted_at >= {start}){condition.format(since=start)};"
        for kind, (selected, table, condition) in _HISTORY.items()
        for prefix in ("", "shadow_")
    )
    usage += "\n-- Run it on nova_cell0 too, which has the boots that found no host."
    return "\n\n".join([usage, *QUERIES, *history]) + "\n"


def api_query_text() -> str:
    """The query for the zone and the group that each server asked for."""
    usage = "-- Read-only. For the API database: mysql --batch nova_api < api.sql > api.tsv"
    return f"{usage}\n\nSELECT 'request' AS kind,\n  {_REQUESTS}\nFROM request_specs r;\n"


def read_rows(path: FilePath) -> Iterator[CsvRow]:
    """Rows as `mysql` prints them in batch or as a table, or as a CSV export has them.

    `mysql --batch` prints nothing when no row matches, so a file may be empty.
    """
    headers, begun, other_text = dict(EVERY_COLUMN), False, False
    header: Sequence[str] = ()
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
        if _NO_ROW.fullmatch(line):
            continue
        cells = _cells(line)
        titles = list(map(title_key, cells))
        if "kind" in titles and not any(_is_of(k, headers[k], titles) for k in ("server", "image")):
            header, begun = titles, True
            headers[_kind_of(header, path, number)] = header
        elif kind := next((k for k, h in headers.items() if _is_of(k, h, titles)), None):
            begun = True
            row = _row(path, number, headers[kind], cells)
            if row.text("uuid" if kind == "server" else "instance_uuid") != MARKER:
                yield row
        elif begun:
            raise InputError("this is not a row of the queries' output", f"line {number}", path)
        else:
            other_text = True
    if other_text and not begun:
        raise InputError("this is not the output of the queries of --print-query", file=path)


def _is_of(kind: str, header: Sequence[str], cells: Sequence[str]) -> bool:
    at = header.index("kind")
    return len(cells) > max(at, 1) and cells[at] == kind


def _kind_of(header: Sequence[str], path: FilePath, line: int) -> str:
    lacking = {
        kind: [c for c in columns if c not in header] for kind, columns in EVERY_COLUMN.items()
    }
    kind = min(lacking, key=lambda kind: len(lacking[kind]) / len(EVERY_COLUMN[kind]))
    if lacking[kind]:
        cause = f"the header has no column {lacking[kind][0]}; use the queries of --print-query"
        raise InputError(cause, f"line {line}", path)
    if twice := [column for column in EVERY_COLUMN[kind] if header.count(column) > 1]:
        raise InputError(f"the column {twice[0]} appears twice", f"line {line}", path)
    return kind


def _cells(line: str) -> list[str]:
    first = min(_SEPARATORS, key=lambda mark: (line + mark).index(mark))
    separator = "\t" if "\t" in line.strip() else first
    if separator == "|":
        return [cell.strip() for cell in line.strip().strip("|").split("|")]
    return list(map(_unescaped, split_line(line, separator)))


def _unescaped(cell: str) -> str:
    """`mysql --batch` escapes backslashes, tabs and newlines, unless `--raw` is given."""
    if "\\" not in cell or "\\" in _ESCAPE.sub("", cell):
        return cell
    plain = _ESCAPE.sub(lambda escape: _ESCAPED[escape[0]], cell)
    if cell.startswith(("{", "[")):
        try:
            json.loads(plain)
        except (ValueError, RecursionError):
            return cell
    return plain


def _row(path: FilePath, line: int, header: Sequence[str], cells: Sequence[str]) -> CsvRow:
    named = len(header) - next(n for n, title in enumerate(reversed(header)) if title)
    if len(cells) < named or any(cells[len(header) :]):
        cause = f"{len(cells)} cells, but the query has {named}; the line may be cut or wrapped"
        raise InputError(cause, f"line {line}", path)
    values = ("" if cell.lower() in _NULLS else cell for cell in cells)
    return CsvRow(path, line, dict(zip(header, values, strict=False)))
