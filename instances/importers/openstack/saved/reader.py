"""A Snapshot from a folder of saved `openstack ...` output."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from instances.errors import InputError
from instances.formats.files import FilePath
from instances.importers.notes import note_on
from instances.importers.openstack import scopes, snapshot
from instances.importers.openstack.saved.cut_lists import DEFAULT_MAX_LIMIT, cut_lists
from instances.importers.openstack.saved.folder import Folder
from instances.importers.openstack.saved.rows import OutputRow

# The columns that identify a thing of each kind.
_KEYS = {
    "provider": ("uuid",),
    "hypervisor": ("Hypervisor Hostname",),
    "service": ("Binary", "Host"),
    "aggregate": ("Name",),
    "flavor": ("Name",),
    "server": ("ID",),
    "group": ("ID",),
}
_NOT_SAVED = {
    "hypervisor": "`hypervisor list` was not saved, so hosts are known from Placement alone",
    "service": "`compute service list` was not saved, so a disabled host may pass for enabled",
    "aggregate": "`aggregate list --long` was not saved, so zones and aggregate keys are missing",
    "flavor": "`flavor list --all --long` was not saved, so extra specs are missing",
    "server": "`server list --all-projects --long` was not saved, so no usage has a server",
    "group": "`server group list --all-projects --long` was not saved, so no group binds",
    "migration": "`server migration list` was not saved, so a move in flight looks like a leak",
}
_NOT_SAVED_OF_PROVIDER = {
    "inventory": "no inventory was saved, so there is no capacity, for",
    "trait": "no traits were saved, so a flavor that needs one cannot use",
}
_SCOPES = {
    "aggregate": scopes.ZONES,
    "server": scopes.SERVERS,
    "group": scopes.GROUPS,
    "migration": scopes.REMARK,
    "inventory": scopes.INVENTORIES,
    "trait": scopes.TRAITS,
}
# A column that only the right command gives, and that command.
_LONG_COLUMNS = {
    "server": ("Host", "server list --all-projects --long"),
    "flavor": ("Properties", "flavor list --all --long"),
    "aggregate": ("Hosts", "aggregate list --long"),
    "group": ("Members", "server group list --all-projects --long"),
}


def collection_script() -> str:
    """The shell script that saves what `read_saved` reads."""
    return Path(__file__).with_name("collect.sh").read_text()


def read_saved(folder: FilePath, max_limit: int | None = None) -> snapshot.Snapshot:
    """`max_limit` is the most entries that this Nova gives in one reply, if that is known."""
    saved = Folder(Path(folder))
    if not saved.rows["provider"] or not saved.of_provider["inventory"]:
        cause = "needs `openstack resource provider list`, and each provider's `inventory list`"
        raise InputError(cause, file=folder)
    rows = {kind: _merged(saved.rows[kind], *key) for kind, key in _KEYS.items()}
    for kind, (column, command) in _LONG_COLUMNS.items():
        if short := next((row for row in rows[kind] if not row.has(column)), None):
            raise short.error(column, f"is missing; save `openstack {command}` as an admin")
    providers = [_provider(row, saved) for row in rows["provider"]]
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
        notes=[*cut.values(), *_missing_files(saved, providers), *_missing_columns(rows)],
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
    used = {r.name("resource_class"): r.whole("used") for r in inventories if r.has("used")}
    used |= {r.name("resource_class"): r.whole("usage") for r in usages}
    return snapshot.ResourceProvider(
        uuid,
        row.name("name"),
        row.text("parent_provider_uuid"),
        {r.name("resource_class"): _inventory(r) for r in inventories},
        [r.name("name") for r in traits],
        [r.name("uuid") for r in aggregates],
        _allocations(row) if row.has("allocations") else None,
        used or None,
    )


def _inventory(row: OutputRow) -> snapshot.ProviderInventory:
    amounts = {c: row.whole(c) for c in ("total", "reserved", "min_unit", "max_unit", "step_size")}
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
    moves = (
        snapshot.Migration(
            row.text("UUID") or row.name("Id"),
            row.name("Server UUID"),
            row.text("Source Node", "Source Compute"),
            row.text("Dest Node", "Dest Compute"),
        )
        for row in rows
        if row.name("Status").lower() not in snapshot.ENDED_MIGRATIONS
    )
    return list(dict.fromkeys(moves))


def _missing_files(saved: Folder, providers: list[snapshot.ResourceProvider]) -> Iterator[str]:
    """What a fuller folder would have told."""
    # Placement marks a disabled host with a trait, which stands in for the list of services.
    known = _SCOPES if saved.of_provider["trait"] else _SCOPES | {"service": scopes.SERVICES}
    for kind, note in _NOT_SAVED.items():
        if kind not in saved.kinds:
            yield known[kind].note(note) if kind in known else note
    for kind, text in _NOT_SAVED_OF_PROVIDER.items():
        yield from note_on(
            text,
            (p.name for p in providers if p.uuid not in saved.of_provider[kind]),
            _SCOPES[kind],
        )
    yield from note_on(
        "`resource provider show --allocations` was not saved, so usage has no consumer on",
        (provider.name for provider in providers if provider.allocations is None),
    )
    generations: defaultdict[str, set[int]] = defaultdict(set)
    for row in saved.rows["provider"]:
        generations[row.name("name")].add(row.whole("generation"))
    yield from note_on(
        "providers changed while the files were saved, so their usage may be out of step",
        (name for name, seen in generations.items() if len(seen) > 1),
    )
    if "empty-groups" in saved.unfinished:
        yield "the client could not page through the server groups, so empty ones may be missing"
    yield from note_on("files that were not read as the client's output", saved.skipped)
    yield from note_on("a space at the end of a line may be lost in wrapped tables", saved.wrapped)


def _missing_columns(rows: dict[str, list[OutputRow]]) -> Iterator[str]:
    """What the client's lists leave out."""
    yield from note_on(
        "`hypervisor show` was not saved, so the service host goes by name, and the version, "
        "which Nova weighs, is unknown for",
        (r.name("Hypervisor Hostname") for r in rows["hypervisor"] if not r.has("service_host")),
        scopes.REMARK,
    )
    yield from note_on(
        "`server group show` was not saved, so max_server_per_host is taken for 1 in",
        (
            group.name
            for row in rows["group"]
            if not row.has("rules") and (group := _group(row)).policy == "anti-affinity"
        ),
        scopes.GROUP_LIMITS,
    )
    if rows["server"]:
        yield scopes.OF_SERVERS.note(
            "the client lists a server's flavor by name only, and no image properties; where a "
            "flavor has changed or gone since the boot, only the allocation is right"
        )
    if not all(row.has("Project ID") for row in rows["server"]):
        yield "the server list has no column Project ID, so the servers' projects are unknown"
    named = {row.name("Name") for row in rows["flavor"]}
    used = (row.text("Flavor Name", "Flavor") for row in rows["server"])
    yield from note_on(
        "flavors in use are not listed; they are deleted, or private and need `--all`",
        (name for name in used if named and name and name not in named),
    )
