"""Running servers as requests: how well could today's guests have been packed?"""

from collections.abc import Iterator

from instances.formats.schema import Instance, RequestSpec, ServerSpec
from instances.model.names import FreeNames, copy_names, some_of


def servers_as_requests(instance: Instance) -> Instance:
    """The servers come before the other requests, in file order, and never leave.

    It edits the file and not a `Cloud`, since an import may not resolve until its user mends it.
    """
    if not instance.servers:
        return instance
    free = FreeNames(n for r in instance.requests for n in copy_names(r.name, r.count))
    start = min((request.arrive for request in instance.requests), default=0)
    requests = [_request(s, free.take(s.name, s.count), min(start, 0)) for s in instance.servers]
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


def _request(server: ServerSpec, name: str, arrive: float) -> RequestSpec:
    wishes = {field: getattr(server, field) for field in RequestSpec.model_fields}
    return RequestSpec(**wishes | {"name": name, "arrive": arrive, "depart": None})


def _notes(instance: Instance, allocations_left: int) -> Iterator[str]:
    yield "the running servers are requests here, in file order, which may not be their boot order"
    if differing := [server.name for server in instance.servers if server.resources is not None]:
        yield f"{some_of(differing)} now ask for what their flavors say, not for what they held"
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
