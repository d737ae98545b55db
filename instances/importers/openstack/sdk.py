"""A snapshot from the APIs of Nova and Placement."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from datetime import datetime
from multiprocessing.pool import ThreadPool

from instances.errors import InputError
from instances.importers.openstack import snapshot
from instances.importers.openstack.client import NotFoundError, ServiceClient, connected
from instances.importers.openstack.snapshot import Json, ResourceProvider, Snapshot
from instances.model.names import some_of

Report = Callable[[str], None]

CONCURRENCY = 8  # requests to Placement at a time
_REREADS = 2  # of providers that change during the import
_PLACEMENT = 1, 28
_NOVA = 2, 87  # with groups' rules and flavors' extra specs, and before hypervisors lost fields
_WITH_IMAGE_PROPERTIES = 2, 98
_WITH_HINTS = 2, 100
_NO_IMAGE_PROPERTIES = "this Nova does not list the image properties of servers (microversion 2.98)"


def read_api(
    cloud: str | None = None,
    report: Report = lambda _: None,
    concurrency: int = CONCURRENCY,
    since: datetime | None = None,
) -> Snapshot:
    """With `since`, it also reads the servers that were booted or deleted after that time."""
    report("signing in")
    with connected(cloud) as connection:
        nova = ServiceClient(connection, "compute", "Nova", (2, 64))
        placement = ServiceClient(connection, "placement", "Placement", _PLACEMENT)
        try:
            found = _Reader(nova, placement, report, concurrency, since).read()
            if since:
                found = replace(found, history=list(_history(nova, since, report)))
            return replace(found, name=cloud, microversion=nova.newest)
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"a reply lacks what the API should give ({type(error).__name__})"
            raise InputError(cause) from None


class _Reader:
    def __init__(
        self,
        nova: ServiceClient,
        placement: ServiceClient,
        report: Report,
        workers: int,
        since: datetime | None,
    ) -> None:
        self._nova, self._placement, self._report, self._workers = nova, placement, report, workers
        self._since = since

    def read(self) -> Snapshot:
        """Placement has no atomic view, so a round is repeated for the providers that moved."""
        listed, providers = self._listing(), dict[str, ResourceProvider]()
        stale, moved = list(listed), dict[str, str]()
        for _ in range(1 + _REREADS):
            providers |= self._providers([listed[uuid] for uuid in stale])
            found = self._compute()
            before, listed = listed, self._listing()
            every = before | listed
            changed = {u: every[u]["name"] for u in every if before.get(u) != listed.get(u)}
            stale, moved = [uuid for uuid in changed if uuid in listed], moved | changed
            if not changed:
                break
        notes = list(found.notes)
        if settled := some_of(name for uuid, name in moved.items() if uuid not in changed):
            notes.append(f"provider {settled} changed during the import and was read again")
        if changed:
            notes.append(
                f"provider {some_of(changed.values())} kept changing during the import; an "
                "allocation there may look leaked or missing when it is not"
            )
        kept = [providers[uuid] for uuid in listed if uuid in providers]
        return replace(found, providers=kept, notes=notes)

    def _listing(self) -> dict[str, Json]:
        listed = self._placement.get("/resource_providers", _PLACEMENT, "resource_providers")
        return {entry["uuid"]: entry for entry in listed}

    def _providers(self, listed: Sequence[Json]) -> dict[str, ResourceProvider]:
        found = {}
        # Its threads are daemons, so Ctrl-C does not wait for a slow reply or a retry.
        pool = ThreadPool(self._workers)
        try:
            for done, provider in enumerate(pool.imap(self._provider, listed), 1):
                self._report(f"providers {done:,} of {len(listed):,}")
                if isinstance(provider, ResourceProvider):
                    found[provider.uuid] = provider
                elif listed[done - 1]["uuid"] in self._listing():  # it was not just deleted
                    raise provider
        except Exception:
            pool.terminate()
            pool.join()  # the SDK's logs must stay off until its last request has ended
            raise
        finally:
            pool.terminate()
        return found

    def _provider(self, entry: Json) -> ResourceProvider | NotFoundError:
        path = f"/resource_providers/{entry['uuid']}"
        try:
            inventories, traits, aggregates, allocations = (
                self._placement.get(f"{path}/{part}", _PLACEMENT, part)
                for part in ("inventories", "traits", "aggregates", "allocations")
            )
        except NotFoundError as error:
            return error
        return ResourceProvider(
            entry["uuid"],
            entry["name"],
            entry.get("parent_provider_uuid"),
            {resource: _inventory(held) for resource, held in inventories.items()},
            traits,
            aggregates,
            {consumer: held["resources"] for consumer, held in allocations.items()},
        )

    def _compute(self) -> Snapshot:
        nova = self._nova
        self._report("hosts, flavors and groups")
        listed = nova.get("/os-services", _NOVA, "services", binary="nova-compute")
        services = [_service(entry) for entry in listed if entry["binary"] == "nova-compute"]
        flavors = nova.pages("/flavors/detail", _NOVA, "flavors", is_public="None")
        groups = nova.slices("/os-server-groups", _NOVA, "server_groups", all_projects="True")
        migrations = list(nova.pages("/os-migrations", _NOVA, "migrations"))
        return Snapshot(
            hypervisors=self._hypervisors({service.host for service in services}),
            services=services,
            aggregates=list(map(_aggregate, nova.get("/os-aggregates", _NOVA, "aggregates"))),
            flavors=[_flavor(entry["name"], entry) for entry in flavors],
            groups=list(map(_group, groups)),
            servers=list({server.id: server for server in self._servers()}.values()),
            migrations=list(map(_migration, migrations)),
            past_moves=[
                (entry["instance_uuid"], entry.get("migration_type") or "")
                for entry in migrations
                if entry["status"] in snapshot.DONE_MIGRATIONS and _is_since(entry, self._since)
            ],
            notes=() if nova.serves(_WITH_IMAGE_PROPERTIES) else (_NO_IMAGE_PROPERTIES,),
        )

    def _hypervisors(self, hosts: set[str]) -> list[snapshot.Hypervisor]:
        """Nova drops a node without a service from its page, which then has no link to the next."""
        where = "/os-hypervisors/detail", _NOVA, "hypervisors"
        found = list(map(_hypervisor, self._nova.pages(*where)))
        while found and hosts - {hypervisor.service_host for hypervisor in found}:
            rest = map(_hypervisor, self._nova.pages(*where, marker=found[-1].id))
            seen = {hypervisor.id for hypervisor in found}
            if not (more := [hypervisor for hypervisor in rest if hypervisor.id not in seen]):
                break
            found += more
        return found

    def _servers(self) -> Iterator[snapshot.NovaServer]:
        """A soft-deleted server holds its resources, and only a list of its own shows it."""
        where = "/servers/detail", _WITH_IMAGE_PROPERTIES, "servers"
        for done, entry in enumerate(self._nova.pages(*where, all_tenants="True"), 1):
            self._report(f"servers {done:,}")
            yield _server(entry)
        waiting = self._nova.pages(
            *where, all_tenants="True", deleted="True", status="SOFT_DELETED"
        )
        yield from (_server(entry) for entry in waiting if entry["status"] == "SOFT_DELETED")


def _history(nova: ServiceClient, since: datetime, report: Report) -> Iterator[snapshot.NovaServer]:
    """One list has both the live and the deleted, so it orders the boots of one second."""
    query = {"all_tenants": "True", "changes-since": f"{since:%Y-%m-%dT%H:%M:%SZ}"}
    for done, entry in enumerate(nova.pages("/servers/detail", _WITH_HINTS, "servers", **query), 1):
        report(f"history {done:,}")
        yield _server(entry)


def _inventory(entry: Json) -> snapshot.ProviderInventory:
    return snapshot.ProviderInventory(
        **{f.name: entry[f.name] for f in fields(snapshot.ProviderInventory)}
    )


def _hypervisor(entry: Json) -> snapshot.Hypervisor:
    return snapshot.Hypervisor(
        entry["hypervisor_hostname"],
        entry["id"],
        entry["service"]["host"],
        entry.get("hypervisor_type"),
        entry.get("hypervisor_version"),
        entry["status"] == "enabled",
        entry["state"] == "up",
    )


def _service(entry: Json) -> snapshot.Service:
    """The service of an unreachable cell has only a host and the status UNKNOWN."""
    up = entry.get("state") == "up" and not entry.get("forced_down")
    return snapshot.Service(entry["host"], entry.get("zone"), entry["status"] != "disabled", up)


def _aggregate(entry: Json) -> snapshot.Aggregate:
    metadata = _texts(entry.get("metadata"))
    return snapshot.Aggregate(entry["name"], entry.get("uuid"), entry["hosts"] or (), metadata)


def _flavor(name: str, entry: Json) -> snapshot.Flavor:
    ephemeral = entry.get("ephemeral", entry.get("OS-FLV-EXT-DATA:ephemeral"))
    sizes = entry["vcpus"], entry["ram"], entry["disk"], ephemeral, entry.get("swap")
    vcpus, ram, disk, ephemeral, swap = (int(size or 0) for size in sizes)
    specs = _texts(entry.get("extra_specs"))
    return snapshot.Flavor(name, vcpus, ram, disk, ephemeral, swap, specs)


def _server(entry: Json) -> snapshot.NovaServer:
    flavor, image = entry.get("flavor") or {}, entry.get("image")
    if entry["status"] != "UNKNOWN" and "OS-EXT-SRV-ATTR:host" not in entry:
        cause = "the hosts of servers are hidden; reading them needs the admin role"
        raise InputError(cause, "Nova, GET /servers/detail")
    return snapshot.NovaServer(
        entry["id"],
        entry.get("name") or entry["id"],
        entry["status"],
        entry.get("OS-EXT-SRV-ATTR:hypervisor_hostname"),
        entry.get("OS-EXT-SRV-ATTR:host"),
        flavor.get("original_name"),
        _flavor(flavor["original_name"], flavor) if "vcpus" in flavor else None,
        entry.get("tenant_id"),
        not (image and image.get("id")),
        _texts(image.get("properties") if image else None),
        entry.get("pinned_availability_zone")
        or ("" if "pinned_availability_zone" in entry else None),
        _lifetime(entry),
        entry.get("OS-EXT-AZ:availability_zone") or None,
        _hinted_group(entry["scheduler_hints"]) if "scheduler_hints" in entry else None,
        bool({*(entry.get("scheduler_hints") or ())} - {"group"}),
    )


def _lifetime(entry: Json) -> snapshot.Lifetime | None:
    if entry["status"] == "UNKNOWN" or not entry.get("created"):
        return None
    end = None
    if entry["status"] == "DELETED":
        end = entry.get("OS-SRV-USG:terminated_at") or entry["updated"]
    elif entry["status"] == "SHELVED_OFFLOADED":
        end = entry["updated"]
    launched = bool(entry.get("OS-SRV-USG:launched_at"))
    return snapshot.Lifetime(snapshot.utc(entry["created"]), launched, end and snapshot.utc(end))


def _hinted_group(hints: Json | None) -> str:
    group = (hints or {}).get("group") or ""
    return str(group[0] if isinstance(group, list) else group)


def _group(entry: Json) -> snapshot.ServerGroup:
    most = (entry.get("rules") or {}).get("max_server_per_host")
    members = entry.get("members") or ()
    return snapshot.ServerGroup(
        entry["id"], entry["name"], entry["policy"], members, most and int(most)
    )


def _is_since(entry: Json, since: datetime | None) -> bool:
    changed = entry.get("updated_at") or entry.get("created_at")
    return since is None or changed is None or snapshot.utc(changed) >= since


def _migration(entry: Json) -> snapshot.Migration:
    source = entry.get("source_node") or entry.get("source_compute")
    destination = entry.get("dest_node") or entry.get("dest_compute")
    identity = entry.get("uuid") or str(entry["id"])
    state = entry.get("migration_type"), entry["status"]
    return snapshot.Migration(identity, entry["instance_uuid"], source, destination, *state)


def _texts(entries: Mapping[str, object] | None) -> dict[str, str]:
    return {key: str(value) for key, value in (entries or {}).items() if value is not None}
