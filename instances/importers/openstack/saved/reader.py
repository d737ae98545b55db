"""A Snapshot from a folder of saved `openstack ...` output."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from instances.errors import InputError
from instances.formats.files import FilePath
from instances.importers.notes import note_on
from instances.importers.openstack import scopes, snapshot
from instances.importers.openstack.saved.cut_lists import DEFAULT_MAX_LIMIT, cut_lists
from instances.importers.openstack.saved.folder import Folder, require_columns
from instances.importers.openstack.saved.gaps import missing_columns, missing_files
from instances.importers.openstack.saved.listings import LISTINGS
from instances.importers.openstack.saved.rows import OutputRow
from instances.model.names import SHARING

_THINGS = "provider", "hypervisor", "service", "aggregate", "flavor", "server", "group"


def collection_script() -> str:
    """The shell script that saves what `read_saved` reads."""
    return Path(__file__).with_name("collect.sh").read_text()


def read_saved(folder: FilePath, max_limit: int | None = None) -> snapshot.Snapshot:
    """`max_limit` is the most entries that this Nova gives in one reply, if that is known."""
    saved = Folder(Path(folder))
    rows = {kind: _merged(saved.rows[kind], *LISTINGS[kind].identity) for kind in _THINGS}
    for kind, listed in (rows | {"migration": saved.rows["migration"]}).items():
        require_columns(kind, listed)
    if not rows["provider"] or not saved.of_provider["inventory"]:
        cause = "needs `openstack resource provider list`, and each provider's `inventory list`"
        if rows["provider"]:
            cause = "needs `openstack resource provider inventory list` of each listed provider"
        raise InputError("; ".join([cause, *note_on("not read", saved.skipped)]), file=folder)
    providers, doubts = _with_parents([_provider(row, saved) for row in rows["provider"]], rows)
    cut = cut_lists(saved, rows, max_limit or DEFAULT_MAX_LIMIT)
    return snapshot.Snapshot(
        providers=providers,
        hypervisors=[_hypervisor(row) for row in rows["hypervisor"]],
        services=[_service(row) for row in rows["service"] if row.text("Binary") == "nova-compute"],
        aggregates=[_aggregate(row) for row in rows["aggregate"]],
        flavors=[_flavor(row) for row in rows["flavor"]],
        servers=[_server(row) for row in rows["server"]],
        groups=[_group(row) for row in rows["group"]],
        migrations=_migrations(saved.rows["migration"]) if "migration" in saved.kinds else None,
        notes=[
            *cut.values(),
            *missing_files(saved, providers),
            *doubts,
            *missing_columns(saved, rows),
        ],
        microversion=_microversion(saved.rows["version"]),
        incomplete_lists=frozenset([*cut, "servers"] if "server" not in saved.kinds else cut),
    )


def _microversion(rows: Iterable[OutputRow]) -> tuple[int, int] | None:
    """The newest of the compute API. With several regions, it is that of the oldest."""
    texts = (r.text("Max Microversion") or "" for r in rows if r.text("Service Type") == "compute")
    found = (re.fullmatch(r"2\.([0-9]{1,4})", text) for text in texts)
    return min(((2, int(match[1])) for match in found if match), default=None)


def _merged(rows: Iterable[OutputRow], *key: str) -> list[OutputRow]:
    """A `list` and a `show` each tell a part of one thing. The longest list gives the order."""
    listed = list(rows)
    sizes = Counter(row.file for row in listed)
    things: dict[tuple[str, ...], OutputRow] = {}
    for row in sorted(listed, key=lambda row: -sizes[row.file]):
        identity = tuple(map(row.name, key))
        known = things.get(identity, row)
        things[identity] = OutputRow(row.file, row.place, {**known.values, **row.values})
    return list(things.values())


def _provider(row: OutputRow, saved: Folder) -> snapshot.ResourceProvider:
    uuid = row.name("uuid")
    inventories, usages, traits, aggregates = (
        saved.of_provider[kind].get(uuid, [])
        for kind in ("inventory", "usage", "trait", "membership")
    )
    holding = [
        r for r in (row, *saved.of_provider["consumer"].get(uuid, ())) if r.has("allocations")
    ]
    used = {r.name("resource_class"): r.whole("used") for r in inventories if r.has("used")}
    used |= {r.name("resource_class"): r.whole("usage") for r in usages}
    return snapshot.ResourceProvider(
        uuid,
        row.name("name"),
        row.text("parent_provider_uuid"),
        {r.name("resource_class"): _inventory(r) for r in inventories},
        [r.name("name") for r in traits],
        [r.name("uuid") for r in aggregates],
        _allocations(holding[0]) if holding else None,
        used or None,
    )


def _with_parents(
    providers: Sequence[snapshot.ResourceProvider], rows: dict[str, list[OutputRow]]
) -> tuple[list[snapshot.ResourceProvider], list[str]]:
    """The providers with the parents that their list leaves out, and notes on that.

    Nova, Neutron and Cyborg name a child after its host, as in `HOST_...` or `HOST:...`.
    """
    nodes = {row.name("Hypervisor Hostname") for row in rows["hypervisor"]}
    hosts = {p.name: p.uuid for p in providers if p.name in nodes or "MEMORY_MB" in p.inventories}
    found, by_name, strays = [], list[str](), list[str]()
    for provider, row in zip(providers, rows["provider"], strict=True):
        parent, name = provider.parent, provider.name
        if not (row.has("parent_provider_uuid") or name in hosts):
            starts = (name[:at] for at in reversed(range(len(name))) if name[at] in "_:")
            if root := row.text("root_provider_uuid"):
                parent = None if root == provider.uuid else root
            elif SHARING not in provider.traits:
                parent = next((hosts[start] for start in starts if start in hosts), None)
                (by_name if parent else strays).append(name)
        found.append(replace(provider, parent=parent))
    lack = "`resource provider list` has no column parent_provider_uuid, so"
    return found, [
        *note_on(f"{lack} the host goes by name for", by_name, scopes.REMARK),
        *note_on(f"{lack} no host is known for", strays, scopes.PARENTS),
    ]


def _inventory(row: OutputRow) -> snapshot.ProviderInventory:
    units = (column for column in ("min_unit", "max_unit", "step_size") if row.has(column))
    amounts = {column: row.whole(column) for column in ("total", "reserved", *units)}
    return snapshot.ProviderInventory(**amounts, allocation_ratio=row.ratio("allocation_ratio"))


def _allocations(row: OutputRow) -> dict[str, snapshot.Amounts]:
    found: dict[str, snapshot.Amounts] = {}
    for consumer, held in row.mapping("allocations").items():
        amounts = row.within("allocations", held).mapping("resources")
        found[consumer] = {
            name: row.within("allocations", {name: amount}).whole(name)
            for name, amount in amounts.items()
        }
    return found


def _hypervisor(row: OutputRow) -> snapshot.Hypervisor:
    return snapshot.Hypervisor(
        hostname=row.name("Hypervisor Hostname"),
        id=row.text("ID"),
        service_host=row.text("service_host"),
        type=row.text("Hypervisor Type"),
        version=row.whole("hypervisor_version") if row.text("hypervisor_version") else None,
        enabled=row.choice("Status", "enabled", "disabled"),
        up=row.choice("State", "up", "down"),
    )


def _service(row: OutputRow) -> snapshot.Service:
    enabled = row.choice("Status", "enabled", "disabled") is not False
    up = row.choice("State", "up", "down") is not False
    forced_down = row.choice("Forced Down", "true", "false")
    return snapshot.Service(row.name("Host"), row.text("Zone"), enabled, up and not forced_down)


def _aggregate(row: OutputRow) -> snapshot.Aggregate:
    metadata = row.texts("Properties")
    if zone := row.text("Availability Zone"):
        metadata["availability_zone"] = zone
    return snapshot.Aggregate(row.name("Name"), row.text("UUID"), row.items("Hosts"), metadata)


def _flavor(row: OutputRow) -> snapshot.Flavor:
    ephemeral = "Ephemeral" if row.has("Ephemeral") else "OS-FLV-EXT-DATA:ephemeral"
    return snapshot.Flavor(
        name=row.name("Name"),
        vcpus=row.whole("VCPUs"),
        ram=row.whole("RAM"),
        disk=row.whole("Disk"),
        ephemeral=row.whole(ephemeral, 0),
        swap=row.whole("Swap", 0),
        extra_specs=row.texts("Properties"),
    )


def _server(row: OutputRow) -> snapshot.NovaServer:
    image = row.text("Image ID", "Image Name", "Image") or ""
    pinned = "Pinned Availability Zone"
    return snapshot.NovaServer(
        id=row.name("ID"),
        name=row.text("Name") or row.name("ID"),
        status=row.name("Status").strip().upper(),
        hypervisor_hostname=row.text("Host"),
        flavor_name=row.text("Flavor Name", "Flavor"),
        project=row.text("Project ID"),
        boot_from_volume=image.replace(" ", "") == "N/A(bootedfromvolume)",
        pinned_zone=row.text(pinned) or ("" if row.has(pinned) else None),
    )


def _group(row: OutputRow) -> snapshot.ServerGroup:
    policy = row.text("Policy") or "".join(row.items("Policies")[:1]) or row.name("Policy")
    most = row.within("rules", row.mapping("rules")).whole("max_server_per_host", 0)
    name = row.text("Name") or row.name("ID")
    return snapshot.ServerGroup(row.name("ID"), name, policy, row.items("Members"), most or None)


def _migrations(rows: Iterable[OutputRow]) -> list[snapshot.Migration]:
    def age(row: OutputRow) -> tuple[str, str]:
        """Each database cell numbers its own migrations, so the time says more."""
        return row.text("Created At") or "", (row.text("Id") or "").zfill(20)

    moves = (
        snapshot.Migration(
            row.text("UUID") or row.name("Id"),
            row.name("Server UUID"),
            row.text("Source Node", "Source Compute"),
            row.text("Dest Node", "Dest Compute"),
            row.text("Type"),
            row.name("Status").lower(),
        )
        for row in sorted(rows, key=age, reverse=True)
    )
    return list(dict.fromkeys(moves))
