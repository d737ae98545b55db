"""Running servers as requests: how well could today's guests have been packed?"""

from collections.abc import Iterator

from instances.errors import InputError
from instances.formats.schema import ExtraSpec, GuestSpec, Instance, RequestSpec, ServerSpec
from instances.importers.usage.attach import without_usage
from instances.model.history import at_start
from instances.model.names import FreeNames, copy_names, some_of
from instances.resolve import resolve


def servers_as_requests(instance: Instance) -> Instance:
    """The servers come before the other requests, in file order, and never leave.

    It edits the file and not a `Cloud`, since an import may not resolve until its user mends it.
    """
    if any(server.usage for server in instance.servers):
        instance = without_usage(instance)
        note = "the measured use is dropped, since only running servers can have it"
        instance = instance.model_copy(update={"notes": (*instance.notes, note)})
    instance = at_start(instance)
    if not instance.servers:
        return instance
    free = FreeNames(n for r in instance.requests for n in copy_names(r.name, r.count))
    start = min((request.arrive for request in instance.requests), default=0)
    extras = _held_extras(instance)
    requests = [
        _request(s, free.take(s.name, s.count), min(start, 0), extras.get(id(s), s.extras))
        for s in instance.servers
    ]
    theirs = {key for s in instance.servers for key in (s.id, *copy_names(s.name, s.count))}
    theirs |= {migration.id for migration in instance.migrations or ()}
    others = tuple(held for held in instance.allocations if held.consumer not in theirs)
    return instance.model_copy(
        update={
            "servers": (),
            "requests": (*requests, *instance.requests),
            "allocations": others,
            "migrations": None if instance.migrations is None else (),
            "notes": (*instance.notes, *_notes(instance, len(others))),
        }
    )


def _held_extras(instance: Instance) -> dict[int, tuple[ExtraSpec, ...]]:
    """All that the servers need beyond their flavors, by the identity of their entries."""
    try:
        servers = resolve(instance).servers
    except InputError:
        return {}
    return {id(server.spec): server.needs.extras for server in servers if server.needs}


def _request(
    server: ServerSpec, name: str, arrive: float, extras: tuple[ExtraSpec, ...]
) -> RequestSpec:
    wishes = {field: getattr(server, field) for field in GuestSpec.model_fields}
    return RequestSpec(
        **wishes | {"name": name, "arrive": arrive, "depart": None, "extras": extras}
    )


def _notes(instance: Instance, allocations_left: int) -> Iterator[str]:
    yield "the running servers are requests here, in file order, which may not be their boot order"
    if differing := [server.name for server in instance.servers if server.resources is not None]:
        yield f"{some_of(differing)} now ask for what their flavors say, and any more they held"
    if allocations_left:
        yield f"allocations that belong to no server still take capacity: {allocations_left:,}"
    closed = {
        name
        for host in instance.hosts
        if not (host.enabled and host.up)
        for name in copy_names(host.name, host.count)
    }
    if left := sorted(closed & {server.host for server in instance.servers}):
        yield f"servers ran on hosts that are disabled or down, and take none now: {some_of(left)}"
