"""Notes on the files and columns that a folder of saved output lacks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from instances.importers.notes import note_on
from instances.importers.openstack import scopes, snapshot
from instances.importers.openstack.saved.folder import Folder
from instances.importers.openstack.saved.listings import LISTINGS
from instances.importers.openstack.saved.rows import OutputRow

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
# The columns that a list may be saved without, and what then follows.
_OPTIONAL_COLUMNS = (
    ("service", "Status", "a disabled host may pass for enabled", scopes.SERVICES),
    ("service", "State", "a host that is down may pass for up", scopes.SERVICES),
    ("aggregate", "Availability Zone", "zones may be missing", scopes.ZONES),
    ("aggregate", "Properties", "aggregate keys are missing", scopes.AGGREGATE_KEYS),
    ("flavor", "Ephemeral or OS-FLV-EXT-DATA:ephemeral", "it is taken for 0", scopes.FLAVOR_DISKS),
    ("flavor", "Swap", "it is taken for 0", scopes.FLAVOR_DISKS),
    ("server", "Flavor or Flavor Name", "the servers' extra specs are unknown", scopes.SERVERS),
    ("server", "Image Name or Image ID or Image", "none is known to boot from a volume", None),
    ("server", "Project ID", "the servers' projects are unknown", None),
)


def missing_files(saved: Folder, providers: list[snapshot.ResourceProvider]) -> Iterator[str]:
    """What a fuller folder would have shown."""
    # Placement marks a disabled host with a trait, which stands in for the list of services.
    known = _SCOPES if saved.of_provider["trait"] else _SCOPES | {"service": scopes.SERVICES}
    for kind, note in _NOT_SAVED.items():
        if kind not in saved.kinds:
            yield known[kind].note(note) if kind in known else note
    for kind, text in _NOT_SAVED_OF_PROVIDER.items():
        lacking = [p for p in providers if p.uuid not in saved.of_provider[kind]]
        of_devices = kind == "inventory" and all(provider.parent for provider in lacking)
        scope = scopes.CHILD_INVENTORIES if of_devices else _SCOPES[kind]
        yield from note_on(text, (provider.name for provider in lacking), scope)
    yield from note_on(
        "`resource provider show --allocations` was not saved, so usage has no consumer on",
        (provider.name for provider in providers if provider.allocations is None),
    )
    generations: defaultdict[str, set[int]] = defaultdict(set)
    for row in (row for row in saved.rows["provider"] if row.has("generation")):
        generations[row.name("uuid")].add(row.whole("generation"))
    yield from note_on(
        "providers changed while the files were saved, so their usage may be out of step",
        (provider.name for provider in providers if len(generations[provider.uuid]) > 1),
    )
    if "empty-groups" in saved.unfinished:
        yield "the client could not page through the server groups, so empty ones may be missing"
    yield from note_on("files that were not read as the client's output", saved.skipped)
    yield from note_on("a space at the end of a line may be lost in wrapped tables", saved.wrapped)


def missing_columns(saved: Folder, rows: Mapping[str, Sequence[OutputRow]]) -> Iterator[str]:
    """What the client's lists leave out, or were saved without. `rows` has each thing once."""
    for kind, columns, effect, scope in _OPTIONAL_COLUMNS:
        names = columns.split(" or ")
        if not all(any(map(row.has, names)) for row in rows[kind]):
            note = f"`{LISTINGS[kind].command}` has no column {names[0]}, so {effect}"
            yield scope.note(note) if scope else note
    inventories = (row for listed in saved.of_provider["inventory"].values() for row in listed)
    yield from note_on(
        "inventories are taken to have Nova's usual limits on one guest, for want of the columns",
        (c for row in inventories for c in ("min_unit", "max_unit", "step_size") if not row.has(c)),
    )
    yield from note_on(
        "`hypervisor show` was not saved, so the service host goes by name, and the version, "
        "which Nova weighs, is unknown for",
        (r.name("Hypervisor Hostname") for r in rows["hypervisor"] if not r.has("service_host")),
        scopes.REMARK,
    )
    yield from note_on(
        "`server group show` was not saved, so max_server_per_host is taken for 1 in",
        (
            row.text("Name") or row.name("ID")
            for row in rows["group"]
            if not row.has("rules")
            and "anti-affinity" in (row.text("Policy"), *row.items("Policies"))
        ),
        scopes.GROUP_LIMITS,
    )
    if rows["server"]:
        yield scopes.OF_SERVERS.note(
            "the client lists a server's flavor by name only, and no image properties; where a "
            "flavor has changed or gone since the boot, only the allocation is right"
        )
    named = {row.name("Name") for row in rows["flavor"]}
    used = (row.text("Flavor Name", "Flavor") for row in rows["server"])
    yield from note_on(
        "flavors in use are not listed; they are deleted, or private and need `--all`",
        (name for name in used if named and name and name not in named),
    )
